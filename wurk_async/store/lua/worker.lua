-- A worker's presence: its heartbeat, its lists, and its leaving.

local WORKERS = P .. "wurk:workers"
local HEARTBEAT_SECONDS = 60
local READ_AT_ONCE = 500

local function lists_key(worker) return P .. "wurk:lists:" .. worker end

local function unregister(worker)
  call("HDEL", WORKERS, worker)
  call("SREM", P .. "processes", worker)
  call("DEL", lists_key(worker), P .. worker, P .. worker .. ":work", P .. worker .. ":workers",
    P .. "wurk:receipt:" .. worker)
end

-- Byte strings: a name and a description for each running job.
-- Replies 1 if the worker was reaped since its last beat.
ops["worker.beat"] = function(p, first, last)
  local process = P .. p.worker
  call("HINCRBY", WORKERS, p.worker, 1)
  call("SADD", P .. "processes", p.worker)
  call("HSET", process, "info", p.info, "beat", now(), "busy", p.busy, "quiet", p.quiet,
    "rtt_us", p.rtt_us, "rss", p.rss)
  call("EXPIRE", process, HEARTBEAT_SECONDS)
  for _, work in ipairs({process .. ":work", process .. ":workers"}) do
    call("DEL", work)
    if last > first then
      call("HSET", work, unpack(ARGV, first, last))
      call("EXPIRE", work, HEARTBEAT_SECONDS)
    end
  end
  return call("EXISTS", P .. "wurk:reaped:" .. p.worker)
end

ops["worker.forget_reaping"] = function(p) call("DEL", P .. "wurk:reaped:" .. p.worker) end

ops["worker.lengths"] = function(p)
  local reply = {}
  for _, list in ipairs(call("SMEMBERS", lists_key(p.worker))) do
    local length = call("LLEN", P .. list)
    if length > 0 then reply[#reply + 1] = {list, length} end
  end
  return reply
end

-- Replies with the first few of the lists, each whole.
ops["worker.read"] = function(p)
  local reply, read = {}, 0
  for i, list in ipairs(p.lists) do
    reply[i] = call("LRANGE", P .. list, 0, -1)
    read = read + #reply[i]
    if read >= READ_AT_ONCE then break end
  end
  return reply
end

-- Stays registered, for the reaper to find, unless every list is empty.
ops["worker.leave"] = function(p)
  if #ops["worker.lengths"](p) > 0 then return 0 end
  unregister(p.worker)
  call("DEL", P .. "wurk:reaped:" .. p.worker)
  return 1
end
