-- needs: lifecycle read queue timed
-- Limits. A gate is one limit for one key: {name, n, per}, with per = 0 for concurrency.
--
--   wurk:gate:used:<name>      zset    who runs now (concurrency), or who started when (rate)
--   wurk:gate:held:<name>      zset    payloads held back, oldest first
--   wurk:gate:invited:<name>   string  how many were let into a queue and are yet to ask
--   wurk:gate:spec:<name>      hash    n and per, while any job is held
--   wurk:gates                 zset    gates with held jobs, by when to look at them next
--   wurk:permits               hash    jid -> the concurrency gates that it has passed
--
-- Only `used` decides whether a job starts. `invited` is an estimate that keeps crowds out of
-- the queues; it expires, and gates are looked at regularly, so a lost invitation only delays.

local LOOK_EVERY, INVITATION_MS, INVITE_AT_ONCE, LOOK_AT_ONCE = 1, 2000, 200, 50
local GATES = P .. "wurk:gates"

local function gate_key(part, gate) return P .. "wurk:gate:" .. part .. ":" .. gate.name end

-- A job starts a moment after it is let through, so the window is a touch longer than asked.
local function window(gate) return gate.per + math.min(gate.per / 100, 0.005) end

local function free_places(gate)
  local used = gate_key("used", gate)
  if gate.per > 0 then call("ZREMRANGEBYSCORE", used, "-inf", now() - window(gate)) end
  return gate.n - call("ZCARD", used)
end

local function unclaimed_places(gate)
  return free_places(gate) - (call("GET", gate_key("invited", gate)) or 0)
end

local function note_invited(gate, count)
  local key = gate_key("invited", gate)
  if count < 0 and call("EXISTS", key) == 0 then return end
  if call("INCRBY", key, count) <= 0 then return call("DEL", key) end
  call("PEXPIRE", key, INVITATION_MS)
end

local function next_look(gate)
  local oldest = gate.per > 0 and call("ZRANGE", gate_key("used", gate), 0, 0, "WITHSCORES")[2]
  if not oldest then return now() + LOOK_EVERY end
  local opens = oldest + window(gate)
  return free_places(gate) > 0 and math.min(opens, now() + LOOK_EVERY) or opens
end

local function look_again(gate)
  local at = next_look(gate)
  if call("ZADD", GATES, "LT", "CH", at, gate.name) == 1 and gate.per > 0 then announce_due(at) end
end

local function hold(gate, payload, due)
  add_distinct(gate_key("held", gate), due, payload)
  call("HSET", gate_key("spec", gate), "n", gate.n, "per", gate.per)
  look_again(gate)
end

-- Held jobs rejoin at the back, so one key's crowd takes turns with everyone else.
local function invite(gate, count)
  local held = gate_key("held", gate)
  if count > 0 then
    local payloads = call("ZRANGE", held, 0, math.min(count, INVITE_AT_ONCE) - 1)
    for _, payload in ipairs(payloads) do
      local _, queue = identify(payload)
      push(queue or "default", is_awaited(payload), {payload}, 1, 1)
      call("ZREM", held, payload)
    end
    note_invited(gate, #payloads)
  end
  if call("EXISTS", held) == 0 then
    call("ZREM", GATES, gate.name)
    call("DEL", gate_key("spec", gate))
    return false
  end
  return true
end

local function offer_places(gate)
  if call("EXISTS", gate_key("held", gate)) == 1 and invite(gate, unclaimed_places(gate)) then
    look_again(gate)
  end
end

diverters[#diverters + 1] = function(job, payload)
  for _, gate in ipairs(job.gates or {}) do
    if call("EXISTS", gate_key("held", gate)) == 1 or unclaimed_places(gate) <= 0 then
      hold(gate, payload, now())
      return true
    end
  end
  for _, gate in ipairs(job.gates or {}) do note_invited(gate, 1) end
end

on_release[#on_release + 1] = function(job)
  local permits = existed("wurk:permits") and call("HGET", P .. "wurk:permits", job.jid)
  if not permits then return end
  call("HDEL", P .. "wurk:permits", job.jid)
  for _, gate in ipairs(cjson.decode(permits)) do
    call("ZREM", gate_key("used", gate), job.jid)
    offer_places(gate)
  end
end

local function note_answer(gate)
  note_invited(gate, -1)
  call("HDEL", gate_key("spec", gate), "unanswered")
end

-- An invited job will not start after all, so the next one is invited at once.
ops["limit.decline"] = function(p)
  for _, gate in ipairs(p.gates) do
    note_answer(gate)
    offer_places(gate)
  end
end

-- Replies 1 if the job may start; 0 if it was held back, or is no longer the caller's.
ops["limit.acquire"] = function(p, first)
  local payload = ARGV[first]
  if not holds(p.list, payload) then return 0 end
  local shut
  for _, gate in ipairs(p.gates) do
    note_answer(gate)
    shut = shut or (free_places(gate) <= 0 and gate)
  end
  if shut then
    hold(shut, payload, p.due)
    call("LREM", P .. p.list, -1, payload)
  else
    local permits = {}
    for _, gate in ipairs(p.gates) do
      local used = gate_key("used", gate)
      if gate.per > 0 then
        add_distinct(used, now(), p.jid)
        call("PEXPIRE", used, math.ceil(window(gate) * 1000))
      else
        call("ZADD", used, now(), p.jid)
        permits[#permits + 1] = gate
      end
    end
    if #permits > 0 then call("HSET", P .. "wurk:permits", p.jid, cjson.encode(permits)) end
  end
  for _, gate in ipairs(p.gates) do
    if gate ~= shut then offer_places(gate) end
  end
  return shut and 0 or 1
end

-- Invited jobs left their queue without asking at the gate: the limit is gone from the code.
local function is_abandoned(gate)
  local spec = gate_key("spec", gate)
  local oldest = call("ZRANGE", gate_key("held", gate), 0, 0)[1]
  if not oldest or call("EXISTS", gate_key("used", gate)) == 1 then return false end
  local _, queue = identify(oldest)
  return call("HSETNX", spec, "unanswered", 1) == 0 and call("LLEN", queue_key(queue or "")) == 0
end

-- Returns the microseconds until the next look, if any job is held.
ops["limit.look"] = function()
  local budget = INVITE_AT_ONCE
  for _, name in ipairs(call("ZRANGE", GATES, "-inf", now(), "BYSCORE", "LIMIT", 0, LOOK_AT_ONCE)) do
    local gate = {name = name}
    local spec = call("HMGET", gate_key("spec", gate), "n", "per")
    gate.n, gate.per = tonumber(spec[1]) or INVITE_AT_ONCE, tonumber(spec[2]) or 0
    local count = unclaimed_places(gate)
    local abandoned = is_abandoned(gate)
    if abandoned then count = INVITE_AT_ONCE end
    if invite(gate, count) then
      local unfinished = abandoned or count > INVITE_AT_ONCE
      call("ZADD", GATES, unfinished and now() + 0.02 or next_look(gate), name)
    end
    budget = budget - math.max(count, 0)
    if budget <= 0 then break end
  end
  local at = call("ZRANGE", GATES, 0, 0, "WITHSCORES")[2]
  return at and math.ceil(math.max(at - now(), 0) * 1e6)
end
