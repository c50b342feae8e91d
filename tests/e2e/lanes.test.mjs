// Lanes and the queue: a lane is held to the last byte, and freed once on every ending.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  beginStream,
  events,
  eventually,
  exitOf,
  hang,
  pool,
  startGateway,
  startProvider,
} from "./harness/index.mjs";

async function oneLane(t, settings = {}) {
  const provider = await startProvider(t, hang);
  const gateway = await startGateway(t, {
    ...pool(1, provider, 1, { LANES_PER_KEY: 1 }),
    ...settings,
  });
  return { provider, gateway };
}

const EVENTS = events("chat", { text: "Hello there" });

test("a stream keeps its lane to the end, and waiters follow by priority", async (t) => {
  const { provider, gateway } = await oneLane(t);
  const first = gateway.chat({ stream: true });
  const call = await provider.call(0);
  await beginStream(call, EVENTS.slice(0, 2));
  await first;
  const waiters = [];
  for (const user of ["low", "normal", "high"]) {
    waiters.push(gateway.chat({ user }, { headers: { "x-keylane-priority": user } }));
    await gateway.waiting(waiters.length);
  }
  assert.equal(provider.calls.length, 1);
  provider.reply = answer();
  call.response.end(EVENTS.slice(2).join(""));
  await Promise.all(waiters);
  assert.deepEqual(
    provider.calls.slice(1).map(({ body }) => body.user),
    ["high", "normal", "low"],
  );
});

test("no lane in time is lanes_busy, which repeats the settings' problems", async (t) => {
  const { provider, gateway } = await oneLane(t, {
    KEYLANE_WAIT_SECONDS: "0.1",
    KEYLANE_POOL_2_MODEL: "forgotten",
  });
  gateway.chat().catch(() => {});
  await provider.call(0);
  const busy = await gateway.chat();
  assert.deepEqual([busy.status, exitOf(busy)], [429, "lanes_busy"]);
  assert.ok(Number(busy.headers.get("retry-after")) >= 1);
  assert.match((await busy.json()).error.message, /KEYLANE_POOL_2_BASE_URL/);
  assert.equal((await gateway.ask("responses")).status, 503);
});

test("a full queue refuses at once, and a waiter that leaves makes room", async (t) => {
  const { provider, gateway } = await oneLane(t, { KEYLANE_MAX_QUEUE: "1" });
  const first = gateway.chat();
  await provider.call(0);
  const leaving = new AbortController();
  gateway.chat({}, { signal: leaving.signal }).catch(() => {});
  await gateway.waiting(1);
  assert.equal(exitOf(await gateway.chat()), "lanes_busy");
  leaving.abort();
  await gateway.waiting(0);
  answer()(provider.calls[0]);
  assert.equal((await first).status, 200);
  assert.equal(provider.calls.length, 1);
});

for (const sent of [0, 1, 2])
  test(`a caller that leaves after ${sent} events cancels the call, with no strike`, async (t) => {
    const { provider, gateway } = await oneLane(t);
    const leaving = new AbortController();
    const reply = gateway.chat({ stream: true }, { signal: leaving.signal }).catch(() => {});
    const call = await provider.call(0);
    if (sent) await beginStream(call, EVENTS.slice(0, sent));
    if (sent === 2) await reply;
    leaving.abort();
    await call.closed;
    await gateway.printed(/exit=client_gone/);
    const [key] = await gateway.keys();
    assert.deepEqual([key.state, key.strikes, key.in_flight], ["ready", 0, 0]);
  });

test("a caller that hangs up on the last event has finished", async (t) => {
  const { provider, gateway } = await oneLane(t, { KEYLANE_LOG_REQUESTS: "all" });
  provider.reply = (call) => beginStream(call, EVENTS);
  let text = "";
  for await (const bytes of (await gateway.chat({ stream: true })).body)
    if ((text += Buffer.from(bytes)).includes("[DONE]")) break;
  await gateway.printed(/request finished .*trail="0=ok"/);
});

test("a slow caller slows the provider, and loses nothing", async (t) => {
  const { provider, gateway } = await oneLane(t);
  const [, big] = events("chat", { text: "x".repeat(2 ** 17) });
  const count = 2048; // 128 MiB, more than the sockets between can hold
  let written = 0;
  provider.reply = async (call) => {
    for (; written < count; written++) await beginStream(call, [big]);
    call.response.end(EVENTS.slice(-2).join(""));
  };
  const reply = await gateway.chat({ stream: true });
  let seen = -1;
  await eventually(async () => {
    const before = seen;
    seen = written;
    await gateway.get("/healthz");
    return before === written;
  });
  assert.ok(written < count);
  let size = 0;
  for await (const bytes of reply.body) size += bytes.length;
  assert.equal(size, count * big.length + EVENTS.slice(-2).join("").length);
});
