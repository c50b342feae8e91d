-- Lanes: how many calls each member has on each key. A lane is granted only while the calls of all
-- members are fewer than the key's lanes, and only at the end of a run, after all that it freed.
--
-- A member hears of its own freed lane first, so it would always take it again. Therefore, while
-- other members have waiters, a lane freed on a full key is contested: the bids for it are held
-- until each of those members has seen it, and then the most urgent wins.
local run = ...

local CONTEST_MS = 100 -- the longest that a silent member holds up a lane
local MAX_CONTESTS = 64 -- each run reads them all; beyond this, first come is first served

local lanes = { steps = {} }
local touched = {} -- key -> member -> calls; written and told at the end
local bids = {} -- key -> those of this run that no contest holds
local answers = {}

local function parse(text)
  local calls = {}
  for member, count in string.gmatch(text or "", "(%d+) (%d+)") do
    calls[member] = tonumber(count)
  end
  return calls
end

local function calls_on(key)
  touched[key] = touched[key] or parse(redis.call("HGET", run.key("lanes"), key))
  return touched[key]
end

local function total_on(key)
  local total = 0
  for _, count in pairs(calls_on(key)) do
    total = total + count
  end
  return total
end

local function add(key, member, change)
  local calls = calls_on(key)
  local count = (calls[member] or 0) + change
  calls[member] = count > 0 and count or nil
end

local function open_contest(key)
  local state, awaited, open = run.state, {}, 0
  for id, member in pairs(state.members) do
    awaited[id] = id ~= run.sender and member.has_waiters or nil
  end
  for _ in pairs(state.contests) do
    open = open + 1
  end
  if state.contests[key] or not next(awaited) or open >= MAX_CONTESTS then
    return
  end
  state.last_contest = state.last_contest + 1
  state.contests[key] =
    { number = state.last_contest, ends = run.now + CONTEST_MS, awaited = awaited, bids = {} }
  local words = {}
  for id in pairs(awaited) do
    words[#words + 1] = id
  end
  run.tell("contest", state.last_contest, unpack(words))
end

function lanes.steps.take(words)
  local key, limit, urgency, ticket = string.match(words, "(%d+) (%d+) (%d+) (%d+)")
  bids[key] = bids[key] or {}
  table.insert(bids[key], { member = run.sender, session = run.session, ticket = ticket,
                            limit = tonumber(limit), urgency = tonumber(urgency) })
end

function lanes.steps.free(words)
  local key, limit = string.match(words, "(%d+) (%d+)")
  if total_on(key) >= tonumber(limit) then
    open_contest(key)
  end
  add(key, run.sender, -1)
end

-- The sender has made its bids, if any, for all contests up to this one.
function lanes.steps.seen(number)
  for _, contest in pairs(run.state.contests) do
    if contest.number <= tonumber(number) then
      contest.awaited[run.sender] = nil
    end
  end
end

function lanes.free_all_of(member)
  run.each("lanes", function(key, text)
    if (touched[key] or parse(text))[member] then
      calls_on(key)[member] = nil
    end
  end)
end

-- All the calls that the sender has, one key for each. They run already, so they count even where
-- they do not fit.
function lanes.steps.hold(keys)
  lanes.free_all_of(run.sender)
  for key in string.gmatch(keys, "%d+") do
    add(key, run.sender, 1)
  end
end

local function close_contests()
  for key, contest in pairs(run.state.contests) do
    for _, bid in ipairs(bids[key] or {}) do
      table.insert(contest.bids, bid)
    end
    bids[key] = nil
    if not next(contest.awaited) or run.now >= contest.ends then
      -- One that kept the others waiting is not awaited again until it is heard from.
      for id in pairs(contest.awaited) do
        (run.state.members[id] or {}).has_waiters = false
      end
      bids[key], run.state.contests[key] = contest.bids, nil
    end
  end
end

local function decide(key, bid)
  local member = run.state.members[bid.member]
  if not member or member.session ~= bid.session then
    return
  end
  local is_granted = total_on(key) < bid.limit
  if is_granted then
    add(key, bid.member, 1)
  end
  table.insert(answers, { is_granted and "granted" or "refused", bid.member, bid.ticket, key })
end

local function is_more_urgent(a, b)
  return a.urgency > b.urgency
end

local function save(key, calls)
  local words = {}
  for member, count in pairs(calls) do
    words[#words + 1] = member .. " " .. count
  end
  local text = table.concat(words, " ")
  if text == "" then
    redis.call("HDEL", run.key("lanes"), key)
  else
    redis.call("HSET", run.key("lanes"), key, text)
  end
  run.tell("lanes", key, text)
end

-- Last in a run, so that a key's rest is told before the lane that was freed with it.
function lanes.settle()
  close_contests()
  for key, key_bids in pairs(bids) do
    table.sort(key_bids, is_more_urgent)
    for _, bid in ipairs(key_bids) do
      decide(key, bid)
    end
  end
  for key, calls in pairs(touched) do
    save(key, calls)
  end
  for _, answer in ipairs(answers) do
    run.tell(unpack(answer))
  end
end

function lanes.tell_all()
  run.each("lanes", function(key, text)
    run.tell("lanes", key, text)
  end)
end

return lanes
