-- Membership. Each member is in one of these states:
--
--   new      It has joined, but not yet shown that the store's answers reach it in time.
--   here     It beats.
--   away     It has missed its beats. It may be dead, or cut off and serving; it keeps its lanes.
--   awaited  The store has lost its state, and this member has not yet brought back its part.
--
-- Each connection of a member is a session, and only its latest counts, so a batch that was held up
-- on an old connection changes nothing.
local run, lanes = ...

local SILENCE_MS = 900 -- more than between beats, less than a gateway waits before it degrades
local AWAY_MS = 2000 -- TRUST_MS in link.c
local GONE_MS = 10000 -- MEMBER_GONE_MS in roster.h
local MAX_MEMBERS = 64 -- likewise

local members = { steps = {} }
local has_changed = false

local function set_state(member, state)
  has_changed = has_changed or member.state ~= state
  member.state = state
end

local function remove(id)
  run.state.members[id] = nil
  lanes.free_all_of(id)
  has_changed = true
end

-- Nil if the cluster is full.
local function find_or_add(id, name, keys)
  local all, count = run.state.members, 0
  for _ in pairs(all) do
    count = count + 1
  end
  if not all[id] and count < MAX_MEMBERS then
    all[id] = { state = "new", session = 0, name = name, keys = keys, beat_at = run.now }
  end
  if all[id] then
    all[id].gone_at = run.now + GONE_MS
  end
  return all[id]
end

-- After a silence of the store's own, any member may be serving on its own, and what is left in
-- its connection is stale: each must join again. With `is_excused`, the time does not count against
-- them. A gateway that has only just started excuses nobody, as the others may be long dead.
function members.note_silence(is_excused)
  local silence = run.now - run.state.clock
  for _, member in pairs(silence > SILENCE_MS and run.state.members or {}) do
    member.session = member.session + 1
    member.gone_at = member.gone_at + (is_excused and silence or 0)
    set_state(member, member.state == "here" and "away" or member.state)
  end
end

function members.sweep()
  for id, member in pairs(run.state.members) do
    if run.now >= member.gone_at then
      remove(id)
    elseif member.state == "here" and run.now - member.beat_at > AWAY_MS then
      set_state(member, "away")
    end
  end
end

-- `known` is the sender's last roster. In a store that has gone back to an old copy, even those
-- that it lists have more to bring back.
function members.await(known, even_if_listed)
  for id, keys, name in string.gmatch(known, "(%d+) (%d+) (%S+)") do
    local is_missed = id ~= run.sender and (even_if_listed or not run.state.members[id])
    local member = is_missed and find_or_add(id, name, keys)
    if member then
      set_state(member, "awaited")
    end
  end
end

-- Nil, or the code of an error.
function members.admit(name)
  local member = find_or_add(run.sender, name, "0")
  if not member then
    return "CROWDED"
  elseif member.session > run.session then
    return "STRANGER"
  end
  member.session = run.session
end

-- Nil unless the batch comes from a member's latest session.
function members.sender()
  local member = run.state and run.state.members[run.sender]
  return member and member.session == run.session and member or nil
end

function members.any(state)
  for _, member in pairs(run.state.members) do
    if member.state == state then
      return true
    end
  end
  return false
end

-- `keys` stands for the sender's list of keys.
function members.steps.beat(keys)
  local member = members.sender()
  has_changed = has_changed or member.keys ~= keys
  member.keys, member.beat_at, member.gone_at = keys, run.now, run.now + GONE_MS
  set_state(member, "here")
  run.keep_tables()
end

function members.steps.leave()
  remove(run.sender)
  run.keep_tables()
end

function members.tell_all()
  local words = {}
  for id, member in pairs(run.state.members) do
    if member.state ~= "new" then
      words[#words + 1] = table.concat({ id, member.keys, member.name, member.state }, " ")
    end
  end
  run.tell("members", table.concat(words, " "))
end

function members.tell_changes()
  if has_changed then
    members.tell_all()
  end
end

return members
