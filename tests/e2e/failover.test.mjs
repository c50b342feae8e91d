// A refused key no longer kills a turn: which key comes next, who rests, and what the end is called.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  beginStream,
  events,
  exitOf,
  freePort,
  hang,
  inTurn,
  kindsOf,
  pool,
  refuse,
  respond,
  secretOf,
  startGateway,
  startProvider,
  trailOf,
} from "./harness/index.mjs";

async function setUp(t, reply, keyCount = 4, settings = {}) {
  const provider = await startProvider(t, reply);
  const gateway = await startGateway(t, { ...pool(1, provider, keyCount), ...settings });
  return { provider, gateway };
}

test("a refused call moves to another key, and the first rests", async (t) => {
  const { provider, gateway } = await setUp(t, inTurn(refuse(1305), answer()));
  const reply = await gateway.chat();
  assert.equal((await reply.json()).choices[0].message.content, "Hello there");
  const [first, second] = trailOf(reply);
  assert.deepEqual([first.kind, second.kind], ["overload", "ok"]);
  assert.equal(reply.headers.get("x-keylane-key"), String(second.index));
  assert.equal(reply.headers.get("x-keylane-model"), "model-1");
  assert.match(reply.headers.get("x-keylane-request-id"), /^req_[0-9a-f]{16}$/);
  assert.equal(exitOf(reply), null);
  assert.deepEqual(
    provider.calls.map(({ key }) => key),
    [secretOf(1, first.index), secretOf(1, second.index)],
  );
  const rested = (await gateway.keys())[first.index];
  assert.deepEqual([rested.state, rested.strikes], ["resting", 1]);
  await gateway.printed(/key rests .*cause="zai code 1305" seconds=15/);
});

test("three refusals move the request to the other pool, with that pool's key and model", async (t) => {
  const [first, second] = [await startProvider(t, refuse(1305)), await startProvider(t)];
  const gateway = await startGateway(t, { ...pool(1, first, 8), ...pool(2, second, 2) });
  const reply = await gateway.chat();
  assert.deepEqual(kindsOf(reply), ["overload", "overload", "overload", "ok"]);
  assert.equal(new Set(first.calls.map(({ key }) => key)).size, 3);
  assert.equal(second.calls[0].key, secretOf(2, trailOf(reply)[3].index - 10000));
  assert.equal(second.calls[0].body.model, "model-2");
});

test("a dead provider is an overload", async (t) => {
  const dead = { url: `http://127.0.0.1:${await freePort()}/v1` };
  const gateway = await startGateway(t, {
    ...pool(1, dead, 1),
    ...pool(2, await startProvider(t), 1),
  });
  assert.deepEqual(kindsOf(await gateway.chat()), ["overload", "ok"]);
});

for (const [exit, reply, status, label] of [
  ["provider_overloaded", refuse(1305), 503, "provider overloaded (zai code 1305)"],
  ["provider_overloaded", respond(503), 503, "provider overloaded (http 503)"],
  ["provider_quota_exhausted", refuse(1113), 402, "(zai code 1113)"],
  ["keys_invalid", respond(401), 502, "(http 401)"],
  ["model_unavailable", respond(404), 502, "(http 404)"],
  ["model_unavailable", respond(307, "", { location: "/elsewhere" }), 502, "(http 307)"],
])
  test(`every key refusing ends as ${exit}: ${label}`, async (t) => {
    const { provider, gateway } = await setUp(t, reply, 2);
    const ending = await gateway.chat();
    const { error } = await ending.json();
    assert.deepEqual([ending.status, exitOf(ending), error.code], [status, exit, exit]);
    assert.ok(error.message.includes(exit) && error.message.includes(label), error.message);
    assert.equal(provider.calls.length, 2);
    const wait = Number(ending.headers.get("retry-after"));
    if (exit === "provider_overloaded") assert.ok(wait >= 1 && wait <= 59);
    else assert.equal(ending.headers.get("x-should-retry"), "false");
    await gateway.printed(new RegExp(`request failed .*exit=${exit}`));
  });

test("each dialect gets an overload in its own envelope", async (t) => {
  const { gateway } = await setUp(t, respond(500), 1, { KEYLANE_WAIT_SECONDS: "0.1" });
  const messages = await gateway.ask("messages");
  const body = await messages.json();
  assert.deepEqual(
    [messages.status, body.type, body.error.type],
    [529, "error", "overloaded_error"],
  );
  assert.equal((await gateway.ask("responses")).status, 503);
});

test("attempts stop at MAX_ATTEMPTS", async (t) => {
  const { provider, gateway } = await setUp(t, refuse(1302), 8, { KEYLANE_MAX_ATTEMPTS: "3" });
  assert.equal(exitOf(await gateway.chat()), "provider_overloaded");
  assert.equal(provider.calls.length, 3);
});

test("the caller's own fault comes back in the provider's words, without the key", async (t) => {
  const { provider, gateway } = await setUp(t, (call) =>
    respond(422, `{"error":{"message":"bad field for ${call.key}"}}`, { "x-request-id": call.key })(
      call,
    ),
  );
  const reply = await gateway.chat();
  assert.deepEqual([reply.status, exitOf(reply)], [422, "request_rejected"]);
  assert.equal(await reply.text(), '{"error":{"message":"bad field for [key]"}}');
  assert.doesNotMatch(JSON.stringify([...reply.headers]), /sk-planted/);
  assert.equal(provider.calls.length, 1);
  assert.ok((await gateway.keys()).every(({ state }) => state === "ready"));
});

test("a 403 that follows one request across three keys closes none of them", async (t) => {
  const { provider, gateway } = await setUp(t, respond(403, { error: { message: "no" } }), 5);
  const reply = await gateway.chat();
  assert.deepEqual([reply.status, exitOf(reply)], [403, "request_rejected"]);
  assert.equal(provider.calls.length, 3);
  assert.ok((await gateway.keys()).every(({ state }) => state === "ready"));
});

test("a prompt that is too long moves to a larger context, or ends there", async (t) => {
  const small = await startProvider(t, refuse(1261, 400));
  const large = await startProvider(t);
  const gateway = await startGateway(t, {
    ...pool(1, small, 2, { CONTEXT: 8000 }),
    ...pool(2, large, 1, { CONTEXT: 200000 }),
  });
  assert.deepEqual(kindsOf(await gateway.chat()), ["context", "ok"]);
  const named = await gateway.chat({ model: "model-1" });
  assert.deepEqual([named.status, exitOf(named)], [400, "context_too_long"]);
  assert.equal((await named.json()).error.code, "1261");
});

test("a silent provider is given up, and its call closed", async (t) => {
  const { provider, gateway } = await setUp(t, inTurn(hang, answer()), 3, {
    KEYLANE_STALL_SECONDS: "1",
  });
  assert.deepEqual(kindsOf(await gateway.chat()), ["overload", "ok"]);
  await provider.calls[0].closed;
});

test("a call that may have been billed is replayed three times at most", async (t) => {
  const cut = async (call) => {
    await beginStream(call, events("chat", { text: "half" }).slice(0, 2));
    call.response.end();
  };
  const { provider, gateway } = await setUp(t, cut, 8, { KEYLANE_STREAM: "whole" });
  assert.equal(exitOf(await gateway.chat({ stream: true })), "provider_overloaded");
  assert.equal(provider.calls.length, 4);
});

test("a body of 32 MiB fails over whole", async (t) => {
  const { provider, gateway } = await setUp(t, inTurn(refuse(1305), answer()));
  const frame = (model, size) => `{"model":"${model}","input":"${"x".repeat(size)}"}`;
  const size = 32 * 2 ** 20 - frame("auto", 0).length;
  const reply = await gateway.post("/v1/chat/completions", frame("auto", size));
  assert.deepEqual(kindsOf(reply), ["overload", "ok"]);
  assert.ok(provider.calls.every(({ text }) => text === frame("model-1", size)));
});

test("a server that lacks count_tokens keeps its model", async (t) => {
  const { gateway } = await setUp(t, (call) =>
    (call.path.endsWith("count_tokens") ? respond(404) : answer())(call),
  );
  assert.ok(!(await gateway.post("/v1/messages/count_tokens", { model: "auto" })).ok);
  assert.deepEqual(kindsOf(await gateway.ask("messages")), ["ok"]);
});

test("a 404 for one API's URL leaves the model open to the others", async (t) => {
  const { provider, gateway } = await setUp(t, answer());
  const refuseOnly = (dialect, message) => (call) =>
    (call.dialect === dialect ? respond(404, { error: { message } }) : answer())(call);

  provider.reply = refuseOnly("messages", "Not Found");
  const lost = await gateway.ask("messages");
  assert.deepEqual([lost.status, exitOf(lost)], [502, "model_unavailable"]);
  assert.match((await lost.json()).error.message, /Check its pool's MESSAGES_URL/);
  assert.deepEqual(kindsOf(await gateway.chat()), ["ok"]);

  provider.reply = refuseOnly("chat", "This model is only supported in v1/responses.");
  assert.equal(exitOf(await gateway.chat()), "model_unavailable");
  assert.deepEqual(kindsOf(await gateway.ask("responses")), ["ok"]);

  provider.reply = refuseOnly("messages", "model: model-1");
  assert.equal(exitOf(await gateway.ask("messages")), "model_unavailable");
  assert.deepEqual(kindsOf(await gateway.ask("messages")), []);
});

test("with failover off, a refusal comes as it came and nobody rests", async (t) => {
  const { provider, gateway } = await setUp(t, refuse(1305, 429, { "retry-after": "7" }), 3, {
    KEYLANE_FAILOVER: "off",
  });
  const reply = await gateway.chat();
  assert.deepEqual([reply.status, reply.headers.get("retry-after")], [429, "7"]);
  assert.equal(exitOf(reply), "provider_overloaded");
  assert.equal((await reply.json()).error.code, "1305");
  assert.equal(provider.calls.length, 1);
  assert.ok((await gateway.keys()).every(({ state }) => state === "ready"));

  for (const before of [1, 2]) {
    const sent = (key) => [
      ...events("chat", { text: "half" }).slice(0, before),
      'data: {"error":{"code":"1234",',
      `"message":"${key}"}}\n\n`,
      "data: [DONE]\n\n",
    ];
    provider.reply = (call) => beginStream(call, sent(call.key)).then(() => call.response.end());
    assert.equal(await (await gateway.chat({ stream: true })).text(), sent("[key]").join(""));
  }
});
