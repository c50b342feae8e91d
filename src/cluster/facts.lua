-- What the members have learned. The store passes it on, and keeps it for those that join later,
-- without knowing what it means.
--
-- A fact is three words that name it, the milliseconds for which it holds, and any further words;
-- it replaces the last fact of that name. A hint is any words, and only the latest are kept.
local run = ...

local MAX_FACTS = 65536 -- beyond this, the one that was written longest ago is dropped
local MAX_HINTS = 8192
local FACT = "^(%S+ %S+ %S+) (%d+) (.*)"

local facts = { steps = {} }

function facts.steps.fact(words)
  local name, left, rest = string.match(words, FACT)
  redis.call("HSET", run.key("facts"), name, (run.now + left) .. " " .. rest)
  redis.call("ZADD", run.key("fact-order"), run.now, name)
  if redis.call("HLEN", run.key("facts")) > MAX_FACTS then
    redis.call("HDEL", run.key("facts"), redis.call("ZPOPMIN", run.key("fact-order"))[1])
  end
  run.tell("fact", words)
end

-- A fact that the sender has known for a while, so that the store's own may be newer.
function facts.steps.offer(words)
  if redis.call("HEXISTS", run.key("facts"), (string.match(words, FACT))) == 0 then
    facts.steps.fact(words)
  end
end

function facts.steps.hint(words)
  if redis.call("RPUSH", run.key("hints"), words) > MAX_HINTS then
    redis.call("LPOP", run.key("hints"))
  end
  run.tell("hint", words)
end

function facts.forget_all()
  redis.call("DEL", run.key("facts"), run.key("fact-order"))
end

function facts.tell_all()
  run.each("facts", function(name, kept)
    local moment, rest = string.match(kept, "^(%d+) (.*)")
    if moment then
      run.tell("fact", name, run.left_until(moment), rest)
    end
  end)
  for _, words in ipairs(redis.call("LRANGE", run.key("hints"), 0, -1)) do
    run.tell("hint", words)
  end
end

return facts
