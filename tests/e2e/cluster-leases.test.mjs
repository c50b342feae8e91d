// Claims, MAX_WORKERS and leases' tokens hold over a whole cluster, and through its store's faults.
import assert from "node:assert/strict";
import { test } from "node:test";
import { agreed, caughtUp, startCluster } from "./harness/cluster.mjs";
import { eventually, refuse } from "./harness/index.mjs";
import { askLease, end, grant, newStateFile, show, work } from "./harness/leases.mjs";

const stateOf = async (gateway, lease) => (await show(gateway, lease)).state;

test("of gateways that race for a claim one wins, and MAX_WORKERS counts all", async (t) => {
  const settings = { KEYLANE_MAX_WORKERS: "12" };
  const { gateways } = await startCluster(t, { keys: 20, settings });
  const race = async (nameFor) => {
    const replies = await Promise.all(
      gateways.map((gateway, at) => askLease(gateway, nameFor(at))),
    );
    return replies.map((reply) => reply.status).sort();
  };
  for (let task = 0; task < 10; task++)
    assert.deepEqual(await race(() => `tâche ${task} 100%`), [201, 409, 409]);
  assert.deepEqual(await race((at) => `last-${at}`), [201, 201, 429]);
});

test("a lease works, and ends once, at any gateway", async (t) => {
  const { provider, gateways, join } = await startCluster(t);
  const lease = await grant(gateways[0], "task");
  const all = [...gateways, await join()];
  for (const gateway of all.toReversed()) assert.equal((await work(gateway, lease)).status, 200);
  provider.refusalFor = () => refuse(1305);
  assert.equal((await work(gateways[1], lease)).status, 503);
  await caughtUp(gateways[1]);

  const endings = await Promise.all([all[2], all[3]].map((gateway) => end(gateway, lease, false)));
  assert.equal(endings[0].exit, "provider_overloaded");
  assert.deepEqual(endings[1], endings[0]);
  for (const gateway of all) {
    assert.deepEqual(await end(gateway, lease, true), endings[0]);
    assert.equal((await work(gateway, lease)).status, 401);
  }
  assert.equal((await show(await join(), lease)).ended_at, (await show(all[0], lease)).ended_at);
});

test("a claim passes from gateway to gateway without a pause", async (t) => {
  const { gateways } = await startCluster(t, { settings: { KEYLANE_MAX_WORKERS: "1" } });
  for (let turn = 0; turn < 15; turn++)
    await end(gateways[(turn + 1) % 3], await grant(gateways[turn % 3], "task"), true);
});

test("a call at one gateway keeps a lease alive at all, and then it expires at all", async (t) => {
  const { provider, gateways } = await startCluster(t);
  const busy = await grant(gateways[0], "busy", { ttl_seconds: 2 });
  const reply = work(gateways[1], busy, { hold: true });
  const call = await provider.call(0);
  const idle = await grant(gateways[0], "idle", { ttl_seconds: 3 });
  await eventually(async () => (await stateOf(gateways[2], idle)) === "ended");
  assert.equal((await askLease(gateways[2], "busy")).status, 409);
  call.finish();
  await reply;
  await eventually(async () => (await askLease(gateways[2], "busy")).status === 201);
  assert.equal((await end(gateways[0], busy, true)).exit, "lease_expired");
});

for (const copy of ["empty", "an old copy"])
  test(`without the store no claim is granted, and it may come back ${copy}`, async (t) => {
    const { store, gateways, join } = await startCluster(t);
    const early = await grant(gateways[0], "early");
    if (copy !== "empty") await store.command("SAVE");
    await end(gateways[0], early, true);
    const kept = await grant(gateways[0], "kept");
    const ended = await grant(gateways[1], "ended");
    for (const gateway of gateways) assert.equal(await stateOf(gateway, ended), "live");

    await store.kill();
    const refusal = await askLease(gateways[1], "new");
    assert.equal(refusal.status, 503);
    assert.match(await refusal.text(), /store|cluster/);
    assert.equal((await work(gateways[2], kept)).status, 200);
    await end(gateways[2], ended, true);
    await agreed(gateways, { degraded: true });

    await store.start();
    await agreed(gateways);
    const late = await join();
    assert.equal((await askLease(late, "kept")).status, 409);
    assert.equal((await work(late, kept)).status, 200);
    assert.equal(await stateOf(gateways[1], ended), "ended");
    for (const name of ["early", "ended", "new"]) await grant(late, name);
  });

test("a worker that is busy at one gateway keeps its lease through a long outage", async (t) => {
  const { store, provider, gateways } = await startCluster(t, { size: 2, relayed: true });
  const [idle, busy] = gateways;
  const lease = await grant(idle, "task", { ttl_seconds: 2 });
  const reply = work(busy, lease, { hold: true });
  const call = await provider.call(0);
  await store.kill();
  await agreed(gateways, { degraded: true });
  const outlasted = Date.now() + 2000;
  await eventually(() => Date.now() > outlasted);
  assert.equal(await stateOf(idle, lease), "live");

  busy.relay.isCut = true;
  await store.start();
  await idle.printed(/store is back/);
  busy.relay.mend();
  await agreed(gateways);
  assert.equal((await askLease(idle, "task")).status, 409);
  call.finish();
  await reply;
  assert.equal((await end(busy, lease, true)).exit, "finished");
});

test("a machine with the store and a gateway reboots, and others' workers go on", async (t) => {
  const files = [newStateFile(), newStateFile()];
  const settings = (number) => ({ KEYLANE_STATE: files[number] });
  const cluster = await startCluster(t, { size: 2, relayed: true, settings });
  const { store, provider, gateways, join } = cluster;
  const busy = gateways[1];
  const lease = await grant(gateways[0], "task", { ttl_seconds: 2 });
  const reply = work(busy, lease, { hold: true });
  const call = await provider.call(0);
  busy.relay.isCut = true;
  await Promise.all([store.kill(), gateways[0].stop("SIGKILL")]);

  const rebooted = await join(0);
  await agreed([rebooted], { degraded: true });
  await store.start();
  await agreed([rebooted]);
  const marker = await grant(rebooted, "marker", { ttl_seconds: 3.5 });
  await eventually(async () => (await stateOf(rebooted, marker)) === "ended");
  assert.equal((await askLease(rebooted, "task")).status, 409);
  busy.relay.mend();
  await busy.printed(/store is back/);
  call.finish();
  await reply;
  assert.equal((await end(busy, lease, true)).exit, "finished");
});

test("an emptied store grants no claim until all members have brought theirs back", async (t) => {
  const { store, gateways } = await startCluster(t, { size: 2, relayed: true });
  gateways[1].relay.isCut = true;
  await store.command("FLUSHALL");
  assert.equal((await askLease(gateways[0], "task")).status, 503);
  gateways[1].relay.mend();
  await agreed(gateways);
  await grant(gateways[0], "task");
});

test("a gateway that missed two endings cannot bring them back to an emptied store", async (t) => {
  const { store, gateways } = await startCluster(t, { size: 2, relayed: true });
  const [current, behind] = gateways;
  const ended = [await grant(current, "done"), await grant(current, "again")];
  await caughtUp(behind);
  behind.relay.isCut = true;
  for (const lease of ended) await end(current, lease, true);
  const second = await grant(current, "again");

  current.relay.isCut = true;
  await agreed(gateways, { degraded: true });
  await store.command("FLUSHALL");
  behind.relay.mend();
  await eventually(async () => (await store.command("HLEN", "keylane:1:claims")) === "2");
  current.relay.mend();
  await agreed(gateways);
  await grant(behind, "done");
  assert.equal((await work(behind, ended[1])).status, 401);
  assert.equal((await work(behind, second)).status, 200);
  assert.equal((await end(current, second, true)).exit, "finished");
});

test("when all restart, the later lease on a claim stands, whichever is first back", async (t) => {
  const files = [newStateFile(), newStateFile()];
  const settings = (number) => ({ KEYLANE_STATE: files[number] });
  const { store, gateways, join } = await startCluster(t, { size: 2, settings });
  const first = await grant(gateways[0], "task");
  await gateways[0].stop();
  await end(gateways[1], first, true);
  const second = await grant(gateways[1], "task");
  await gateways[1].stop();
  await store.command("FLUSHALL");

  const behind = await join(0);
  await eventually(async () => (await store.command("HLEN", "keylane:1:claims")) === "1");
  const all = [behind, await join(1)];
  await agreed(all);
  for (const gateway of all) {
    assert.equal((await work(gateway, second)).status, 200);
    assert.equal((await work(gateway, first)).status, 401);
  }
});

test("a claim whose answer was lost is given back, for good", async (t) => {
  const { store, gateways } = await startCluster(t, { size: 2, relayed: true });
  gateways[0].relay.cutAfter = "=task";
  assert.equal((await askLease(gateways[0], "task")).status, 503);
  assert.equal(await store.command("HLEN", "keylane:1:claims"), "1");
  gateways[1].relay.isCut = true;
  gateways[0].relay.mend();
  await eventually(async () => (await store.command("HLEN", "keylane:1:claims")) === "0");
  gateways[1].relay.mend();
  await agreed(gateways);
  await grant(gateways[1], "task");
});
