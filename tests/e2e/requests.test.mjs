// What reaches the provider, what is refused before it does, and who may call.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  exitOf,
  kindsOf,
  pool,
  rawExchange,
  refuse,
  respond,
  secretOf,
  startGateway,
  startProvider,
} from "./harness/index.mjs";

test("the body goes on byte for byte but for its model, without the caller's credentials", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, pool(1, provider, 1));
  const body = (model) =>
    `{ "n":1.50e0,"tools":[{"model":"auto"}] ,\n"mod\\u0065l" : ${model},"x":"\\u00e9é"}`;
  const headers = { authorization: "Bearer mine", "x-api-key": "mine", cookie: "mine" };
  await gateway.post("/v1/chat/completions", body('"auto"'), { headers });
  assert.equal(provider.calls[0].text, body('"model-1"'));
  assert.equal(provider.calls[0].key, secretOf(1, 0));
  assert.doesNotMatch(JSON.stringify(provider.calls[0].headers), /mine/);

  await gateway.post("/v1/chat/completions", "{}");
  assert.deepEqual(provider.calls[1].body, { model: "model-1" });
});

test("completions and embeddings reach their own paths", async (t) => {
  const vectors = { object: "list", data: [{ embedding: [0.5], index: 0 }] };
  const provider = await startProvider(t, respond(200, vectors));
  const gateway = await startGateway(t, pool(1, provider, 1, { MODELS: "embed-*" }));
  const embedded = await gateway.post("/v1/embeddings", { model: "embed-3", input: "a" });
  assert.deepEqual(await embedded.json(), vectors);
  assert.equal((await gateway.post("/v1/embeddings", { model: "auto", input: "a" })).status, 400);

  provider.reply = respond(200, { choices: [{ text: "b", finish_reason: "stop" }] });
  assert.equal((await gateway.post("/v1/completions", { model: "auto", prompt: "a" })).status, 200);
  assert.deepEqual(
    provider.calls.map(({ path, body }) => [path, body.model]),
    [
      ["/v1/embeddings", "embed-3"],
      ["/v1/completions", "model-1"],
    ],
  );
});

test("a named model is answered only by that model, and an unknown one lists the known", async (t) => {
  const [first, second] = [await startProvider(t, refuse(1305)), await startProvider(t)];
  const gateway = await startGateway(t, {
    ...pool(1, first, 1),
    ...pool(2, second, 1, { ALIASES: "glm-*,smart" }),
  });
  assert.equal(exitOf(await gateway.chat({ model: "model-1" })), "provider_overloaded");
  assert.equal(second.calls.length, 0);
  assert.equal((await gateway.chat({ model: "glm-9" })).headers.get("x-keylane-model"), "model-2");

  const unknown = await gateway.chat({ model: 'no"such' });
  assert.equal(unknown.status, 404);
  assert.match(
    (await unknown.json()).error.message,
    /no"such.*auto, model-1, model-2, glm-\*, smart/,
  );
  const listed = (await gateway.json("/v1/models")).data.map(({ id }) => id);
  assert.deepEqual(listed, ["auto", "model-1", "model-2", "smart"]);
});

test("what the settings lack is named", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, {
    KEYLANE_BASE_URL: provider.url,
    KEYLANE_API_KEY: secretOf(1, 0),
  });
  const auto = await gateway.chat();
  assert.equal(auto.status, 400);
  assert.match((await auto.json()).error.message, /KEYLANE_MODEL/);
  const messages = await gateway.ask("messages", { model: "any" });
  assert.equal(messages.status, 404);
  assert.match((await messages.json()).error.message, /KEYLANE_MESSAGES_URL/);
  assert.deepEqual(kindsOf(await gateway.chat({ model: "any" })), ["ok"]);
  assert.equal(provider.calls[0].body.model, "any");
});

test("a bad request says why, and costs no provider call", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, pool(1, provider, 1));
  for (const [body, headers, why] of [
    ["", {}, /empty|JSON/],
    ["[]", {}, /JSON object/],
    ['{"model":"auto"', {}, /JSON/],
    ['{"model":"auto","model":"other"}', {}, /model/],
    ["{}", { "x-keylane-priority": "urgent" }, /x-keylane-priority/],
    ["{}", { "x-keylane-stream": "half" }, /x-keylane-stream/],
    ["{}", { "content-encoding": "gzip" }, /compressed/],
  ]) {
    const reply = await gateway.post("/v1/chat/completions", body, { headers });
    assert.deepEqual([reply.status, exitOf(reply)], [400, "request_rejected"], body);
    assert.match((await reply.json()).error.message, why);
  }
  assert.equal((await gateway.get("/v1/chat/completions")).status, 405);
  assert.equal((await gateway.post("/v1/nothing")).status, 404);
  assert.equal(provider.calls.length, 0);
});

test("without a token, no web page can spend the keys", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, pool(1, provider, 1));
  for (const origin of ["https://example.com", "http://localhost:1", "null"])
    assert.equal((await gateway.chat({}, { headers: { origin } })).status, 403);
  const rebound = "GET /admin/keys HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\n\r\n";
  assert.match(await rawExchange(gateway.port, rebound), /^HTTP\/1.1 403/);
  assert.equal(provider.calls.length, 0);
  assert.equal((await gateway.chat({}, { headers: { origin: gateway.url } })).status, 200);
});

test("each token opens its own routes", async (t) => {
  const gateway = await startGateway(t, {
    ...pool(1, await startProvider(t), 1),
    KEYLANE_TOKEN: "callers-token-0123456789",
    KEYLANE_ADMIN_TOKEN: "operators-token-0123456789",
  });
  const statuses = async (headers) => {
    const init = { headers: { authorization: "", ...headers } };
    const replies = ["/healthz", "/v1/models", "/admin/keys"].map((path) =>
      gateway.get(path, init),
    );
    return (await Promise.all([...replies, gateway.chat({}, init)])).map(({ status }) => status);
  };
  assert.deepEqual(await statuses({}), [200, 401, 401, 401]);
  assert.deepEqual(await statuses({ authorization: "Bearer wrong" }), [200, 401, 401, 401]);
  assert.deepEqual(
    await statuses({ "x-api-key": "callers-token-0123456789" }),
    [200, 200, 401, 200],
  );
  const operator = { authorization: "Bearer operators-token-0123456789" };
  assert.deepEqual(await statuses(operator), [200, 401, 200, 401]);
});

test("a request bound to an account goes to the key that issued it", async (t) => {
  const provider = await startProvider(t, (call, n) =>
    answer({ text: "a", id: `resp_${n}` })(call),
  );
  const gateway = await startGateway(t, pool(1, provider, 6));
  for (let n = 0; n < 4; n++)
    await (await gateway.ask("responses", { input: `topic ${n}`, stream: n % 2 === 1 })).text();
  for (const n of [3, 0, 2, 1]) {
    await gateway.ask("responses", { input: "and then?", previous_response_id: `resp_${n}` });
    assert.equal(provider.calls.at(-1).key, provider.calls[n].key);
  }
  provider.reply = refuse(1113);
  const before = provider.calls.length;
  const spent = await gateway.ask("responses", { previous_response_id: "resp_0" });
  assert.equal(exitOf(spent), "provider_quota_exhausted");
  assert.equal(provider.calls.length, before + 1);
});

test("encrypted reasoning stays on its key until that key closes", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, pool(1, provider, 3));
  await gateway.ask("responses", { prompt_cache_key: "task" });
  const home = provider.calls[0].key;
  const input = [{ type: "reasoning", encrypted_content: "opaque", summary: [] }];
  provider.reply = (call) => (call.key === home ? refuse(1113) : answer())(call);
  const reply = await gateway.ask("responses", { prompt_cache_key: "task", input });
  assert.deepEqual(kindsOf(reply), ["quota", "ok"]);
});

test("a conversation returns to its key", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, pool(1, provider, 8));
  const system = { role: "system", content: "You are an agent." };
  const talks = ["a", "b", "c"].map((content) => [system, { role: "user", content }]);
  for (let step = 0; step < 3; step++)
    for (const messages of talks) {
      await gateway.chat({ messages });
      messages.push({ role: "assistant", content: "ok" }, { role: "user", content: "go on" });
    }
  const keys = provider.calls.map(({ key }) => key);
  assert.equal(new Set(keys).size, 3);
  assert.deepEqual(keys.slice(3), keys.slice(0, 6));
});
