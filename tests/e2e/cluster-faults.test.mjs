// Each part of a cluster is killed, paused, restarted or cut off under load.
// Several of these wait out the 10 s after which a member is gone, so they run side by side.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  agreed,
  clusterOf,
  holdLanes,
  shows,
  startCluster,
  startLoad,
  startLoads,
} from "./harness/cluster.mjs";
import { refuse, runKeylane, secretOf } from "./harness/index.mjs";

/** Runs `fault` while all gateways are saturated; no call may fail, nor any key be overfull. */
async function underLoad(t, { outages, relayed }, fault) {
  const cluster = await startCluster(t, { keys: 12, relayed });
  const loads = startLoads(cluster.gateways, 9);
  await loads.advance(10);
  await fault({ ...cluster, loads });
  await agreed(cluster.gateways);
  await loads.advance(10);
  await loads.stop();
  cluster.peak.is(2, { outages });
}

describe("the store", () => {
  test("is killed, and comes back empty", (t) =>
    underLoad(t, { outages: 1 }, async ({ store, gateways, loads }) => {
      await store.kill();
      await agreed(gateways, { degraded: true });
      await loads.advance(10);
      const metrics = await (await gateways[0].get("/metrics")).text();
      assert.match(metrics, /^keylane_cluster_degraded 1$/m);
      assert.match(metrics, /^keylane_cluster_members 3$/m);
      await store.start();
    }));

  test("hangs, and goes on", (t) =>
    underLoad(t, { outages: 1 }, async ({ store, gateways, loads }) => {
      store.signal("SIGSTOP");
      await agreed(gateways, { degraded: true });
      await loads.advance(10);
      store.signal("SIGCONT");
    }));

  test("is too slow for a while", (t) =>
    underLoad(t, { outages: 1, relayed: true }, async ({ gateways, loads }) => {
      for (const { relay } of gateways) relay.delayMs = 1500;
      await agreed(gateways, { degraded: true });
      await loads.advance(10);
      for (const { relay } of gateways) relay.mend();
    }));

  test("loses its data, its scripts and its connections", (t) =>
    underLoad(t, { relayed: true }, async ({ store, gateways, loads }) => {
      for (const command of ["FLUSHALL", "SCRIPT FLUSH", "CLIENT KILL TYPE pubsub"]) {
        await store.command(...command.split(" "));
        await loads.advance(10);
        await agreed(gateways);
      }
      for (const { relay } of gateways) {
        relay.reset();
        await loads.advance(5);
      }
    }));

  test("comes back empty, and all learn what each learned meanwhile", async (t) => {
    const { store, provider, gateways, join } = await startCluster(t, { size: 2 });
    await gateways[0].post("/admin/keys/2/disable");
    await gateways[0].post("/admin/keys/1/disable");
    await shows(gateways[1], "ready,disabled,disabled");
    await store.kill();
    await agreed(gateways, { degraded: true });
    await gateways[1].post("/admin/keys/1/enable");
    provider.refusalFor = (call) => (call.key === secretOf(1, 0) ? refuse(1113) : undefined);
    await gateways[0].chat();
    await store.start();
    await agreed(gateways);
    for (const gateway of [...gateways, await join()]) await shows(gateway, "quota,ready,disabled");
  });
});

describe("over the time in which a member counts as gone", { concurrency: true }, () => {
  test("a killed gateway's lanes come back, while a long call keeps its own", async (t) => {
    const { provider, gateways, peak } = await startCluster(t, { keys: 1 });
    const [killed, patient, waiting] = gateways;
    const release = await holdLanes(patient, provider, 1);
    await holdLanes(killed, provider, 1);
    await killed.stop("SIGKILL");
    const load = startLoad(waiting, 3);
    await agreed([patient, waiting], { members: 3, degraded: true });
    const status = await runKeylane(["status"], { KEYLANE_LISTEN: `127.0.0.1:${patient.port}` });
    assert.match(status.stdout, /does not hear from 1 of 3 gateways/);
    assert.match(status.stdout, new RegExp(`:${killed.port} \\(away\\)`));
    await agreed([patient, waiting]);
    await load.advance(20);
    await load.stop();
    peak.is(2);
    assert.equal((await release())[0].status, 200);
  });

  test("a gateway is killed under load, and started again", async (t) => {
    const { gateways, join, peak } = await startCluster(t, { keys: 6, callMs: 100 });
    const [killed, ...others] = gateways;
    const loads = startLoads(others, 6);
    const doomed = startLoad(killed, 6);
    await doomed.advance(5);
    await killed.stop("SIGKILL");
    await assert.rejects(doomed.stop());
    const successor = await join();
    const load = startLoad(successor, 6);
    await Promise.all([load.advance(5), loads.advance(5)]);
    await agreed([...others, successor]);
    await Promise.all([load.stop(), loads.stop()]);
    peak.is(2);
  });

  test("a paused gateway comes back without a lane too many", async (t) => {
    const { provider, gateways, peak } = await startCluster(t, { keys: 1, callMs: 50 });
    const [paused, ...others] = gateways;
    const release = await holdLanes(others[0], provider, 2);
    const waiters = [paused.chat(), paused.chat()];
    await paused.waiting(2);
    paused.child.kill("SIGSTOP");
    t.after(() => paused.child.kill("SIGCONT"));
    const loads = startLoads(others, 2);
    await release();
    await agreed(others);
    await loads.advance(3);
    paused.child.kill("SIGCONT");
    for (const reply of await Promise.all(waiters)) assert.equal(reply.status, 200);
    await agreed(gateways);
    await loads.stop();
    peak.is(2);
  });

  test("a gateway that is cut off serves on its share, and no more", async (t) => {
    const { provider, gateways, peak } = await startCluster(t, { callMs: 100, relayed: true });
    const [cut, ...others] = gateways;
    const loads = startLoads(gateways, 4);
    await loads.advance(3);
    cut.relay.isCut = true;
    await agreed(gateways, { degraded: true });
    await agreed(others);
    await loads.advance(5);
    assert.deepEqual(await clusterOf(cut), { members: 3, degraded: true });
    assert.ok((await cut.keys()).every((key) => key.in_flight <= 1));
    assert.ok(provider.peak <= 3);

    cut.relay.mend();
    await agreed(gateways);
    await loads.advance(10);
    peak.reset();
    await loads.advance(10);
    await loads.stop();
    peak.is(2);
  });

  test("a gateway that is dealt no lane still serves in a long outage", async (t) => {
    const { store, gateways } = await startCluster(t, { keys: 1 });
    await store.kill();
    await agreed(gateways, { degraded: true });
    for (const gateway of gateways) assert.equal((await gateway.chat()).status, 200);
  });

  test("calls from before an outage keep their lanes, then shares are whole", async (t) => {
    const { store, provider, gateways, peak } = await startCluster(t, { size: 2, keys: 1 });
    const release = await holdLanes(gateways[0], provider, 2);
    const waiter = gateways[1].chat();
    await gateways[1].waiting(1);
    await store.kill();
    await agreed(gateways, { degraded: true });
    await gateways[1].waiting(1);
    await release();
    assert.equal((await waiter).status, 200);
    peak.is(2, { outages: 1 });
  });
});

test("gateways restart one by one under load, and leave at once", async (t) => {
  const { gateways, join, peak } = await startCluster(t);
  const loads = gateways.map((gateway) => startLoad(gateway, 4));
  for (const number of gateways.keys()) {
    await loads[number].stop();
    await gateways[number].stop();
    gateways[number] = await join();
    loads[number] = startLoad(gateways[number], 4);
    await loads[number].advance(10);
    await agreed(gateways);
  }
  await Promise.all(loads.map((load) => load.stop()));
  peak.is(2);
  for (const gateway of gateways) assert.doesNotMatch(gateway.stderr, /away=[1-9]/);
});

test("a gateway is paused under load, and goes on", (t) =>
  underLoad(t, {}, async ({ gateways: [paused, ...others], loads }) => {
    paused.child.kill("SIGSTOP");
    try {
      await agreed(others, { members: 3, degraded: true });
      await Promise.all(loads.each.slice(1).map((load) => load.advance(5)));
    } finally {
      paused.child.kill("SIGCONT");
    }
  }));
