// How soon one gateway acts on what another has done. Each time is taken outside, from the cause at
// one gateway to its effect on a request that waits at the other.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { KEYLANE, newFolder } from "../cost/processes.mjs";
import { PATHS, requestBody } from "../cost/traffic.mjs";
import { awaitStatus, percentile, printRow, startCluster, urlOf } from "./rig.mjs";

/** @typedef {import("../cost/processes.mjs").Server} Server */
/** @typedef {import("node:http").ServerResponse} Call */

const SAMPLES = 200;
const ANSWER = { choices: [{ message: { content: "Hi" }, finish_reason: "stop" }] };

/** @param {Call} call @param {number} status @param {unknown} body */
function reply(call, status = 200, body = ANSWER, headers = {}) {
  call.writeHead(status, { "content-type": "application/json", ...headers });
  call.end(JSON.stringify(body));
}

/** Resolves with the reply's status. @param {Server} gateway @param {string} path */
async function post(gateway, path = PATHS.chat) {
  const response = await fetch(urlOf(gateway, path), { method: "POST", body: requestBody("chat") });
  await response.arrayBuffer();
  return response.status;
}

/** @template T @param {() => Promise<T>} action @returns {Promise<[number, T]>} */
async function timed(action) {
  const began = performance.now();
  const result = await action();
  return [performance.now() - began, result];
}

/** Three gateways with one lane between them, and a provider that answers only when told to. */
async function startStage() {
  const provider = createServer((request) => request.resume()).listen(0, "127.0.0.1");
  await once(provider.unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (provider.address());
  const { gateways } = await startCluster(3, (listen) => ({
    program: KEYLANE,
    args: ["serve"],
    env: {
      HOME: newFolder(),
      KEYLANE_LISTEN: `127.0.0.1:${listen}`,
      KEYLANE_BASE_URL: `http://127.0.0.1:${port}/v1`,
      KEYLANE_MODEL: "bench",
      KEYLANE_API_KEY: "sk-bench-0123456789abcdef",
      KEYLANE_LANES_PER_KEY: "1",
    },
  }));
  const [here, there] = gateways;
  /** @returns {Promise<Call>} */
  const nextCall = async () =>
    (await once(provider, "request", { signal: AbortSignal.timeout(30_000) }))[1];
  return {
    here,
    there,
    nextCall,
    /** `here` takes the lane, and a request waits for it `there`. */
    async occupy() {
      const holder = post(here).catch(() => 0);
      const call = await nextCall();
      const waiter = post(there);
      await awaitStatus(there, ({ waiting }) => waiting === 1);
      return { holder, call, waiter };
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof startStage>>} Stage */

/** @param {Stage} stage @param {Promise<number>} waiter @param {() => unknown} cause */
async function untilCalled(stage, waiter, cause) {
  const [ms, [call]] = await timed(() => Promise.all([stage.nextCall(), cause()]));
  reply(call);
  assert.equal(await waiter, 200);
  return ms;
}

/** @param {Stage} stage */
async function freedLane(stage) {
  const { call, waiter } = await stage.occupy();
  return untilCalled(stage, waiter, () => reply(call));
}

/** @param {Stage} stage */
async function quota(stage) {
  const { call, waiter } = await stage.occupy();
  const [ms, status] = await timed(() => (reply(call, 402, {}), waiter));
  assert.equal(status, 402);
  await post(stage.there, "/admin/keys/0/reset");
  await awaitStatus(stage.here, ({ keys }) => keys.ready === 1);
  return ms;
}

/** @param {Stage} stage */
async function reset(stage) {
  const { holder, call, waiter } = await stage.occupy();
  reply(call, 429, {}, { "retry-after": "60" });
  await holder;
  return untilCalled(stage, waiter, () => post(stage.here, "/admin/keys/0/reset"));
}

export async function measureNews() {
  const stage = await startStage();
  printRow("from one gateway to another, ms", "median", "p99", "longest");
  for (const [name, sample] of Object.entries({
    "a freed lane starts a waiter": freedLane,
    "a spent quota ends a waiter": quota,
    "an operator's reset starts a waiter": reset,
  })) {
    /** @type {number[]} */
    const times = [];
    while (times.length < SAMPLES) times.push(await sample(stage));
    printRow(`  ${name}`, ...[50, 99, 100].map((percent) => percentile(times, percent)));
  }
  const { waiter } = await stage.occupy();
  const ms = await untilCalled(stage, waiter, () => stage.here.child.kill("SIGKILL"));
  printRow("  a killed gateway's lane starts a waiter", ms);
}
