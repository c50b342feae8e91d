-- Runs one batch of one gateway, atomically. A batch is lines, each a step and its words.
--
-- The script returns only success or an error. All that it has to say, answers included, it
-- publishes, so every gateway sees every change in one order. A message opens with
-- `from MEMBER BATCH CLOCK`. cluster/wire.h has the form of words.
--
--   A gateway writes                  The store tells
--   join NAME SALT CLOCK ROSTER...    welcome SALT AGE, and all that it knows, to the sender
--   beat KEYS, leave                  members (MEMBER KEYS NAME STATE)..., on any change
--   take KEY LANES URGENCY TICKET     granted or refused MEMBER TICKET KEY
--   free KEY LANES                    contest NUMBER MEMBER..., if others have waiters
--   seen NUMBER, hold KEY...          lanes KEY (MEMBER CALLS)..., for each key that a run touched
--   fact, offer, hint                 fact, hint; gateway/sharing/facts.c has their words
--   claim MAX_WORKERS LEASE           verdict ID VERDICT HOLDER; claimed LEASE if it is agreed
--   lease LEASE                       lease LEASE; gateway/sharing/registry.c has its words
--   finish LEASE, expire LEASE        ended LEASE, or overruled with the LEASE that stands instead
--
-- After a change to any of these, raise the version in run.lua and session.c.
local run, lanes, members, facts, leases = ...

local function refuse(code)
  return redis.error_reply(code .. " from keylane")
end

local function conclude()
  members.tell_changes()
  lanes.settle()
  run.save_state()
  run.publish()
  return 1
end

-- `last_heard` is the store's clock in the last message that the sender took in; 0 if it is new.
local function repair(salt, last_heard, roster)
  local was_emptied = not run.state or run.state.salt ~= salt
  if not run.state then
    run.begin_state(salt)
  end
  local went_back = not was_emptied and last_heard > run.state.clock
  members.note_silence(last_heard > 0)
  if last_heard > 0 and (was_emptied or went_back) then
    members.await(roster, went_back)
  end
  if went_back then
    facts.forget_all()
    leases.forget_live()
  end
end

local function welcome()
  run.tell("welcome", run.state.salt, math.max(0, run.now - run.state.began))
  for _, part in ipairs({ members, facts, leases, lanes }) do
    part.tell_all()
  end
  run.publish_to_sender()
end

local function join(name, salt, last_heard, roster)
  repair(salt, tonumber(last_heard), roster)
  members.sweep()
  local trouble = members.admit(name)
  if trouble then
    return refuse(trouble)
  end
  conclude()
  welcome()
  return 1
end

local function take_steps()
  local sender = members.sender()
  if not sender then
    return refuse("STRANGER")
  end
  sender.has_waiters = run.has_waiters
  members.note_silence(true)
  members.sweep()
  if not members.sender() then
    conclude()
    return refuse("STRANGER")
  end
  for step, words in string.gmatch(run.lines, "\n(%l+) ?([^\n]*)") do
    (lanes.steps[step] or facts.steps[step] or leases.steps[step] or members.steps[step])(words)
  end
  return conclude()
end

local name, salt, last_heard, roster = string.match(run.lines, "^\njoin (%S+) (%d+) (%d+)(.*)")
if name then
  return join(name, salt, last_heard, roster)
end
return take_steps()
