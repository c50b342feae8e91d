// Faults follow each other in a seeded order, under calls and racing claims, without time to settle.
// CHAOS_SEED and CHAOS_FAULTS vary it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { dice } from "../soak/chaos.mjs";
import { agreed, startCluster, startLoads } from "./harness/cluster.mjs";
import { eventually } from "./harness/index.mjs";
import { askLease, end, grant } from "./harness/leases.mjs";

const FAULT_COUNT = Number(process.env.CHAOS_FAULTS ?? 12);
const LONGEST_FAULT_MS = 1500;
const CLAIMS = ["a", "b", "c"];

const below = dice(Number(process.env.CHAOS_SEED ?? 1));

/** Each begins a fault, and returns what ends it. */
const FAULTS = [
  ({ store }) => store.kill().then(() => store.start),
  ({ store }) => (store.signal("SIGSTOP"), () => store.signal("SIGCONT")),
  ({ store }) => store.command("FLUSHALL").then(() => () => {}),
  ({ gateway }) => (gateway.child.kill("SIGSTOP"), () => gateway.child.kill("SIGCONT")),
  ({ gateway }) => (gateway.child.kill("SIGHUP"), () => {}),
  ({ gateway }) => ((gateway.relay.isCut = true), gateway.relay.mend),
  ({ gateway }) => ((gateway.relay.delayMs = 300), gateway.relay.mend),
];

/** Takes and ends claims while `isOn()`. `held` has those that some dispatcher holds. */
async function dispatch(gateway, held, isOn) {
  for (let turn = 0; isOn(); turn++) {
    const claim = CLAIMS[turn % CLAIMS.length];
    const reply = await askLease(gateway, claim);
    const lease = await reply.json();
    assert.ok([201, 409, 429, 503].includes(reply.status), JSON.stringify(lease));
    assert.ok(reply.status !== 201 || !held.has(claim), `${claim} was granted twice`);
    if (reply.status === 201) held.add(claim);
    await sleep(50);
    if (reply.status !== 201) continue;
    held.delete(claim);
    assert.equal((await end(gateway, lease, true)).exit, "finished");
  }
}

test("no call fails, no claim is held twice, and nothing is left behind", async (t) => {
  const { store, gateways, peak } = await startCluster(t, { keys: 6, relayed: true });
  const loads = startLoads(gateways, 6);
  const held = new Set();
  let isOn = true;
  const dispatchers = Promise.allSettled(gateways.map((each) => dispatch(each, held, () => isOn)));
  for (let count = 0; count < FAULT_COUNT; count++) {
    const undo = await FAULTS[below(FAULTS.length)]({ store, gateway: gateways[below(3)] });
    await sleep(below(LONGEST_FAULT_MS));
    await undo();
    await sleep(below(LONGEST_FAULT_MS / 3));
  }
  isOn = false;
  for (const { reason } of await dispatchers) assert.ifError(reason);

  await agreed(gateways);
  await loads.advance(20);
  peak.reset();
  await loads.advance(20);
  await loads.stop();
  peak.is(2);
  await eventually(async () => (await store.command("HLEN", "keylane:1:lanes")) === "0");
  assert.equal(await store.command("HGETALL", "keylane:1:leases"), "");
  for (const [at, claim] of CLAIMS.entries()) await grant(gateways[at], claim);
});
