// HTTP itself, on both sides of the gateway: framing, limits and kept connections.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import test from "node:test";
import * as harness from "./harness/index.mjs";

const { answer, inTurn, kindsOf, pool, prompt, rawExchange, startGateway, startProvider } = harness;

const PATH = "/v1/chat/completions";
const OPENING = `POST ${PATH} HTTP/1.1\r\nhost: localhost\r\n`;
const BODY = JSON.stringify(prompt());
const LENGTH = `content-length: ${BODY.length}\r\n`;

async function start(t, reply, more) {
  const provider = await startProvider(t, reply);
  return { provider, gateway: await startGateway(t, { ...pool(1, provider, 2), ...more }) };
}

const errorOf = (reply) => JSON.parse(reply.split("\r\n\r\n")[1]).error;

test("a chunked body that waits for 100 Continue reaches the provider with a length", async (t) => {
  const { provider, gateway } = await start(t);
  const body = JSON.stringify(prompt("chat", {}, "é".repeat(300_000)));
  const headers = { expect: "100-continue" };
  const request = http.request(gateway.url + PATH, { method: "POST", headers, agent: false });
  await once(request, "continue");
  for (let at = 0; at < body.length; at += 7001) request.write(body.slice(at, at + 7001));
  const [reply] = await once(request.end(), "response");
  assert.match(await text(reply), /Hello there/);
  const [call] = provider.calls;
  assert.equal(call.text, body.replace("auto", "model-1"));
  assert.equal(call.headers["content-length"], String(Buffer.byteLength(call.text)));
  assert.equal(call.headers["transfer-encoding"] ?? call.headers.expect, undefined);
});

test("pipelined requests are answered in order", async (t) => {
  const { gateway } = await start(t, inTurn(answer({ text: "first" }), answer({ text: "second" })));
  const last = `${OPENING}${LENGTH}connection: close\r\n\r\n${BODY}`;
  const replies = await rawExchange(gateway.port, `${OPENING}${LENGTH}\r\n${BODY}${last}`);
  assert.match(replies, /^HTTP\/1.1 200 .*first.*HTTP\/1.1 200 .*second/s);
});

test("ambiguous framing gets a 400 that says why, and costs no provider call", async (t) => {
  const { provider, gateway } = await start(t);
  const cases = [
    [`${LENGTH}transfer-encoding: chunked\r\n\r\n0\r\n\r\n`, /Content-Length/],
    [`${LENGTH}${LENGTH}\r\n${BODY}`, /Duplicate Content-Length/],
    [`a: b\r\n c\r\n${LENGTH}\r\n${BODY}`, /folded/],
    [`a: b\rc: d\r\n${LENGTH}\r\n${BODY}`, /LF|CR/],
    ["transfer-encoding: chunked\r\n\r\nzz\r\n", /chunk size/],
  ];
  for (const [rest, reason] of cases) {
    const reply = await rawExchange(gateway.port, OPENING + rest);
    assert.match(reply, /^HTTP\/1.1 400 /);
    assert.match(errorOf(reply).message, reason);
  }
  assert.equal(provider.calls.length, 0);
});

test("a head or a body past its limit is refused before the rest is sent", async (t) => {
  const { gateway } = await start(t);
  const head = await rawExchange(gateway.port, `${OPENING}a: ${"b".repeat(70_000)}`);
  assert.match(head, /^HTTP\/1.1 431 /);
  assert.match(errorOf(head).message, /65536 bytes/);
  const body = await rawExchange(gateway.port, `${OPENING}content-length: 33554433\r\n\r\n`);
  assert.match(body, /^HTTP\/1.1 413 /);
  assert.match(errorOf(body).message, /33554432 bytes/);
});

test("fetch reads a refusal that comes while it is still sending", async (t) => {
  const { gateway } = await start(t, answer(), { KEYLANE_TOKEN: "the-right-token" });
  const headers = { authorization: "Bearer wrong" };
  for (let round = 0; round < 5; round++) {
    assert.equal((await gateway.post(PATH, " ".repeat(8 << 20), { headers })).status, 401);
    assert.equal((await gateway.post(PATH, " ".repeat(33 << 20))).status, 413);
  }
});

test("calls share a connection, and its closing is no fault of a key", async (t) => {
  const hangUp = ({ request }) => request.socket.destroy();
  const { provider, gateway } = await start(t, inTurn(answer(), answer(), hangUp, answer()));
  for (let round = 0; round < 3; round++) {
    const reply = await gateway.chat();
    await reply.text();
    assert.deepEqual(kindsOf(reply), ["ok"]);
  }
  assert.equal(new Set(provider.calls.map(({ request }) => request.socket)).size, 2);
  for (const key of await gateway.keys()) assert.deepEqual([key.state, key.strikes], ["ready", 0]);
});

test("a redirect is not followed", async (t) => {
  const elsewhere = await startProvider(t);
  const location = `${elsewhere.url}/chat/completions`;
  const { gateway } = await start(t, harness.respond(307, "", { location }));
  assert.equal((await gateway.chat()).status, 502);
  assert.equal(elsewhere.calls.length, 0);
});
