// Health, status, the keys and their actions, the overview and the metrics.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { json } from "node:stream/consumers";
import { join } from "node:path";
import { test } from "node:test";
import {
  answer,
  eventually,
  hang,
  pool,
  refuse,
  respond,
  scratchFolder,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import { largePools, startTroubledGateway } from "./harness/operator.mjs";

const pathOf = (relative) => new URL(relative, import.meta.url).pathname;
const ALERTS = pathOf("../../docs/alerts.yml");

function promtool(args, input) {
  const { status, stdout, stderr, error } = spawnSync("promtool", args, { input });
  assert.equal(status, 0, `${error ?? ""}${stdout}${stderr}`);
}

/** Each series with its value, once promtool has accepted the page. */
async function metricsOf(gateway) {
  const text = await (await gateway.get("/metrics")).text();
  promtool(["check", "metrics"], text);
  const samples = text.split("\n").filter((line) => line && !line.startsWith("#"));
  return Object.fromEntries(samples.map((line) => line.split(" ")).map(([k, v]) => [k, +v]));
}

async function startFromFile(t, settings) {
  const file = join(scratchFolder(), "env");
  const write = (values) =>
    writeFileSync(
      file,
      Object.entries(values)
        .map((pair) => pair.join("="))
        .join("\n"),
      { mode: 0o600 },
    );
  write(settings);
  const gateway = await startGateway(t, {}, ["--env-file", file]);
  const reload = (values) => {
    write(values);
    gateway.child.kill("SIGHUP");
  };
  return { gateway, reload };
}

test("/status needs no token, and gives nothing but counts", async (t) => {
  const settings = { KEYLANE_TOKEN: "a-token-for-callers", KEYLANE_MAX_WORKERS: "9" };
  const { gateway } = await startTroubledGateway(t, { ...settings, KEYLANE_TYPO: "1" });
  const status = await (await fetch(`${gateway.url}/status`)).json();
  assert.deepEqual(status.capacity, { credentials: 7, lanes_per_credential: 2, effective: 9 });
  assert.deepEqual(status.keys, { ready: 3, resting: 1, quota: 2, invalid: 1, disabled: 0 });
  assert.equal(status.problems, 1);
  JSON.stringify(status, (name, value) => (assert.notEqual(typeof value, "string", name), value));
});

test("ADMIN_TOKEN alone opens every route that names or changes something", async (t) => {
  const tokens = {
    KEYLANE_TOKEN: "a-token-for-callers",
    KEYLANE_ADMIN_TOKEN: "a-token-for-operators",
  };
  const { gateway } = await startTroubledGateway(t, tokens);
  const reads = [
    "/admin/keys",
    "/admin/keys/0",
    "/admin/overview",
    "/admin/dashboard/5m",
    "/metrics",
  ];
  const actions = ["reset", "disable", "enable"].map((action) => `/admin/keys/4/${action}`);
  for (const path of [...reads, ...actions]) {
    const method = reads.includes(path) ? "GET" : "POST";
    const send = (headers) => fetch(gateway.url + path, { method, headers });
    assert.equal((await send({})).status, 401, path);
    assert.equal(
      (await send({ authorization: `Bearer ${tokens.KEYLANE_TOKEN}` })).status,
      401,
      path,
    );
    const reply = await send({ authorization: `Bearer ${tokens.KEYLANE_ADMIN_TOKEN}` });
    assert.equal(reply.status, 200, path);
    assert.doesNotMatch(await reply.text(), /sk-planted|a-token-for/, path);
  }
});

test("each key shows its state, its rest and its last refusal", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  const keys = await gateway.keys();
  assert.deepEqual(
    keys.map(({ index, pool, position, state }) => `${index} ${pool} ${position} ${state}`),
    [
      "0 1 0 quota",
      "1 1 1 quota",
      "2 1 2 invalid",
      "3 1 3 resting",
      "4 1 4 ready",
      "10000 2 0 ready",
      "10001 2 1 ready",
    ],
  );
  assert.equal(keys[1].last_refusal, "zai code 1113");
  assert.equal(keys[1].variable, "KEYLANE_API_KEY_2");
  assert.ok(keys[1].rest_seconds > 240 && keys[1].rest_seconds <= 1800);
  assert.deepEqual([keys[3].strikes, keys[4].strikes], [1, 0]);
  assert.deepEqual([keys[4].rest_seconds, keys[4].last_refusal], [0, null]);
});

test("a reset key serves a waiting request at once", async (t) => {
  const provider = await startProvider(t, refuse(1302, 429, { "retry-after": "200" }));
  const gateway = await startGateway(t, { ...pool(1, provider, 1), KEYLANE_ROUNDS: "2" });
  const reply = gateway.chat();
  await eventually(async () => (await gateway.json("/status")).waiting === 1);
  provider.reply = answer();
  const key = await (await gateway.post("/admin/keys/0/reset")).json();
  assert.deepEqual([key.state, key.strikes], ["ready", 0]);
  assert.equal((await reply).status, 200);
});

test("readiness follows the last usable key, and health does not", async (t) => {
  const gateway = await startGateway(t, pool(1, await startProvider(t), 1));
  const statuses = () =>
    Promise.all(["/healthz", "/readyz"].map(async (path) => (await gateway.get(path)).status));
  assert.deepEqual(await statuses(), [200, 200]);
  assert.equal((await (await gateway.post("/admin/keys/0/disable")).json()).state, "disabled");
  assert.deepEqual(await statuses(), [200, 503]);
  assert.equal((await (await gateway.post("/admin/keys/0/enable")).json()).state, "ready");
  assert.deepEqual(await statuses(), [200, 200]);
});

test("an index that names no key changes nothing", async (t) => {
  const gateway = await startGateway(t, pool(1, await startProvider(t), 2));
  for (const index of ["2", "10000", "-1", "1x", "4294967296", "99999999999999999999999"]) {
    const reply = await gateway.post(`/admin/keys/${index}/disable`);
    assert.equal(reply.status, 404, index);
    assert.match((await reply.json()).error.message, /No key has this index/);
  }
  assert.equal((await gateway.get("/admin/keys/0/disable")).status, 405);
  assert.equal((await gateway.get("/admin/dashboard/2h")).status, 404);
  assert.equal((await gateway.json("/status")).keys.ready, 2);
});

test("the overview groups keys by why they are out, however many causes there are", async (t) => {
  const provider = await startProvider(t, (call, number) => respond(500 + number)(call));
  const settings = { ...pool(1, provider, 30), KEYLANE_MAX_ATTEMPTS: "1" };
  const gateway = await startGateway(t, settings);
  // One conversation's failures never close the model, so each call reaches another key.
  for (let i = 0; i < 30; i++) await (await gateway.chat()).text();
  const { pools, lost, since_start } = await gateway.json("/admin/overview");
  const indexes = pools[0].out.flatMap((group) => group.indexes).sort((a, b) => a - b);
  const out = (await gateway.keys()).filter((key) => key.state !== "ready");
  assert.deepEqual(
    indexes,
    out.map((key) => key.index),
  );
  assert.equal(pools[0].out.length, 13);
  assert.equal(pools[0].out.at(-1).cause, null);
  assert.equal(since_start.lost, 30);
  assert.equal(lost.length, 20);
  assert.equal(lost[0].label, "provider overloaded (http 529)");
});

test("metrics count requests, attempts, tokens and keys", async (t) => {
  const { gateway, provider, finished } = await startTroubledGateway(t);
  provider.reply = respond(400, { error: { message: "no" } });
  await (await gateway.chat()).text();
  provider.reply = hang;
  const caller = new AbortController();
  const pending = provider.call(provider.calls.length);
  gateway.chat({ model: "model-2" }, { signal: caller.signal }).catch(() => {});
  const { closed } = await pending;
  assert.equal((await metricsOf(gateway))['keylane_calls_in_flight{pool="2"}'], 1);
  caller.abort();
  await closed;

  const metrics = await metricsOf(gateway);
  const total = (name) => metrics[`${name}{pool="1"}`] + metrics[`${name}{pool="2"}`];
  assert.equal(metrics['keylane_requests_total{exit="finished"}'], finished);
  assert.equal(metrics['keylane_requests_total{exit="request_rejected"}'], 1);
  assert.equal(metrics['keylane_requests_total{exit="client_gone"}'], 1);
  assert.equal(metrics.keylane_requests_lost_total, 0);
  assert.ok(metrics.keylane_requests_saved_total >= 1);
  assert.equal(metrics['keylane_attempts_total{pool="1",kind="quota"}'], 2);
  assert.equal(metrics['keylane_attempts_total{pool="2",kind="abandoned"}'], 1);
  assert.equal(metrics['keylane_keys{pool="1",state="invalid"}'], 1);
  assert.equal(metrics.keylane_request_duration_seconds_count, finished + 2);
  assert.equal(metrics.keylane_first_output_seconds_count, finished);
  assert.equal(total("keylane_input_tokens_total"), 20 * finished);
  assert.equal(total("keylane_cached_tokens_total"), 8 * finished);
  assert.equal(total("keylane_output_tokens_total"), 5 * finished);
});

test("at 16,384 keys every key is listed, and the series stay few", async (t) => {
  const settings = largePools(await startProvider(t), 16, 1024);
  const gateway = await startGateway(t, { ...settings, KEYLANE_MODELS: "*" });
  const before = Object.keys(await metricsOf(gateway));
  assert.equal((await gateway.chat({ model: 'a "caller\'s" name' })).status, 200);
  assert.deepEqual(Object.keys(await metricsOf(gateway)), before);
  assert.ok(before.length < 600, `${before.length} series`);
  const indexes = (await gateway.keys()).map((key) => key.index);
  assert.deepEqual(
    indexes,
    Array.from({ length: 16384 }, (_, i) => (i >> 10) * 10000 + (i % 1024)),
  );
});

test("a long list of keys survives callers who stall or leave", async (t) => {
  const gateway = await startGateway(t, largePools(await startProvider(t), 48, 1024));
  const begin = async () => (await once(get(`${gateway.url}/admin/keys`), "response"))[0];
  const [leaving, slow, stalled] = await Promise.all([begin(), begin(), begin()]);
  stalled.on("error", () => {}); // it is still open when the gateway stops
  leaving.destroy();
  assert.equal((await gateway.get("/admin/keys", { method: "HEAD" })).status, 200);
  assert.equal((await gateway.keys()).length, 48 * 1024);
  assert.ok((await metricsOf(gateway)).keylane_held_bytes < 1e6);
  assert.equal((await json(slow)).keys.length, 48 * 1024);
});

test("a pool keeps its counts through a reload, and a refused reload shows", async (t) => {
  const provider = await startProvider(t);
  const [first, second, third] = [1, 2, 3].map((number) => pool(number, provider, 1));
  const { gateway, reload } = await startFromFile(t, { ...first, ...second, ...third });
  await (await gateway.chat({ model: "model-3" })).text();
  reload({ ...first, ...third });
  await eventually(async () => (await gateway.json("/status")).pools === 2);
  const metrics = await metricsOf(gateway);
  assert.equal(metrics['keylane_attempts_total{pool="3",kind="ok"}'], 1);
  assert.equal(metrics['keylane_attempts_total{pool="2",kind="ok"}'], undefined);

  reload({ ...first, KEYLANE_API_KEY: "" });
  await eventually(async () => (await gateway.json("/status")).reload_refused);
  assert.equal((await metricsOf(gateway)).keylane_reload_refused, 1);
  const [warning] = (await gateway.json("/admin/overview")).warnings;
  assert.equal(warning.topic, "reload");
  assert.match(warning.message, /KEYLANE_API_KEY/);
});

test("the example alerts are valid, and fire when they should", () => {
  promtool(["check", "rules", ALERTS]);
  promtool(["test", "rules", pathOf("alerts.promtool.yml")]);
});
