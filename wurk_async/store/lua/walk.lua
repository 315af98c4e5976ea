-- Reading a sorted set of any size, a bounded page at a time.
--
-- A place in a set is a cut: a score and some bytes, which lie between two entries. Unlike a
-- rank, it stays where it is while entries come and go, even among a million of one score.

local PAGE_BYTES, STRIDE, LONGEST_STEP = 256 * 1024, 64, 32
-- Reading one entry by its rank takes about as long as copying so many bytes.
local PROBE_BYTES = 2048

local probed = 0
local function probe(key, at)
  local entry = call("ZRANGE", key, at, at, "WITHSCORES")
  probed = probed + PROBE_BYTES + #entry[1]
  return entry[1], entry[2]
end

-- Lua's own `<` follows the server's locale; a sorted set compares bytes.
local function precedes(a, b)
  local at = 1
  while at + STRIDE <= #b and a:sub(at, at + STRIDE - 1) == b:sub(at, at + STRIDE - 1) do
    at = at + STRIDE
  end
  for i = at, #b do
    local x, y = a:byte(i), b:byte(i)
    if x ~= y then return not x or x < y end
  end
  return false
end

-- How many entries lie below the cut.
local function rank(key, score, edge)
  local low = call("ZCOUNT", key, "-inf", "(" .. score)
  local high = edge == "" and low or low + call("ZCOUNT", key, score, score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if precedes(probe(key, middle), edge) then low = middle + 1 else high = middle end
  end
  return low
end

-- Cuts arrive as a score and an edge each; the score "top" is above everything.
local function rank_at(key, i)
  return ARGV[i] == "top" and call("ZCARD", key) or rank(key, ARGV[i], ARGV[i + 1])
end

-- Replies with how many entries lie between two cuts, and the first few in runs of payload, score.
-- A payload's size is known only once it has been read, so the steps begin small.
ops["walk.page"] = function(p, first)
  local key = P .. p.set
  local low, high = rank_at(key, first), rank_at(key, first + 2)
  local wanted, start = math.min(p.count, high - low), p.descending and call("ZCARD", key) - high or low
  local runs, taken, size, largest, step = {}, 0, 0, 1, 1
  while taken < wanted and step > 0 do
    local to = math.min(taken + step, wanted)
    local run = call(p.descending and "ZREVRANGE" or "ZRANGE", key, start + taken, start + to - 1, "WITHSCORES")
    for i = 1, #run, 2 do
      local bytes = #run[i]
      size = size + bytes
      if bytes > largest then largest = bytes end
    end
    runs[#runs + 1], taken = run, to
    step = math.min(step * 2, LONGEST_STEP, math.floor((PAGE_BYTES - size) / largest))
  end
  return {high - low, runs}
end

-- For each stretch between two of the cuts, which come highest first: its size, and a stamp
-- made of its first, middle and last entries. Replies for as many as it has time for.
ops["walk.stamps"] = function(p, first, last)
  local key, reply = P .. p.set, {}
  local high = rank_at(key, first)
  for i = first + 2, last, 2 do
    local low, probes = rank_at(key, i), ""
    for _, at in ipairs(high > low and {low, math.floor((low + high) / 2), high - 1} or {}) do
      local payload, score = probe(key, at)
      probes = probes .. score .. payload:sub(1, 256)
    end
    reply[#reply + 1] = {high - low, redis.sha1hex(probes):sub(1, 12)}
    high = low
    if probed > PAGE_BYTES then break end
  end
  return reply
end

ops["walk.size"] = function(p, first) return rank_at(P .. p.set, first) end
