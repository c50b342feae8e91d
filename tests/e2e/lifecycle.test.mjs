// Starting, reloading and stopping lose no call; and the log.
import assert from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  answer,
  beginStream,
  events,
  exitOf,
  hang,
  pool,
  rawExchange,
  refuse,
  runKeylane,
  scratchFolder,
  secretOf,
  startGateway,
  startProvider,
} from "./harness/index.mjs";

const EVENTS = events("chat", { text: "Hello there" });

/** Saves as an editor does: to another name, then over the old file. */
function save(path, text) {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}

async function fromEnvFile(t, settings) {
  const path = join(scratchFolder(), ".env");
  const write = (values) =>
    save(
      path,
      Object.entries(values)
        .map(([name, value]) => `${name}=${value}\n`)
        .join(""),
    );
  write({ KEYLANE_LISTEN: "127.0.0.1:0", ...settings });
  const gateway = await startGateway(t, { KEYLANE_LISTEN: "" }, ["--env-file", path]);
  const outcomes = () => gateway.stderr.match(/settings reloaded|reload refused/g) ?? [];
  gateway.reload = async (values) => {
    const count = outcomes().length;
    write({ KEYLANE_LISTEN: "127.0.0.1:0", ...values });
    gateway.child.kill("SIGHUP");
    await gateway.printed(
      new RegExp(`(?:(?:settings reloaded|reload refused)[^]*?){${count + 1}}`),
    );
    return outcomes().at(-1);
  };
  return gateway;
}

test("serve says why it does not start", async (t) => {
  const settings = pool(1, await startProvider(t), 1);
  const first = await startGateway(t, settings);
  for (const [more, why] of [
    [{ KEYLANE_LISTEN: `127.0.0.1:${first.port}`, KEYLANE_STATE: "off" }, /in use/],
    [{ KEYLANE_API_KEY: "" }, /KEYLANE_API_KEY/],
  ]) {
    const { code, stderr } = await runKeylane(["serve"], { ...settings, ...more });
    assert.equal(code, 1);
    assert.match(stderr, why);
  }
});

test("a call in flight finishes on its old key, and a waiter takes the new one", async (t) => {
  const provider = await startProvider(t, hang);
  const settings = pool(1, provider, 1, { LANES_PER_KEY: 1 });
  const gateway = await fromEnvFile(t, settings);
  const running = gateway.chat();
  await provider.call(0);
  const waiter = gateway.chat();
  await gateway.waiting(1);
  provider.reply = answer();
  await gateway.reload({ ...settings, KEYLANE_API_KEY: secretOf(1, 7) });
  assert.equal((await waiter).status, 200);
  assert.equal(provider.calls[1].key, secretOf(1, 7));
  answer()(provider.calls[0]);
  assert.equal((await running).status, 200);
});

test("a key keeps its state through a reload, wherever it moves", async (t) => {
  const provider = await startProvider(t, refuse(1113));
  const settings = pool(1, provider, 1);
  const gateway = await fromEnvFile(t, settings);
  await gateway.chat();
  const moved = { KEYLANE_API_KEY: secretOf(1, 1), KEYLANE_API_KEY_2: secretOf(1, 0) };
  await gateway.reload({ ...settings, ...moved });
  assert.deepEqual(
    (await gateway.keys()).map(({ state }) => state),
    ["ready", "quota"],
  );
});

test("broken settings are refused, and the old ones stay", async (t) => {
  const provider = await startProvider(t);
  const settings = { ...pool(1, provider, 1), ...pool(2, provider, 1) };
  const gateway = await fromEnvFile(t, settings);
  for (const slip of [
    { KEYLANE_API_KEY: "" },
    { KEYLANE_POOL_2_MODEL: "" },
    { KEYLANE_LISTEN: "127.0.0.2:0" },
  ]) {
    assert.equal(await gateway.reload({ ...settings, ...slip }), "reload refused");
    await gateway.printed(new RegExp(`reload refused.*${Object.keys(slip)[0]}`));
    assert.equal((await gateway.keys()).length, 2);
  }
  assert.equal((await gateway.chat()).status, 200);
});

test("a change to a key file is picked up with no signal", async (t) => {
  const path = join(scratchFolder(), "keys");
  save(path, `${secretOf(1, 0)}\n`);
  const gateway = await startGateway(t, pool(1, await startProvider(t), 0, { API_KEY_FILE: path }));
  save(path, `${secretOf(1, 0)}\r\n${secretOf(1, 1)}\r\n`);
  await gateway.printed(/settings reloaded pools=1 keys=2/);
  assert.equal((await gateway.keys()).length, 2);
});

test("reloads under load lose no call", async (t) => {
  const provider = await startProvider(t);
  const gateway = await fromEnvFile(t, pool(1, provider, 2));
  let reloading = true;
  const agent = async () => {
    while (reloading)
      assert.equal(await (await gateway.chat({ stream: true })).text(), EVENTS.join(""));
  };
  const reload = async () => {
    for (let round = 0; round < 20; round++) {
      await provider.call(provider.calls.length + 5);
      await gateway.reload(pool(1, provider, 1 + (round % 3), { API_KEY: secretOf(9, round) }));
    }
    reloading = false;
  };
  await Promise.all([reload(), ...Array.from({ length: 16 }, agent)]);
});

test("SIGTERM turns readiness off, finishes calls and sends waiters away", async (t) => {
  const provider = await startProvider(t, (call) => beginStream(call, EVENTS.slice(0, 2)));
  const gateway = await startGateway(t, {
    ...pool(1, provider, 1, { LANES_PER_KEY: 1 }),
    KEYLANE_DRAIN_SECONDS: "60",
  });
  assert.equal((await gateway.get("/readyz")).status, 200);
  const running = await gateway.chat({ stream: true });
  const waiter = gateway.chat();
  await gateway.waiting(1);
  gateway.child.kill("SIGTERM");
  assert.deepEqual([(await waiter).status, exitOf(await waiter)], [503, "shutting_down"]);
  assert.equal((await gateway.get("/readyz")).status, 503);
  provider.calls[0].response.end(EVENTS.slice(2).join(""));
  assert.equal(await running.text(), EVENTS.join(""));
  assert.equal((await gateway.ended).code, 0);
});

test("a call that outlasts the drain is told so", async (t) => {
  const provider = await startProvider(t, (call) => beginStream(call, EVENTS.slice(0, 2)));
  const gateway = await startGateway(t, pool(1, provider, 1));
  const running = await gateway.chat({ stream: true });
  gateway.child.kill("SIGTERM");
  assert.match(await running.text(), /event: error\n.*shutting_down/);
});

test("the JSON log has one object a line, whatever a caller sends", async (t) => {
  const gateway = await startGateway(t, {
    ...pool(1, await startProvider(t), 1, { MODELS: "*" }),
    KEYLANE_LOG_FORMAT: "json",
    KEYLANE_LOG_REQUESTS: "all",
  });
  const model = 'a "b" \\ \u2028 é';
  const reply = await gateway.chat({ model });
  await gateway.printed(/request finished[^\n]*\n/);
  const line = gateway.stderr.trim().split("\n").map(JSON.parse).at(-1);
  assert.deepEqual([line.id, line.model], [reply.headers.get("x-keylane-request-id"), model]);
});

test("a log that nobody reads stalls no call", async (t) => {
  const gateway = await startGateway(t, pool(1, await startProvider(t), 1));
  gateway.child.stderr.pause();
  const request = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 1\r\n";
  const many = `${request}\r\n[`.repeat(20000) + `${request}connection: close\r\n\r\n[`;
  assert.equal((await rawExchange(gateway.port, many)).match(/HTTP\/1.1 400/g).length, 20001);
  assert.equal((await gateway.chat()).status, 200);
  gateway.child.stderr.resume();
  await gateway.printed(/dropped_lines=\d+/);
});
