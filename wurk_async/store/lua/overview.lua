-- Counts of everything, for people and their charts; and pausing. Lists come a page at a time.

local DECODE_AT_MOST, REPLY_BYTES = 16384, 256 * 1024

local function size_of(command, key) return tonumber(redis.pcall(command, key)) or 0 end

-- How long the next job of a queue has waited, and the size of what was read to tell.
local function wait_of(queue)
  local payload = redis.pcall("LINDEX", queue_key(queue), -1)
  if type(payload) ~= "string" then return 0, 0 end
  local at
  if #payload > DECODE_AT_MOST then
    local _, stop = payload:find('"enqueued_at":', 1, true)
    at = stop and tonumber(payload:match("^%s*([%d.]+)", stop + 1))
  else
    local ok, job = pcall(cjson.decode, payload)
    at = ok and type(job) == "table" and (tonumber(job.enqueued_at) or tonumber(job.created_at))
  end
  -- Sidekiq 8 writes milliseconds.
  if at and at > 1e11 then at = at / 1000 end
  return at and at > 0 and math.max(now() - at, 0) or 0, #payload
end

ops["overview.totals"] = function()
  return {
    size_of("GET", P .. "stat:processed"), size_of("GET", P .. "stat:failed"),
    size_of("ZCARD", P .. "schedule"), size_of("ZCARD", P .. "retry"), size_of("ZCARD", P .. "dead"),
  }
end

ops["overview.names"] = function(p) return call("SSCAN", P .. p.set, p.cursor, "COUNT", 1000) end

-- This and the next reply for as many of their names as fit.
ops["overview.queues"] = function(_, first, last)
  local reply, size = {}, 0
  for i = first, last do
    local wait, read = wait_of(ARGV[i])
    reply[#reply + 1] = {size_of("LLEN", queue_key(ARGV[i])), math.floor(wait * 1000)}
    size = size + read
    if size > REPLY_BYTES then break end
  end
  return reply
end

ops["overview.workers"] = function(p, first, last)
  local reply, size = {}, 0
  for i = first, last do
    local name = ARGV[i]
    local work = p.with_jobs and call("HVALS", P .. name .. ":work") or {}
    if p.with_jobs and #work == 0 then work = call("HVALS", P .. name .. ":workers") end
    -- Only our own workers hold a subscription; Sidekiq's are judged by their heartbeat alone.
    local vanished = call("HEXISTS", P .. "wurk:workers", name) == 1
      and call("PUBSUB", "SHARDNUMSUB", P .. "wurk:inbox:" .. name)[2] == 0
    local vitals = call("HMGET", P .. name, "info", "beat", "busy", "quiet", "rss")
    local silence = math.floor((now() - (tonumber(vitals[2]) or 0)) * 1000)
    reply[#reply + 1] = {vitals, silence, vanished, work}
    for _, job in ipairs(work) do size = size + #job end
    if size > REPLY_BYTES then break end
  end
  return reply
end

ops["overview.peek"] = function(p)
  local reply, size = {}, 0
  while #reply < p.count and size < REPLY_BYTES do
    local payload = call("LINDEX", queue_key(p.queue), -1 - #reply)
    if not payload then break end
    reply[#reply + 1], size = payload, size + #payload
  end
  return reply
end

ops["overview.pause"] = function(p) call(p.paused and "SADD" or "SREM", P .. "paused", p.queue) end

local function gate_row(name, n, per)
  local since = tonumber(per) > 0 and string.format("%.6f", now() - per) or "-inf"
  return {name, tonumber(n), tostring(per),
    call("ZCOUNT", P .. "wurk:gate:used:" .. name, since, "+inf"),
    call("ZCARD", P .. "wurk:gate:held:" .. name)}
end

-- For each named gate: {name, n, per, used, held}, or nothing if it no longer holds jobs back.
ops["overview.gates"] = function(_, first, last)
  local reply = {}
  for _, name in ipairs({unpack(ARGV, first, last)}) do
    local n, per = unpack(call("HMGET", P .. "wurk:gate:spec:" .. name, "n", "per"))
    reply[#reply + 1] = n and gate_row(name, n, per)
  end
  return reply
end

-- The same, of the gates that some running jobs have passed.
ops["overview.passed_gates"] = function(p)
  local reply, seen = {}, {}
  local cursor, permits = unpack(call("HSCAN", P .. "wurk:permits", p.cursor, "COUNT", 100))
  for i = 2, #permits, 2 do
    for _, gate in ipairs(cjson.decode(permits[i])) do
      if not seen[gate.name] then reply[#reply + 1] = gate_row(gate.name, gate.n, gate.per) end
      seen[gate.name] = true
    end
  end
  return {cursor, reply}
end

-- Replies with a cursor, and some gates as name, number of held jobs.
ops["overview.held"] = function(p)
  local cursor, flat = unpack(call("ZSCAN", P .. "wurk:gates", p.cursor, "COUNT", 500))
  for i = 1, #flat, 2 do flat[i + 1] = call("ZCARD", P .. "wurk:gate:held:" .. flat[i]) end
  return {cursor, flat}
end

ops["overview.batches"] = function(p)
  return call("ZRANGE", P .. "wurk:batches", p.offset, p.offset + p.count - 1, "REV")
end
