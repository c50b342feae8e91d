// A real store, gateways that share it, and the faults that can come between them.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { connect, createServer } from "node:net";
import { promisify } from "node:util";
import { startGateway } from "./keylane.mjs";
import { pool, startProvider } from "./provider.mjs";
import { answer } from "./replies.mjs";
import { eventually, freePort, scratchFolder, until } from "./support.mjs";

const SERVER = process.env.STORE_PROGRAM ?? "redis-server";

/** Starts redis-server on loopback. It keeps nothing over a restart unless told to SAVE. */
export async function startStore(t, more = []) {
  const port = await freePort();
  const words = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", scratchFolder()];
  const env = { PATH: process.env.PATH };
  let child, ended;
  const store = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async start() {
      child = spawn(SERVER, [...words, ...more], { env, stdio: ["ignore", "pipe", "inherit"] });
      ended = once(child, "close");
      let output = "";
      child.stdout.on("data", (text) => (output += text));
      await until(child.stdout, "data", () => /Ready to accept/.test(output));
    },
    signal: (name) => child.kill(name),
    async kill() {
      child.kill("SIGKILL");
      await ended;
    },
    async command(...command) {
      const run = await promisify(execFile)("redis-cli", ["-p", port, ...command], { env });
      return run.stdout.trim();
    },
  };
  t.after(() => store.kill());
  await store.start();
  return store;
}

/** A way to the store that the test can cut, now or after some text, slow down and listen to. */
export async function startRelay(t, store) {
  const sockets = new Set();
  const relay = { isCut: false, cutAfter: "", delayMs: 0, sent: "" };
  const pass = (from, to) => {
    sockets.add(from.setNoDelay());
    const later = (step) => (relay.delayMs ? setTimeout(step, relay.delayMs) : step());
    from.on("data", (data) => relay.isCut || later(() => to.write(data)));
    from.on("error", () => {});
    from.on("close", () => sockets.delete(from) && later(() => to.end()));
  };
  const server = createServer((near) => {
    const far = connect(store.port, "127.0.0.1");
    pass(near, far);
    near.on("data", (data) => {
      relay.sent += data;
      relay.isCut ||= Boolean(relay.cutAfter) && data.includes(relay.cutAfter);
    });
    pass(far, near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  relay.url = `redis://127.0.0.1:${server.address().port}`;
  relay.reset = () => sockets.forEach((socket) => socket.destroy());
  relay.mend = () => {
    Object.assign(relay, { isCut: false, cutAfter: "", delayMs: 0 });
    relay.reset();
  };
  t.after(() => {
    server.close();
    relay.reset();
  });
  return relay;
}

/**
 * A provider that keeps the most calls that any key has had at once in `peak`. A call is answered
 * after `callMs`, or by `finish()` if it asks to be held: `gateway.chat({ hold: true })`.
 */
export async function startCountingProvider(t, callMs = 20) {
  const open = new Set();
  const provider = await startProvider(t, (call) => {
    open.add(call);
    provider.peak = Math.max(provider.peak, [...open].filter((c) => c.key === call.key).length);
    call.closed.then(() => open.delete(call));
    call.finish = () => open.delete(call) && (provider.refusalFor?.(call) ?? answer())(call);
    if (!call.body.hold) setTimeout(call.finish, callMs);
  });
  return Object.assign(provider, { open, peak: 0 });
}

export const clusterOf = async (gateway) => (await gateway.json("/status")).cluster;

/** The states of a gateway's keys, as "ready,resting". */
export const statesOf = async (gateway) => (await gateway.keys()).map(({ state }) => state).join();
export const shows = (gateway, states) =>
  eventually(async () => (await statesOf(gateway)) === states);

/** Resolves once the store has all that the gateway has said, and the gateway all that it knew. */
export async function caughtUp(gateway) {
  assert.equal((await gateway.get("/v1/leases/lease_0000000000000001")).status, 404);
}

/** Resolves once each of the gateways counts `members`, and is in the given state. */
export async function agreed(gateways, { members = gateways.length, degraded = false } = {}) {
  for (const gateway of gateways)
    await eventually(async () => {
      const cluster = await clusterOf(gateway);
      return cluster.members === members && cluster.degraded === degraded;
    });
}

/**
 * Checks the most calls that a key has had since `reset()`. A machine so loaded that a gateway
 * misses the store for a second has cut that gateway off, which allows its share on top.
 */
function watchPeak(t, provider, gateways) {
  const outagesOf = (gateway) => gateway.stderr.split("store cannot be used").length - 1;
  let before;
  return {
    reset() {
      provider.peak = 0;
      before = gateways.map(outagesOf);
    },
    /** `outages` is how many the test itself has given each gateway. */
    is(lanes, { outages = 0 } = {}) {
      if (gateways.every((gateway, at) => outagesOf(gateway) - (before[at] ?? 0) <= outages))
        return assert.equal(provider.peak, lanes);
      t.diagnostic(`a gateway was cut off by chance; a key had ${provider.peak} calls`);
      assert.ok(provider.peak >= lanes && provider.peak <= 2 * lanes);
    },
  };
}

/**
 * A store, a counting provider and gateways with `keys` keys of 2 lanes. If `relayed`, each reaches
 * the store through its own `relay`. `settings` may be a function of the gateway's number.
 */
export async function startCluster(t, options = {}) {
  const { size = 3, keys = 3, callMs, relayed = false, settings = {} } = options;
  const store = await startStore(t);
  const provider = await startCountingProvider(t, callMs);
  const everJoined = [];
  const join = async (number = 0) => {
    const relay = relayed ? await startRelay(t, store) : undefined;
    const gateway = await startGateway(t, {
      ...pool(1, provider, keys, { LANES_PER_KEY: 2 }),
      KEYLANE_REDIS_URL: (relay ?? store).url,
      ...(typeof settings === "function" ? settings(number) : settings),
    });
    everJoined.push(gateway);
    return Object.assign(gateway, { relay });
  };
  const gateways = await Promise.all(Array.from({ length: size }, (_, number) => join(number)));
  await agreed(gateways);
  const peak = watchPeak(t, provider, everJoined);
  peak.reset();
  return { store, provider, gateways, join, peak };
}

/** Agents that call a gateway, one call after another, until `stop()`. Any failure fails the test. */
export function startLoad(gateway, agents) {
  const events = new EventEmitter().setMaxListeners(0);
  const failures = [];
  let finished = 0;
  let isStopped = false;
  const work = async () => {
    while (!isStopped) {
      const reply = await gateway.chat();
      const text = await reply.text();
      assert.equal(reply.status, 200, text);
      finished++;
      events.emit("call");
    }
  };
  const note = (failure) => failures.push(failure) && events.emit("call");
  const running = Array.from({ length: agents }, () => work().catch(note));
  return {
    finished: () => finished,
    /** Resolves once `count` more calls have finished. */
    async advance(count) {
      const goal = finished + count;
      await until(events, "call", () => finished >= goal || failures.length);
      assert.ifError(failures[0]);
    },
    async stop() {
      isStopped = true;
      await Promise.all(running);
      assert.ifError(failures[0]);
    },
  };
}

/** The same on several gateways. */
export function startLoads(gateways, agents) {
  const each = gateways.map((gateway) => startLoad(gateway, agents));
  return {
    each,
    advance: (count) => Promise.all(each.map((load) => load.advance(count))),
    stop: () => Promise.all(each.map((load) => load.stop())),
  };
}

/** Starts calls that stay open; resolves, once the provider has them, with a way to end them. */
export async function holdLanes(gateway, provider, count) {
  const first = provider.calls.length;
  const replies = Array.from({ length: count }, () => gateway.chat({ hold: true }).catch(() => {}));
  await provider.call(first + count - 1);
  const calls = provider.calls.slice(first);
  return () => {
    calls.forEach((call) => call.finish());
    return Promise.all(replies);
  };
}
