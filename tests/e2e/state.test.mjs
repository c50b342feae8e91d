// What survives a restart, a kill and a reload, and what the file gives away.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import {
  answer,
  eventually,
  freePort,
  hang,
  pool,
  refuse,
  runKeylane,
  scratchFolder,
  secretOf,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import {
  askLease,
  end,
  grant,
  ledgerRows,
  newStateFile,
  query,
  show,
  work,
} from "./harness/leases.mjs";

async function setUp(t, keyCount, reply = answer(), more = {}) {
  const provider = await startProvider(t, reply);
  const file = newStateFile();
  const settings = { ...pool(1, provider, keyCount), KEYLANE_STATE: file, ...more };
  return { provider, file, settings, gateway: await startGateway(t, settings) };
}

async function killAndRestart(t, gateway, settings) {
  await gateway.stop("SIGKILL");
  return startGateway(t, settings);
}

/** Waits until the gateway has put something on disk of its own accord. */
const stored = (file, sql) => eventually(() => query(file, sql) !== "0");
const statesOf = async (gateway) => (await gateway.keys()).map((key) => key.state);

test("a lease survives a kill: its claim, its token and later its ending", async (t) => {
  let { gateway, settings } = await setUp(t, 2);
  const lease = await grant(gateway, "task");
  gateway = await killAndRestart(t, gateway, settings);

  const shown = await show(gateway, lease);
  assert.deepEqual([shown.claim, shown.key_index, shown.api_key], ["task", lease.key_index, null]);
  assert.ok(Math.abs(Date.parse(shown.expires_at) - Date.parse(lease.expires_at)) < 5000);
  assert.equal((await askLease(gateway, "task")).status, 409);
  const forged = lease.api_key.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
  assert.equal((await work(gateway, { api_key: forged })).status, 401);
  assert.equal((await work(gateway, lease)).status, 200);
  assert.equal((await show(gateway, lease)).api_key, lease.api_key);

  const ending = await end(gateway, lease, false);
  gateway = await killAndRestart(t, gateway, settings);
  assert.deepEqual(await end(gateway, lease, true), ending);
  assert.equal((await show(gateway, lease)).exit, "worker_failed");
  assert.equal((await gateway.post(`/v1/leases/${lease.id}/renew`)).status, 410);
  assert.equal((await work(gateway, lease)).status, 401);
  await grant(gateway, "task");
});

test("time runs on while the gateway is down, but not for a worker that was in a call", async (t) => {
  let { gateway, settings, provider, file } = await setUp(t, 4, hang, {
    KEYLANE_MAX_ATTEMPTS: "1",
  });
  const [idle, refused, busy] = await Promise.all(
    ["idle", "refused", "busy"].map((claim) => grant(gateway, claim, { ttl_seconds: 600 })),
  );
  const cut = assert.rejects(work(gateway, busy));
  await provider.call(0);
  provider.reply = refuse(1305);
  await work(gateway, refused);
  await stored(file, "SELECT sum(in_call) AND sum(last_exit != 'finished') FROM leases");
  await gateway.stop("SIGKILL");
  await cut;
  query(file, "UPDATE leases SET expires_at = expires_at - 3600000");

  gateway = await startGateway(t, settings);
  await eventually(async () => (await ledgerRows(gateway, { claim: "idle" }))[0].exit);
  assert.equal((await end(gateway, idle, true)).exit, "lease_expired");
  assert.equal((await end(gateway, refused, false)).label, "provider overloaded (zai code 1305)");
  assert.equal((await show(gateway, busy)).state, "live");
  assert.deepEqual(await end(gateway, busy, false), {
    exit: "shutting_down",
    label: "shutting down (gateway restarted)",
    charged: false,
  });
  await grant(gateway, "idle");
});

test("rests, strikes and disabled keys survive a kill, and follow their keys", async (t) => {
  const refusals = {
    [secretOf(1, 0)]: refuse(1113),
    [secretOf(1, 1)]: refuse(1302, 429, { "retry-after": "200" }),
  };
  const reply = (call) => (refusals[call.key] ?? answer())(call);
  let { gateway, settings, provider, file } = await setUp(t, 4, reply);
  assert.equal((await gateway.chat()).status, 200);
  await gateway.post("/admin/keys/3/disable");
  await stored(file, "SELECT count(*) FROM keys WHERE disabled");
  const lasting = ({ state, strikes, lanes, last_refusal }) => ({
    state,
    strikes,
    lanes,
    last_refusal,
  });
  const before = (await gateway.keys()).map(lasting);
  assert.deepEqual(
    before.map((key) => key.state),
    ["quota", "resting", "ready", "disabled"],
  );
  assert.equal(before[1].strikes, 1);

  const reversed = { ...settings };
  ["", "_2", "_3", "_4"].forEach(
    (suffix, at) => (reversed[`KEYLANE_API_KEY${suffix}`] = secretOf(1, 3 - at)),
  );
  gateway = await killAndRestart(t, gateway, reversed);
  const after = (await gateway.keys()).reverse();
  assert.deepEqual(after.map(lasting), before);
  assert.ok(
    after[0].rest_seconds > 1700 && after[1].rest_seconds > 100 && after[1].rest_seconds <= 200,
  );

  const corrected = { ...settings, KEYLANE_BASE_URL: `${provider.url}/corrected` };
  gateway = await killAndRestart(t, gateway, corrected);
  assert.deepEqual(await statesOf(gateway), ["ready", "ready", "ready", "ready"]);

  gateway = await killAndRestart(t, gateway, settings);
  assert.deepEqual(await statesOf(gateway), ["quota", "resting", "ready", "disabled"]);
  await gateway.post("/admin/keys/0/reset");
  await gateway.post("/admin/keys/3/enable");
  await gateway.stop();
  assert.deepEqual(await statesOf(await startGateway(t, settings)), [
    "ready",
    "resting",
    "ready",
    "ready",
  ]);
});

test("learned lanes survive a kill", async (t) => {
  const reply = (call, number) => number > 0 && refuse(1302)(call);
  let { gateway, settings, provider, file } = await setUp(t, 1, reply);
  const cut = assert.rejects(gateway.chat());
  await provider.call(0);
  const second = gateway.chat().catch(() => {});
  await stored(file, "SELECT count(*) FROM keys WHERE lanes = 1");
  gateway = await killAndRestart(t, gateway, settings);
  await Promise.all([cut, second]);
  assert.equal((await gateway.keys())[0].lanes, 1);
});

test("a key that leaves and returns through reloads keeps its state", async (t) => {
  const provider = await startProvider(t);
  const keyFile = join(scratchFolder(), "keys");
  const useKeys = (...positions) =>
    writeFileSync(keyFile, positions.map((at) => secretOf(1, at)).join("\n"));
  useKeys(0, 1);
  const gateway = await startGateway(t, { ...pool(1, provider, 0), KEYLANE_API_KEY_FILE: keyFile });
  const reload = async (positions, states) => {
    useKeys(...positions);
    gateway.child.kill("SIGHUP");
    await eventually(async () => String(await statesOf(gateway)) === String(states));
  };
  await gateway.post("/admin/keys/1/disable");
  const lease = await grant(gateway, "task");
  await reload([2], ["ready"]);
  assert.equal((await show(gateway, lease)).key_index, null);
  assert.equal((await work(gateway, lease)).status, 200);
  await reload([1, 2, 0], ["disabled", "ready", "ready"]);
  assert.equal((await show(gateway, lease)).key_index, 2);
  assert.equal((await gateway.keys())[2].leases, 1);
  // Ending it frees what the scheduler kept of a key that has left; a leak would fail the stop.
  await reload([2], ["ready"]);
  await end(gateway, lease, true);
});

test("a response still leads to the key that issued it after a kill", async (t) => {
  const reply = (call, number) => answer({ text: "Hi", id: `resp_${number}` })(call);
  let { gateway, settings, provider, file } = await setUp(t, 5, reply);
  for (let i = 0; i < 3; i++) await (await gateway.ask("responses", { input: `task ${i}` })).text();
  await stored(file, "SELECT coalesce(max(total), 0) >= 3 FROM bindings");
  gateway = await killAndRestart(t, gateway, settings);
  for (const number of [2, 1, 2]) {
    await (await gateway.ask("responses", { previous_response_id: `resp_${number}` })).text();
    assert.equal(provider.calls.at(-1).key, provider.calls[number].key);
  }
});

test("the files are the owner's alone, and hold no secret, token, prompt or reply", async (t) => {
  const echo = (call, number) => {
    if (number > 0) return answer({ text: "planted-reply" })(call);
    call.response
      .writeHead(500)
      .end(JSON.stringify({ error: { message: `planted-reply ${call.key}` } }));
  };
  const { gateway, file } = await setUp(t, 2, echo, { KEYLANE_TOKEN: "planted-token-of-callers" });
  const lease = await grant(gateway, "visible-claim");
  const messages = [{ role: "user", content: "planted-prompt" }];
  assert.equal((await work(gateway, lease, { messages })).status, 200);
  assert.equal((await ledgerRows(gateway)).length, 2);

  const folder = dirname(file);
  assert.equal(statSync(folder).mode & 0o777, 0o700);
  assert.deepEqual(readdirSync(folder), ["keylane.db", "keylane.db-shm", "keylane.db-wal"]);
  const paths = readdirSync(folder).map((name) => join(folder, name));
  for (const path of paths) assert.equal(statSync(path).mode & 0o777, 0o600, path);
  const bytes = Buffer.concat(paths.map((path) => readFileSync(path)));
  const secret = lease.api_key.slice(-16);
  assert.ok(bytes.includes("visible-claim"));
  for (const text of [
    "planted",
    secret,
    Buffer.from(secret, "hex"),
    Buffer.from(secret, "hex").reverse(),
  ])
    assert.ok(!bytes.includes(text), String(text));
  assert.equal(query(file, "PRAGMA journal_mode"), "wal");
});

test("by default the file is in the XDG state folder, named for the port", async (t) => {
  const port = await freePort();
  const XDG_STATE_HOME = scratchFolder();
  const settings = {
    ...pool(1, await startProvider(t), 1),
    KEYLANE_LISTEN: `127.0.0.1:${port}`,
    XDG_STATE_HOME,
  };
  await grant(await startGateway(t, settings), "task");
  assert.equal(
    query(join(XDG_STATE_HOME, "keylane", `${port}.db`), "SELECT claim FROM leases"),
    "task",
  );
});

test("a second gateway on the file, or a newer schema, is refused", async (t) => {
  const { gateway, settings, file } = await setUp(t, 1);
  const tryToStart = () => runKeylane(["serve"], { ...settings, KEYLANE_LISTEN: "127.0.0.1:0" });
  const second = await tryToStart();
  assert.equal(second.code, 1);
  assert.match(second.stderr, /keylane\.db: it is in use by another gateway.*KEYLANE_STATE/);
  await grant(gateway, "task");
  await gateway.stop();

  query(file, "PRAGMA user_version = 99");
  const before = readFileSync(file);
  const older = await tryToStart();
  assert.equal(older.code, 1);
  assert.match(older.stderr, /a newer keylane wrote it \(schema version 99/);
  assert.deepEqual(readFileSync(file), before);
});
