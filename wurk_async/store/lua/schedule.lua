-- needs: read queue timed
-- Moving jobs that have come due to their queues, and forgetting the long dead.

local PROMOTE_AT_ONCE = 200
local PAUSE_AFTER_ERROR = 5

local function promote(set, own_queue)
  local due = call("ZRANGE", P .. set, "-inf", now(), "BYSCORE", "LIMIT", 0, PROMOTE_AT_ONCE)
  if #due == 0 then return end
  local latest = tonumber(call("ZSCORE", P .. set, due[#due]))
  local ordinary, awaited = {}, {}
  for _, payload in ipairs(due) do
    local jid, queue = identify(payload)
    -- What names no queue goes to one of the caller's, for a worker to judge and report.
    if not jid or string.find(queue, "|", 1, true) then queue = own_queue end
    local bound = is_awaited(payload) and awaited or ordinary
    bound[queue] = bound[queue] or {}
    table.insert(bound[queue], jid and stamped(payload, latest) or payload)
  end
  call("ZREMRANGEBYRANK", P .. set, 0, #due - 1)
  for _, bound in ipairs({ordinary, awaited}) do
    for queue, payloads in pairs(bound) do
      if not pcall(push, queue, bound == awaited, payloads, 1, #payloads) then
        for _, payload in ipairs(payloads) do add_timed(set, now() + PAUSE_AFTER_ERROR, payload) end
      end
    end
  end
end

-- Returns the microseconds until the next job is due, if there is one.
ops["schedule.promote"] = function(p)
  promote(p.set, p.own_queue)
  local at = call("ZRANGE", P .. p.set, 0, 0, "WITHSCORES")[2]
  return at and math.ceil(math.min(math.max(tonumber(at) - now(), 0), 1e6) * 1e6)
end

ops["schedule.forget_dead"] = function(p)
  local old = math.min(call("ZCOUNT", P .. "dead", "-inf", now() - p.keep), PROMOTE_AT_ONCE)
  return old > 0 and call("ZREMRANGEBYRANK", P .. "dead", 0, old - 1) or 0
end
