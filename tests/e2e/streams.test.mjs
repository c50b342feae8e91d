// Failing over until the first output, and telling the truth after it.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  beginStream,
  events,
  gate,
  hang,
  inTurn,
  kindsOf,
  pool,
  refuse,
  respond,
  startGateway,
  startProvider,
  whole,
} from "./harness/index.mjs";

const CONTENT = { text: "Hello there" };
const CHAT = events("chat", CONTENT);
const WHOLE = { headers: { "x-keylane-stream": "whole" } };

async function setUp(t, reply, settings = {}) {
  const provider = await startProvider(t, reply);
  const gateway = await startGateway(t, { ...pool(1, provider, 12), ...settings });
  return { provider, gateway };
}

const sendAll = (texts) => (call) => beginStream(call, texts).then(() => call.response.end());

/** Reads on until the text so far matches; call it again to read further. */
function reader(reply) {
  const stream = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  return async (pattern) => {
    while (!pattern.test(text)) {
      const { value, done } = await stream.read();
      assert.ok(!done, `no ${pattern} in ${text}`);
      text += value;
    }
    return text;
  };
}

test("events pass unchanged, split at any byte and with any line ending", async (t) => {
  const { provider, gateway } = await setUp(t);
  for (const dialect of ["chat", "messages", "responses"])
    for (const ending of ["\n", "\r\n", "\r"]) {
      const text = events(dialect, CONTENT).join("").replaceAll("\n", ending);
      provider.reply = async (call) => {
        for (const piece of text.match(/[^]{1,7}/g)) await beginStream(call, [piece]);
        call.response.end();
      };
      const reply = await gateway.ask(dialect, { stream: true });
      assert.deepEqual(kindsOf(reply), ["ok"]);
      assert.equal(await reply.text(), text);
    }
});

test("live delivery passes output on before the stream has ended", async (t) => {
  const seen = gate();
  const { gateway } = await setUp(t, async (call) => {
    await beginStream(call, CHAT.slice(0, 2));
    await seen.opened;
    call.response.end(CHAT.slice(2).join(""));
  });
  const read = reader(await gateway.chat({ stream: true }));
  await read(/Hello/);
  seen.open();
  assert.equal(await read(/\[DONE\]\n\n/), CHAT.join(""));
});

test("a provider's comments are no progress", async (t) => {
  const chatter = (call) => {
    const timer = setInterval(() => beginStream(call, [": busy\n\n"]), 20);
    call.closed.then(() => clearInterval(timer));
  };
  const { gateway } = await setUp(t, inTurn(chatter, answer()), { KEYLANE_STALL_SECONDS: "1" });
  const reply = await gateway.chat({ stream: true });
  assert.deepEqual(kindsOf(reply), ["overload", "ok"]);
  assert.equal(await reply.text(), CHAT.join(""));
});

test("a stall after output is stream_broken, and the key rests", async (t) => {
  const { provider, gateway } = await setUp(t, (call) => beginStream(call, CHAT.slice(0, 2)), {
    KEYLANE_STALL_SECONDS: "1",
  });
  const reply = await gateway.chat({ stream: true });
  const text = await reply.text();
  assert.match(text, /Hello[^]*stream_broken.*stalled/);
  assert.doesNotMatch(text, /\[DONE\]/);
  assert.equal(provider.calls.length, 1);
  assert.equal((await gateway.keys())[reply.headers.get("x-keylane-key")].state, "resting");
});

test("half an event never reaches the caller", async (t) => {
  const { gateway } = await setUp(t, sendAll([...CHAT.slice(0, 2), CHAT[2].slice(0, 40)]));
  const text = await (await gateway.chat({ stream: true })).text();
  assert.ok(text.startsWith(`${CHAT[0]}${CHAT[1]}event: error\n`), text);
});

test("a finish reason without [DONE] is complete, and so is an empty answer", async (t) => {
  const { provider, gateway } = await setUp(t);
  for (const texts of [CHAT.slice(0, -1), [CHAT[0], ...CHAT.slice(-2)]]) {
    provider.reply = sendAll(texts);
    const reply = await gateway.chat({ stream: true });
    assert.deepEqual([kindsOf(reply), await reply.text()], [["ok"], texts.join("")]);
  }
});

test("a provider that never closes after its last event holds nothing up", async (t) => {
  const { gateway } = await setUp(t, (call) => beginStream(call, CHAT));
  assert.equal(await (await gateway.chat({ stream: true }, WHOLE)).text(), CHAT.join(""));
});

test("whole delivery replays the unchanged request after a break", async (t) => {
  const broken = sendAll(events("chat", { text: "Other words" }).slice(0, 3));
  const { provider, gateway } = await setUp(t, inTurn(broken, answer()));
  const reply = await gateway.chat({ stream: true }, WHOLE);
  assert.deepEqual([kindsOf(reply), await reply.text()], [["overload", "ok"], CHAT.join("")]);
  assert.equal(provider.calls[0].text, provider.calls[1].text);
});

test("an answer too large to hold is sent on, not lost", async (t) => {
  const content = { text: "x".repeat(2 ** 20) };
  const [opening, big, , ...ending] = events("chat", content);
  const texts = [opening, ...Array(160).fill(big), ...ending];
  const { provider, gateway } = await setUp(t, sendAll(texts));
  assert.ok((await (await gateway.chat({ stream: true }, WHOLE)).text()) === texts.join(""));

  const document = JSON.stringify(whole("chat", { text: "x".repeat(70 * 2 ** 20) }));
  provider.reply = respond(200, document);
  assert.ok((await (await gateway.chat()).text()) === document);
});

test("a plain answer that is cut fails over", async (t) => {
  const cut = ({ response }) => {
    response.writeHead(200, { "content-length": 500 });
    response.write('{"choices":[', () => response.destroy());
  };
  const { gateway } = await setUp(t, inTurn(cut, answer()));
  assert.deepEqual(kindsOf(await gateway.chat()), ["overload", "ok"]);
});

test("a waiting caller is kept alive while failover goes on", async (t) => {
  const { provider, gateway } = await setUp(t, inTurn(hang, answer()), {
    KEYLANE_KEEPALIVE_SECONDS: "0.05",
  });
  const reply = await gateway.ask("messages", { stream: true });
  assert.equal(reply.status, 200);
  const read = reader(reply);
  await read(/(event: ping[^]*){3}/);
  refuse(1305)(await provider.call(0));
  assert.ok((await read(/message_stop"}\n\n/)).endsWith(events("messages", CONTENT).join("")));
});

test("after a keep-alive, an ending is a named event", async (t) => {
  const { provider, gateway } = await setUp(t, hang, { KEYLANE_KEEPALIVE_SECONDS: "0.05" });
  const reply = await gateway.chat({ stream: true });
  refuse(1261, 400)(await provider.call(0));
  assert.match(await reply.text(), /event: error\n.*context_too_long.*refusal 1261/);
});
