-- One run of the script: who sent the batch, the store's clock, the small state that every run
-- needs, and the lines that the run will publish. script.c says how the files are put together.
local KEEP_MS = 24 * 60 * 60 * 1000 -- how long anything outlasts the last gateway
local TABLES = { "lanes", "facts", "fact-order", "hints", "leases", "claims", "endings",
                 "ending-order" }

local time = redis.call("TIME")
local sender, session, batch, has_waiters = string.match(ARGV[2], "(%d+) (%d+) (%d+) (%d)")
local run = {
  channel = ARGV[1],
  sender = sender,
  session = tonumber(session),
  has_waiters = has_waiters == "1",
  lines = ARGV[3],
  now = time[1] * 1000 + math.floor(time[2] / 1000),
}
local news = {}

-- The number is the protocol's version: gateways that speak another form a cluster of their own.
function run.key(name)
  return "keylane:1:" .. name
end

-- Nil if the store is empty, or holds something else under this name.
local function load_state()
  local ok, state = pcall(cmsgpack.unpack, redis.call("GET", run.key("state")))
  return ok and type(state) == "table" and state.members and state or nil
end

run.state = load_state()

-- Starts afresh. What was kept under another salt names no key any more.
function run.begin_state(salt)
  run.state = { salt = salt, began = run.now, clock = run.now, members = {}, contests = {},
                last_contest = 0 }
  redis.call("DEL", run.key("lanes"), run.key("facts"), run.key("fact-order"), run.key("hints"))
end

function run.save_state()
  run.state.clock = run.now
  redis.call("SET", run.key("state"), cmsgpack.pack(run.state), "PX", KEEP_MS)
end

function run.keep_tables()
  for _, name in ipairs(TABLES) do
    redis.call("PEXPIRE", run.key(name), KEEP_MS)
  end
end

-- Calls `visit(field, value)` for all of a hash.
function run.each(name, visit)
  local all = redis.call("HGETALL", run.key(name))
  for i = 1, #all, 2 do
    visit(all[i], all[i + 1])
  end
end

-- Times are kept as moments on the store's clock, and told as what is left.
function run.left_until(moment)
  return math.max(0, moment - run.now)
end

function run.tell(...)
  news[#news + 1] = table.concat({ ... }, " ")
end

-- Every message opens by naming the batch that caused it, which tells the sender that it has run.
local function publish(channel)
  local head = table.concat({ "from", run.sender, batch, run.now }, " ")
  redis.call("PUBLISH", channel, head .. "\n" .. table.concat(news, "\n"))
  news = {}
end

function run.publish_to_sender()
  publish(run.channel .. ":" .. run.sender .. ":" .. run.session)
end

function run.publish()
  if #news > 0 then
    publish(run.channel)
  else
    run.publish_to_sender()
  end
end

return run
