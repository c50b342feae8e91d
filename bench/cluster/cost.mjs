// What sharing adds to a request, and what a call costs the store.
import { keylane } from "../cost/contenders.mjs";
import { load, startProvider, startProxy, stopAll } from "../cost/processes.mjs";
import { answering, PATHS, requestBody } from "../cost/traffic.mjs";
import { cpuOf, percentile, printRow, startCluster, urlOf, withSettings } from "./rig.mjs";

/** @typedef {import("../cost/processes.mjs").Server} Server */

const ROUNDS = 5;
const CHAT = { path: PATHS.chat, body: requestBody("chat"), warmUp: 50, windowMs: 1000 };

/** The two take turns in every round, so that a busy spell of the machine hits both. */
export async function measureAddedTime() {
  const provider = await startProvider(answering("chat"));
  const alone = await startProxy((port) => keylane(port, provider));
  const { gateways } = await startCluster(3, (port) => keylane(port, provider));
  printRow("a request's time, µs", "alone", "1 of 3", "added");
  for (const [name, plan] of Object.entries({
    "one at a time": { ...CHAT, concurrency: 1 },
    "1,000 a second": { ...CHAT, concurrency: 64, paceMs: 1 },
  })) {
    /** @type {Awaited<ReturnType<typeof load>>[][]} */
    const rounds = [];
    while (rounds.length < ROUNDS)
      rounds.push([await load(alone, plan), await load(gateways[0], plan)]);
    for (const figure of /** @type {const} */ (["median", "p99"])) {
      const ofRounds = (/** @type {number} */ at) => rounds.map((round) => round[at][figure]);
      const [before, after] = [percentile(ofRounds(0), 50), percentile(ofRounds(1), 50)];
      printRow(`  ${name}, ${figure}`, before, after, after - before);
    }
  }
}

/** @param {Server[]} gateways */
async function finishedBy(gateways) {
  let finished = 0;
  for (const gateway of gateways) {
    const metrics = await (await fetch(urlOf(gateway, "/metrics"))).text();
    finished += Number(metrics.match(/^keylane_requests_total\{exit="finished"\} (\d+)/m)?.[1]);
  }
  return finished;
}

// A busy gateway puts many calls in one batch, which costs the store far less for each. Where
// requests wait, every gateway bids for every lane.
const LOADS = [
  { name: "a call a batch", size: 3, callers: 1, lanes: 300, busy: 1 },
  { name: "flat out", size: 3, callers: 64, lanes: 300 },
  { name: "all lanes taken", size: 3, callers: 64, lanes: 2 },
  { name: "all lanes taken", size: 8, callers: 24, lanes: 2 },
  { name: "all lanes taken, a call a batch", size: 3, callers: 2, lanes: 1, keys: 1 },
  { name: "all lanes taken, a call a batch", size: 8, callers: 2, lanes: 1, keys: 1 },
];

/** `at most` is what the store could take with a core of its own: a second over its time for a call. */
export async function measureCapacity() {
  printRow("calls through one store", "a second", "store µs", "at most");
  for (const { name, size, callers, lanes, busy = size, keys } of LOADS) {
    const provider = await startProvider(answering("chat"));
    const { store, gateways } = await startCluster(size, (port) =>
      withSettings(keylane(port, provider, keys), { KEYLANE_LANES_PER_KEY: `${lanes}` }),
    );
    const plan = { ...CHAT, concurrency: callers, windowMs: 3000 };
    const [cpuBefore, began] = [cpuOf(store), performance.now()];
    await Promise.all(gateways.slice(0, busy).map((gateway) => load(gateway, plan)));
    const [cpu, seconds] = [cpuOf(store) - cpuBefore, (performance.now() - began) / 1000];
    const calls = await finishedBy(gateways);
    const [rate, most] = [calls / seconds, (1e6 * calls) / cpu].map((each) => each.toFixed(0));
    printRow(`  ${size} gateways, ${name}`, rate, cpu / calls, most);
    await stopAll();
  }
}
