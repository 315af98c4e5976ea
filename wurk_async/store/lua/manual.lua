-- needs: enqueue read
-- What an operator does to jobs. Each move is one step with the job's bookkeeping, and writes
-- the new place before it leaves the old.

local GONE, DONE, TAKEN = 0, 1, 2
local CLEAR_BYTES, RECORD_COSTS = 256 * 1024, 10

local function forget_cancel(job)
  if existed("wurk:cancelled") then call("ZREM", P .. "wurk:cancelled", job.jid) end
end

local function drop(job, record)
  forget_cancel(job)
  if record then finish(job, "cancelled", "", record) end
end

-- A dead job's record is final, unless Sidekiq's API moved the job there from another set.
local function waiting_record(job)
  local record = unfinished_record(job.id, job.jid)
  return record and (record.state == "scheduled" or record.state == "retrying") and record
end

ops["manual.delete"] = function(p, first)
  if call("ZREM", P .. p.set, ARGV[first]) == 0 then return GONE end
  drop(p.job, p.set == "dead" and waiting_record(p.job)
    or p.set ~= "dead" and unfinished_record(p.job.id, p.job.jid))
  return DONE
end

-- Byte strings, here and below: the payload as it is, and as it is to be queued.
ops["manual.revive"] = function(p, first)
  local job = p.job
  if not call("ZSCORE", P .. "dead", ARGV[first]) then return GONE end
  local record = read_record(job.id)
  local waiting = record and waiting_record(job)
  if waiting then
    finish(job, "failed", "", waiting)
    record = read_record(job.id)
  end
  if record and not FINAL[record.state] then return TAKEN end
  -- A job that came by name does not say that its task keeps results.
  if record and record.jid == job.jid and not job.keep then
    job.tracked, job.name, job.keep = true, record.name, tonumber(record.keep)
  end
  if accept(p, ARGV[first + 1]) ~= job.id then return TAKEN end
  call("ZREM", P .. "dead", ARGV[first])
  forget_cancel(job)
  return DONE
end

-- The caller may not know the task's time limits, so the record's own is moved along.
ops["manual.run_now"] = function(p, first)
  local job, stored = p.job, ARGV[first + 1]
  if not call("ZSCORE", P .. p.set, ARGV[first]) then return GONE end
  push(p.queue, is_awaited(stored), {stored}, 1, 1)
  call("ZREM", P .. p.set, ARGV[first])
  local record = unfinished_record(job.id, job.jid)
  if record and not record.late then
    local due, late_at = tonumber(record.due), tonumber(record.late_at)
    local moves = late_at and due and (p.first_attempt or record.late_as:find('^%["QueueTimeoutError"'))
    update_record(job.id, record,
      {state = "queued", due = "", late_at = moves and late_at - due + p.now or nil})
  end
  return DONE
end

local function drop_queued(payload)
  local ok, fields = pcall(cjson.decode, payload)
  if not ok or type(fields) ~= "table" or type(fields.jid) ~= "string" then return end
  local id = type(fields.wurk) == "table" and fields.wurk.id
  local job = {jid = fields.jid, id = type(id) == "string" and id or fields.jid}
  drop(job, unfinished_record(job.id, job.jid))
end

-- Takes up to `count` from the front. Replies with how many it took, and how many it deleted:
-- a failure notice is not a job, and goes to the back, since its hooks are still owed.
ops["manual.clear"] = function(p)
  local key, taken, deleted, size, effort = queue_key(p.queue), 0, 0, 0, 0
  while taken < p.count and effort < p.effort and size < CLEAR_BYTES do
    local payload = call("RPOP", key)
    if not payload then break end
    taken, size, effort = taken + 1, size + #payload, effort + 1
    if payload:find(p.notice, 1, true) then
      call("LPUSH", key, payload)
    else
      deleted = deleted + 1
      if payload:find('"wurk"', 1, true) then
        effort = effort + RECORD_COSTS
        drop_queued(payload)
      end
    end
  end
  if call("EXISTS", key) == 0 then call("SREM", P .. "queues", p.queue) end
  return {taken, deleted}
end
