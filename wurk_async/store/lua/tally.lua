-- Where the count of a set's failures is kept between looks; see `tally.py`. It comes and goes in
-- parts, so that a count of any size makes no long script.
--
--   wurk:tally:parts:<set>             hash   its parts, their number and its edition; expires
--   wurk:tally:parts:<set>:<edition>   hash   the same, while it is being written; expires
--   wurk:tally:<set>                   string an earlier form, which is left to expire

local KEEP_TALLY, KEEP_DRAFT = 7 * 86400, 60

local function tally_key(p) return P .. "wurk:tally:parts:" .. p.set end
local function draft_key(p) return tally_key(p) .. ":" .. p.edition end

ops["tally.read"] = function(p)
  call("EXPIRE", tally_key(p), KEEP_TALLY)
  return call("HMGET", tally_key(p), "edition", "parts", p.part)
end

ops["tally.write"] = function(p, first)
  call("HSET", draft_key(p), "edition", p.edition, "parts", p.parts, p.part, ARGV[first])
  call("EXPIRE", draft_key(p), KEEP_DRAFT)
end

ops["tally.publish"] = function(p)
  if call("EXPIRE", draft_key(p), KEEP_TALLY) == 1 then call("RENAME", draft_key(p), tally_key(p)) end
end

ops["tally.forget"] = function(p) call("DEL", tally_key(p)) end
