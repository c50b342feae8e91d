// The lease client against a real gateway.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { LeaseClient } from "keylane";
import {
  eventually,
  freePort,
  hang,
  pool,
  refuse,
  respond,
  startGateway,
  startProvider,
} from "../../../tests/e2e/harness/index.mjs";
import { newStateFile, work } from "../../../tests/e2e/harness/leases.mjs";

const TOKEN = "the-dispatchers-token";
const FINISHED = { exit: "finished", label: "finished", charged: false };

async function start(t, more = {}, reply = undefined) {
  const provider = await startProvider(t, reply);
  const settings = { ...pool(1, provider, 2), KEYLANE_TOKEN: TOKEN, ...more };
  const gateway = await startGateway(t, settings);
  return { gateway, settings, leases: new LeaseClient({ url: gateway.url, token: TOKEN }) };
}

/** Resolves when the client's `method` has next been refused. */
function nextRefusal(leases, method) {
  const original = leases[method].bind(leases);
  return new Promise((resolve) => {
    leases[method] = (...words) =>
      original(...words).catch((error) => {
        resolve(error);
        throw error;
      });
  });
}

test("a lease is granted, shown, renewed and ended", async (t) => {
  const { gateway, leases } = await start(t);
  const lease = await leases.grant({ claim: "task", ttl_seconds: 600 });
  assert.equal(lease.ttl_seconds, 600);
  assert.equal((await work(gateway, lease)).status, 200);
  assert.equal((await leases.renew(lease.id)).api_key, lease.api_key);
  for (const url of [lease.base_url, new URL(gateway.url)])
    assert.equal((await new LeaseClient({ url, token: TOKEN }).get(lease.id)).state, "live");
  assert.deepEqual(await leases.end(lease.id, true), FINISHED);
  assert.equal((await leases.get(lease.id)).exit, "finished");
  await assert.rejects(leases.renew(lease.id), { status: 410, code: "lease_ended" });
});

test("a refusal says why, and when to come back", async (t) => {
  const { gateway, leases } = await start(t, { KEYLANE_MAX_WORKERS: "1" });
  const { id } = await leases.grant({ claim: "task" });
  await assert.rejects(leases.grant({ claim: "task" }), {
    name: "KeylaneError",
    code: "claim_held",
    holder: id,
    retryAfterSeconds: undefined,
  });
  const busy = await leases.grant({ claim: "another" }).catch((error) => error);
  assert.equal(busy.code, "lanes_busy");
  assert.match(busy.message, /MAX_WORKERS/);
  assert.ok(busy.retryAfterSeconds >= 1);
  await assert.rejects(leases.grant({ claim: "" }), { status: 400, message: /`claim` must/ });
  await assert.rejects(leases.get(`${id}/end?`), { code: "lease_unknown" });
  await assert.rejects(new LeaseClient({ url: gateway.url }).get(id), { status: 401 });
});

test("run charges a failure to the task only if no provider was behind it", async (t) => {
  const { gateway, leases } = await start(t, {}, refuse(1113));
  const error = new Error("a bug");
  const failed = await leases.run({ claim: "task" }, () => Promise.reject(error));
  assert.deepEqual(failed, { exit: "worker_failed", label: "worker failed", charged: true, error });
  const starved = await leases.run({ claim: "task" }, async (lease) => {
    assert.ok((await work(gateway, lease)).ok);
  });
  assert.equal(starved.label, "provider quota exhausted (zai code 1113)");
  assert.equal(starved.charged, false);
});

test("run waits for room, unless it is aborted or the claim is held", async (t) => {
  const { leases } = await start(t, { KEYLANE_MAX_WORKERS: "1" });
  const { id } = await leases.grant({ claim: "first" });
  await assert.rejects(leases.run({ claim: "first" }, assert.fail), { code: "claim_held" });

  const stop = new AbortController();
  void nextRefusal(leases, "grant").then(() => stop.abort(new Error("enough")));
  await assert.rejects(leases.run({ claim: "second" }, assert.fail, stop), /enough/);

  const madeRoom = nextRefusal(leases, "grant").then(() => leases.end(id, true));
  assert.deepEqual(await leases.run({ claim: "second" }, () => madeRoom), FINISHED);
});

test("run renews a lease whose worker makes no call, and aborts it once that is lost", async (t) => {
  const { leases } = await start(t);
  const renew = t.mock.method(leases, "renew");
  const { error } = await leases.run({ claim: "task", ttl_seconds: 3 }, async (lease, signal) => {
    await eventually(() => renew.mock.callCount() > 0);
    await leases.end(lease.id, false);
    if (!signal.aborted) await once(signal, "abort");
    signal.throwIfAborted();
  });
  assert.equal(error.code, "lease_ended");
});

test("run passes an abort on to the work, and frees the claim", async (t) => {
  const { leases } = await start(t);
  const stop = new AbortController();
  const abort = (lease, signal) => {
    stop.abort("enough");
    signal.throwIfAborted();
  };
  assert.equal((await leases.run({ claim: "task" }, abort, stop)).error, "enough");
  await leases.grant({ claim: "task" });
});

test("run ends its lease across a restart of the gateway", async (t) => {
  const { gateway, settings, leases } = await start(t, {
    KEYLANE_STATE: newStateFile(),
    KEYLANE_LISTEN: `127.0.0.1:${await freePort()}`,
  });
  const refused = nextRefusal(leases, "end");
  const ending = leases.run({ claim: "task" }, () => gateway.stop("SIGKILL"));
  assert.equal((await refused).code, "unreachable");
  await startGateway(t, settings);
  assert.deepEqual(await ending, FINISHED);
});

test("a server that is not the gateway gives a clear error, and no redirect is followed", async (t) => {
  const stranger = await startProvider(t, hang, { tls: false });
  const grant = (more) => new LeaseClient({ url: stranger.url, ...more }).grant({ claim: "task" });
  for (const reply of [
    respond(200, "<html>"),
    respond(200, {}),
    respond(307, "", { location: "/elsewhere" }),
  ]) {
    stranger.reply = reply;
    await assert.rejects(grant(), { code: "unreachable", message: /not as keylane does/ });
  }
  assert.equal(stranger.calls.length, 3);
  stranger.reply = hang;
  await assert.rejects(grant({ timeoutMs: 50 }), { status: 0, message: /did not answer.*timeout/ });
});

test("a bad address or token is refused without being repeated", () => {
  for (const [gateway, pattern] of [
    [{}, /^url/],
    [{ url: "127.0.0.1:8470" }, /^url/],
    [{ url: "http://me:secret@127.0.0.1" }, /^url/],
    [{ url: "http://127.0.0.1", token: "secret\nsecret" }, /^token/],
  ])
    assert.throws(
      () => new LeaseClient(gateway),
      ({ message }) => pattern.test(message) && !message.includes("secret"),
    );
});
