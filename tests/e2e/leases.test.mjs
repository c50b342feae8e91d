// What a dispatcher sees of leases while the gateway runs.
import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import {
  answer,
  eventually,
  exitOf,
  hang,
  pool,
  refuse,
  respond,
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

async function start(t, keyCount, settings = {}, reply = answer()) {
  const provider = await startProvider(t, reply);
  const gateway = await startGateway(t, { ...pool(1, provider, keyCount), ...settings });
  return { provider, gateway };
}

const ended = (gateway, lease) =>
  eventually(async () => {
    const shown = await show(gateway, lease);
    return shown.state === "ended" && shown;
  });

for (const state of ["a file", "off"])
  test(`a lease is granted, used by an SDK, renewed and ended, with STATE ${state}`, async (t) => {
    const { gateway, provider } = await start(t, 2, {
      KEYLANE_TOKEN: "the-dispatchers-token",
      KEYLANE_CONTEXT: "200000",
      KEYLANE_STATE: state === "off" ? "off" : newStateFile(),
    });
    const lease = await grant(gateway, "task-1");
    const { id, api_key, expires_at, granted_at, ...rest } = lease;
    assert.deepEqual(rest, {
      claim: "task-1",
      state: "live",
      provider: "openai-compatible",
      model: "model-1",
      context: 200000,
      key_index: 0,
      pool: 1,
      position: 0,
      ttl_seconds: 900,
      base_url: `${gateway.url}/v1`,
    });
    assert.ok(Date.parse(expires_at) > Date.parse(granted_at));
    assert.doesNotMatch(api_key, /sk-planted|dispatchers/);

    const worker = new OpenAI({ apiKey: api_key, baseURL: lease.base_url, maxRetries: 0 });
    const messages = [{ role: "user", content: "Hi" }];
    const completion = await worker.chat.completions.create({ model: "any-name", messages });
    assert.equal(completion.choices[0].message.content, "Hello there");
    assert.equal(provider.calls[0].key, secretOf(1, 0));
    assert.equal(provider.calls[0].body.model, "model-1");

    const renewed = await (await gateway.post(`/v1/leases/${id}/renew`, "")).json();
    assert.equal(renewed.api_key, api_key);
    assert.ok(renewed.expires_at > expires_at);
    assert.equal((await show(gateway, lease)).api_key, api_key);
    await eventually(async () => {
      await worker.models.list();
      const { expires_at } = await show(gateway, lease);
      return Date.parse(expires_at) > Date.parse(renewed.expires_at) + 20;
    });

    const ending = { exit: "finished", label: "finished", charged: false };
    assert.deepEqual(await end(gateway, lease, true), ending);
    assert.deepEqual(await end(gateway, lease, false), ending);
    assert.equal((await work(gateway, lease)).status, 401);
    assert.equal((await gateway.post(`/v1/leases/${id}/renew`)).status, 410);
    assert.equal((await show(gateway, lease)).api_key, undefined);
    assert.deepEqual(
      (await ledgerRows(gateway)).map((row) => [row.id, row.exit]),
      [[id, "finished"]],
    );
    await grant(gateway, "task-1");
  });

test("a lease's token opens the model routes only, and a near miss opens nothing", async (t) => {
  const { gateway } = await start(t, 1, { KEYLANE_TOKEN: "the-dispatchers-token" });
  const lease = await grant(gateway, "task");
  const init = { headers: { authorization: `Bearer ${lease.api_key}` } };
  assert.equal((await gateway.get("/v1/models", init)).status, 200);
  for (const path of ["/admin/keys", "/admin/ledger", `/v1/leases/${lease.id}`])
    assert.equal((await gateway.get(path, init)).status, 401, path);
  assert.equal((await gateway.post("/v1/leases", { claim: "more" }, init)).status, 401);
  const shortened = lease.api_key.slice(0, -1);
  for (const api_key of [`${shortened}x`, shortened, `${lease.api_key}0`, "kl-lease-"])
    assert.equal((await work(gateway, { api_key })).status, 401, api_key);
});

test("of many who ask for one claim at once, one gets it and the others learn who", async (t) => {
  const { gateway } = await start(t, 20, { KEYLANE_STATE: newStateFile() });
  const replies = await Promise.all(Array.from({ length: 20 }, () => askLease(gateway, "task")));
  const granted = replies.filter((reply) => reply.status === 201);
  assert.equal(granted.length, 1);
  const { id } = await granted[0].json();
  for (const reply of replies.filter((other) => other !== granted[0])) {
    assert.equal(reply.status, 409);
    assert.equal(reply.headers.get("x-keylane-lease"), id);
  }
});

test("a wave takes one key of every pool before any key takes a second", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, { ...pool(1, provider, 3), ...pool(2, provider, 2) });
  const homes = [];
  for (let i = 0; i < 10; i++) homes.push((await grant(gateway, `task-${i}`)).key_index);
  assert.deepEqual(homes.slice(0, 2), [0, 10000]);
  for (const wave of [homes.slice(0, 5), homes.slice(5)])
    assert.deepEqual(new Set(wave), new Set([0, 1, 2, 10000, 10001]));
  assert.equal((await askLease(gateway, "one-more")).status, 429);
});

test("17 credentials under MAX_WORKERS=16 admit 16, and the refusal says why", async (t) => {
  const { gateway, provider } = await start(t, 17, {
    KEYLANE_MAX_WORKERS: "16",
    KEYLANE_POOL_2_MODEL: "half-configured",
  });
  const leases = await Promise.all(
    Array.from({ length: 16 }, (_, i) => grant(gateway, `task-${i}`)),
  );
  assert.equal(new Set(leases.map((lease) => lease.key_index)).size, 16);
  const refusal = await askLease(gateway, "task-16");
  assert.equal(refusal.status, 429);
  assert.match(refusal.headers.get("retry-after"), /^[1-5]?\d$/);
  const { error } = await refusal.json();
  assert.equal(error.code, "lanes_busy");
  assert.match(
    error.message,
    /All 16 leases that MAX_WORKERS allows.*Try again in.*KEYLANE_POOL_2_/,
  );
  await end(gateway, leases[0], true);
  await grant(gateway, "task-16");
  assert.equal(provider.calls.length, 0);
});

test("a resting key counts as full", async (t) => {
  const reply = (call) => (call.key === secretOf(1, 0) ? refuse(1113) : answer())(call);
  const { gateway } = await start(t, 2, {}, reply);
  assert.equal((await gateway.chat()).status, 200);
  assert.equal((await grant(gateway, "a")).key_index, 1);
  assert.equal((await grant(gateway, "b")).key_index, 1);
  const { error } = await (await askLease(gateway, "c")).json();
  assert.match(error.message, /full or resting \(live leases: 2; keys: 1 ready, 1 quota\)/);
});

test("a worker that the provider refused is not charged, whether it is ended or vanishes", async (t) => {
  const settings = { KEYLANE_MAX_ATTEMPTS: "1" };
  const { gateway } = await start(t, 4, settings, refuse(1305));
  const overloaded = {
    exit: "provider_overloaded",
    label: "provider overloaded (zai code 1305)",
    charged: false,
  };
  const reported = await grant(gateway, "reported");
  assert.equal(exitOf(await work(gateway, reported)), "provider_overloaded");
  assert.deepEqual(await end(gateway, reported, false), overloaded);

  const vanished = await grant(gateway, "vanished", { ttl_seconds: 4 });
  assert.equal(exitOf(await work(gateway, vanished)), "provider_overloaded");
  await ended(gateway, vanished);
  assert.deepEqual(await end(gateway, vanished, false), overloaded);
  const [row] = await ledgerRows(gateway, { claim: "vanished", type: "lease" });
  assert.equal(row.label, overloaded.label);
  assert.deepEqual(
    row.attempts.map(({ cause }) => cause),
    ["zai code 1305"],
  );
  await grant(gateway, "vanished");
});

test("a worker that found no lane in time ends as provider_overloaded", async (t) => {
  const settings = { KEYLANE_LANES_PER_KEY: "1", KEYLANE_WAIT_SECONDS: "1" };
  const { gateway, provider } = await start(t, 1, settings, hang);
  const lease = await grant(gateway, "task");
  const other = gateway.chat();
  const call = await provider.call(0);
  assert.equal(exitOf(await work(gateway, lease)), "lanes_busy");
  const { exit, charged } = await end(gateway, lease, false);
  assert.deepEqual([exit, charged], ["provider_overloaded", false]);
  answer()(call);
  await other;
});

test("the other endings have their names and charges", async (t) => {
  const { gateway, provider } = await start(t, 2);
  const endingOf = async (lease) => {
    const { exit, charged } = await end(gateway, lease, false);
    return [exit, charged];
  };
  const failed = await grant(gateway, "failed");
  await (await work(gateway, failed)).text();
  assert.deepEqual(await endingOf(failed), ["worker_failed", true]);

  const silent = await grant(gateway, "silent", { ttl_seconds: 3 });
  await eventually(async () => (await ledgerRows(gateway, { exit: "lease_expired" })).length);
  assert.deepEqual(await endingOf(silent), ["lease_expired", false]);

  provider.reply = respond(400, { error: { message: "bad tool" } });
  const mistaken = await grant(gateway, "mistaken");
  await (await work(gateway, mistaken)).text();
  assert.deepEqual(await endingOf(mistaken), ["request_rejected", true]);
});

test("a lease does not expire during a call", async (t) => {
  const { gateway, provider } = await start(t, 2, {}, hang);
  const lease = await grant(gateway, "long", { ttl_seconds: 4 });
  const pending = work(gateway, lease);
  const call = await provider.call(0);
  await ended(gateway, await grant(gateway, "clock", { ttl_seconds: 4.5 }));
  assert.equal((await show(gateway, lease)).state, "live");
  answer()(call);
  assert.equal((await pending).status, 200);
});

test("more leases than one millisecond takes all expire, with their names", async (t) => {
  const provider = await startProvider(t);
  const file = newStateFile();
  const settings = { ...pool(1, provider, 1, { LANES_PER_KEY: "600" }), KEYLANE_STATE: file };
  const first = await startGateway(t, settings);
  for (let task = 0; task < 600; task += 20)
    await Promise.all(Array.from({ length: 20 }, (_, at) => grant(first, `task-${task + at}`)));
  await first.stop();
  query(file, "UPDATE leases SET expires_at = 0");
  const gateway = await startGateway(t, settings);
  const expired = () => ledgerRows(gateway, { exit: "lease_expired", limit: 1000 });
  await eventually(async () => (await expired()).length === 600);
  assert.equal((await gateway.keys())[0].leases, 0);
});

test("a lease for a named model gets a home that serves it", async (t) => {
  const provider = await startProvider(t);
  const gateway = await startGateway(t, { ...pool(1, provider, 2), ...pool(2, provider, 1) });
  const lease = await grant(gateway, "task", { model: "model-2" });
  assert.deepEqual([lease.pool, lease.model], [2, "model-2"]);
  assert.equal(
    (await work(gateway, lease, { model: "model-1" })).headers.get("x-keylane-model"),
    "model-2",
  );
  const unknown = await askLease(gateway, "other", { model: "nope" });
  assert.equal(unknown.status, 404);
  assert.match(await unknown.text(), /model-1, model-2/);
});

test("a mistaken call is told what is wrong, and changes nothing", async (t) => {
  const { gateway } = await start(t, 1);
  const lease = await grant(gateway, "x".repeat(256));
  const mistakes = [
    ["", "", /JSON object/],
    ["", "[]", /JSON object/],
    ["", '{"claim":"a","claim":"b"}', /duplicate/],
    ["", { claim: "a\0b" }, /JSON object/],
    ["", {}, /`claim` must/],
    ["", { claim: 17 }, /`claim` must/],
    ["", { claim: "x".repeat(257) }, /`claim` must/],
    ["", { claim: "a", model: "" }, /`model` must/],
    ["", { claim: "a", ttlSeconds: 60 }, /set by `ttl_seconds`/],
    ...[0, -1, "60", 1e30].map((ttl_seconds) => [
      "",
      { claim: "a", ttl_seconds },
      /`ttl_seconds` must/,
    ]),
    [`/${lease.id}/end`, {}, /`completed` must/],
    [`/${lease.id}/end`, { completed: "false" }, /`completed` must/],
  ];
  for (const [path, body, words] of mistakes) {
    const reply = await gateway.post(`/v1/leases${path}`, body);
    assert.equal(reply.status, 400, JSON.stringify(body));
    assert.match((await reply.json()).error.message, words);
  }
  for (const id of ["nonsense", "lease_0123456789abcdef", `${lease.id}0`]) {
    assert.equal((await gateway.get(`/v1/leases/${id}`)).status, 404);
    assert.equal((await gateway.post(`/v1/leases/${id}/end`, { completed: true })).status, 404);
  }
  assert.deepEqual(
    (await ledgerRows(gateway)).map((row) => row.state),
    ["live"],
  );
});
