-- Leases: a claim has at most one live lease, and a lease has one ending, the first.
--
-- A lease is its id, the milliseconds that it has left, its claim, when it was granted, and further
-- words that the store only passes on. Every member times every lease, and asks to end it when it
-- runs out.
local run, members = ...

local MAX_LEASES = 65536 -- KL_MAX_LEASES in keylane/leases.h
local MAX_ENDINGS = 4096 -- KL_ENDED_LEASES likewise
local SLACK_MS = 100 -- times this close are the same time, measured at two ends of a connection
local REPRIEVE_MS = 1000 -- until an expiry that could not be trusted is asked about again
local ORPHAN_MS = 15000 -- a lease that is this far overdue is one that no member times

local leases = { steps = {} }

local function parse(words)
  local id, left, claim, rest = string.match(words, "^(%d+) (%d+) (%S+) (.*)")
  return { id = id, expires = run.now + left, claim = claim, rest = rest }
end

local function unpack_kept(id, kept)
  local expires, claim, rest = string.match(kept or "", "^(%d+) (%S+) (.*)")
  return expires and { id = id, expires = tonumber(expires), claim = claim, rest = rest }
end

local function find(name, id)
  return id and unpack_kept(id, redis.call("HGET", run.key(name), id))
end

local function put(name, lease)
  local kept = table.concat({ lease.expires, lease.claim, lease.rest }, " ")
  redis.call("HSET", run.key(name), lease.id, kept)
end

local function words_of(lease)
  return table.concat({ lease.id, run.left_until(lease.expires), lease.claim, lease.rest }, " ")
end

-- The live lease that has the same claim, unless that is this one.
local function rival_of(lease)
  local id = redis.call("HGET", run.key("claims"), lease.claim)
  return id ~= lease.id and find("leases", id)
end

local function has_room(limit)
  return redis.call("HLEN", run.key("leases")) < (limit > 0 and limit or MAX_LEASES)
end

local function add(lease)
  put("leases", lease)
  redis.call("HSET", run.key("claims"), lease.claim, lease.id)
end

local function remove(id)
  local lease = find("leases", id)
  if lease then
    redis.call("HDEL", run.key("leases"), id)
    redis.call("HDEL", run.key("claims"), lease.claim)
  end
end

local function is_anyone_missing()
  return members.any("away") or members.any("awaited")
end

-- A member that ended a lease without the store, and was then restarted, leaves one behind.
local function remove_if_orphan(lease)
  local is_orphan = lease and lease.expires + ORPHAN_MS < run.now and not is_anyone_missing()
  if is_orphan then
    remove(lease.id)
  end
  return is_orphan
end

local function make_room(limit)
  if not has_room(limit) then
    run.each("leases", function(id, kept)
      remove_if_orphan(unpack_kept(id, kept))
    end)
  end
  return has_room(limit)
end

local function judge_claim(lease, max_workers)
  local rival = rival_of(lease)
  if rival and not remove_if_orphan(rival) then
    return "held", rival.id
  elseif find("leases", lease.id) then
    return "agreed" -- asked again, after the answer was lost
  elseif members.any("awaited") then
    return "unknown" -- that member may hold the claim
  elseif not make_room(max_workers) then
    return "full"
  end
  add(lease)
  run.tell("claimed", words_of(lease))
  return "agreed"
end

function leases.steps.claim(words)
  local max_workers, rest = string.match(words, "^(%d+) (.*)")
  local lease = parse(rest)
  local verdict, holder = judge_claim(lease, tonumber(max_workers))
  run.tell("verdict", lease.id, verdict, holder or 0)
end

-- Of two accounts of one lease, the one that was renewed later is the newer.
local function is_news(lease, known)
  local gain = lease.expires - known.expires
  return gain > SLACK_MS or (gain >= -SLACK_MS and lease.rest ~= known.rest)
end

local function granted_at(lease)
  return tonumber(string.match(lease.rest, "^%d+")) or 0
end

-- A live lease as the sender knows it: after a renewal, or when it joins. An older lease on its
-- claim was brought back by a member that had missed its ending.
function leases.steps.lease(words)
  local lease = parse(words)
  local known = find("leases", lease.id)
  local ending, rival = find("endings", lease.id), rival_of(lease)
  if rival and not ending and granted_at(rival) < granted_at(lease) then
    remove(rival.id)
    rival = nil
  end
  local instead = ending or rival
  if instead then
    run.tell("lease", words_of(instead))
  elseif known and is_news(lease, known) or not known and has_room(MAX_LEASES) then
    add(lease)
    run.tell("lease", words)
  end
end

local function record_ending(lease)
  remove(lease.id)
  put("endings", lease)
  if redis.call("RPUSH", run.key("ending-order"), lease.id) > MAX_ENDINGS then
    redis.call("HDEL", run.key("endings"), redis.call("LPOP", run.key("ending-order")))
  end
end

-- The live lease, if it has not run out after all. A member out of reach may be renewing it.
local function reprieved(id)
  local lease = find("leases", id)
  if lease and is_anyone_missing() then
    lease.expires = math.max(lease.expires, run.now + REPRIEVE_MS)
  end
  return lease and lease.expires > run.now + SLACK_MS and lease
end

local function finish(lease, instead)
  if instead then
    run.tell("overruled", words_of(instead))
  else
    record_ending(lease)
    run.tell("ended", words_of(lease))
  end
end

function leases.steps.finish(words)
  local lease = parse(words)
  finish(lease, find("endings", lease.id))
end

function leases.steps.expire(words)
  local lease = parse(words)
  finish(lease, find("endings", lease.id) or reprieved(lease.id))
end

function leases.forget_live()
  redis.call("DEL", run.key("leases"), run.key("claims"))
end

function leases.tell_all()
  for _, name in ipairs({ "endings", "leases" }) do
    run.each(name, function(id, kept)
      local lease = unpack_kept(id, kept)
      if lease then
        run.tell("lease", words_of(lease))
      end
    end)
  end
end

return leases
