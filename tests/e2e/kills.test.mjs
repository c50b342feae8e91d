// Kills the gateway at random moments, while dispatchers grant and end leases and workers call.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { answer, launch, pool, refuse, startGateway, startProvider } from "./harness/index.mjs";
import { askLease, end, newStateFile, query, show, work } from "./harness/leases.mjs";

const KILLS = 100;
const CLAIMS = 12;
const DISPATCHERS = 6;

function seeded(state) {
  return (below) => (state = (state * 48271) % 0x7fffffff) % below;
}

/** What the gateway has acknowledged, which no kill may undo. */
class Promises {
  /** By claim. A lease is `ending` from the moment that its end has been asked for. */
  held = new Map();
  /** Leases with their `ending`, since the last start. */
  ended = [];
  counts = { grants: 0, ends: 0, conflicts: 0 };

  async grant(gateway, claim) {
    const reply = await askLease(gateway, claim);
    const lease = await reply.json();
    if (reply.status === 409) return this.counts.conflicts++;
    assert.equal(reply.status, 201, JSON.stringify(lease));
    const holder = this.held.get(claim);
    assert.ok(!holder || holder.ending, `${claim} is held twice`);
    this.held.set(claim, lease);
    this.counts.grants++;
  }

  async end(gateway, lease, completed) {
    lease.ending = true;
    lease.ending = await end(gateway, lease, completed);
    if (this.held.get(lease.claim) === lease) this.held.delete(lease.claim);
    this.ended.push(lease);
    this.counts.ends++;
  }

  async check(gateway, file) {
    assert.equal(query(file, "PRAGMA integrity_check"), "ok");
    for (const lease of this.ended.splice(0)) {
      assert.equal((await show(gateway, lease)).state, "ended");
      assert.deepEqual(await end(gateway, lease, true), lease.ending);
    }
    for (const lease of [...this.held.values()]) {
      if (lease.ending) await this.end(gateway, lease, false);
      else assert.equal((await show(gateway, lease)).state, "live", `${lease.id} is lost`);
    }
    assert.equal(query(file, "SELECT count(*) - count(DISTINCT claim) FROM leases"), "0");
    // A grant whose reply the kill cut off still holds its claim, and is ended like any other.
    const known = new Set([...this.held.values()].map((lease) => lease.id));
    const live = query(file, "SELECT printf('lease_%016x', id) FROM leases").split("\n");
    for (const id of live.filter((other) => other && !known.has(other)))
      await end(gateway, { id }, false);
  }
}

async function dispatch(gateway, promises, random) {
  for (;;) {
    const claim = `task-${random(CLAIMS)}`;
    const lease = promises.held.get(claim);
    if (!lease || lease.ending || random(4) === 0) {
      await promises.grant(gateway, claim);
    } else if (random(2) === 0) {
      await promises.end(gateway, lease, random(2) === 0);
    } else {
      const reply = await work(gateway, lease);
      await reply.text();
      assert.ok(reply.status !== 401 || lease.ending, `the token of ${lease.id} is lost`);
    }
  }
}

test(`${KILLS} kills lose no acknowledged lease, and no claim is held twice`, async (t) => {
  const reply = (call, number) =>
    (number % 5 ? answer() : refuse(1302, 429, { "retry-after-ms": "20" }))(call);
  const provider = await startProvider(t, reply, { tls: false });
  const file = newStateFile();
  const settings = { ...pool(1, provider, 64), KEYLANE_STATE: file, KEYLANE_LISTEN: "127.0.0.1:0" };
  const random = seeded(20261017);
  const promises = new Promises();

  for (let kill = 0; kill < KILLS; kill++) {
    // Some starts are killed too, the one that makes the file among them.
    if (kill % 10 === 0) {
      const starting = launch(["serve"], settings);
      await delay(random(60));
      starting.child.kill("SIGKILL");
      await starting.ended;
    }
    const gateway = await startGateway(t, settings);
    await promises.check(gateway, file);
    const load = Promise.allSettled(
      Array.from({ length: DISPATCHERS }, () => dispatch(gateway, promises, random)),
    );
    await delay(random(250));
    await gateway.stop("SIGKILL");
    for (const { reason } of await load)
      if (!(reason instanceof TypeError && reason.cause)) throw reason;
    assert.doesNotMatch(gateway.stderr, /state cannot be saved/);
  }
  await promises.check(await startGateway(t, settings), file);
  t.diagnostic(JSON.stringify(promises.counts));
  assert.ok(Object.values(promises.counts).every((count) => count > 0));
});
