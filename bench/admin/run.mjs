// @ts-check
// Times what dispatchers and operators ask of a gateway, at 34 and at 16,384 keys, and the longest
// turn of the loop that each causes. A star marks a turn that takes more CPU than the budget.
import { setTimeout as delay } from "node:timers/promises";
import { answer, refuse, startProvider } from "../../tests/e2e/harness/index.mjs";
import { operations } from "./operations.mjs";
import { startRig } from "./rig.mjs";

/** @import { Operation } from "./operations.mjs" */
/** @import { Provider, Rig, Scope, Size } from "./rig.mjs" */

const BUDGET_MS = 10;
const SIZES = [
  { pools: 2, keysInPool: 17, ledgerRows: 200_000 },
  { pools: 16, keysInPool: 1024, ledgerRows: 200_000 },
];
const SAVED_WITHIN_MS = 1000; // what an operation leaves for the store counts as its own

/** @type {(() => unknown)[]} */
const cleanUps = [];
/** @type {Scope} */
const scope = { after: (cleanUp) => cleanUps.push(cleanUp) };

/** @returns {Promise<Provider>} */
async function startBenchProvider() {
  const provider = await startProvider(scope, answer(), { tls: false });
  /** @type {Provider["whileRefusing"]} */
  const whileRefusing = async (work, code = 1305) => {
    provider.reply = refuse(code);
    await work();
    provider.reply = answer();
  };
  return Object.assign(provider, { whileRefusing });
}

/**
 * @param {Rig} rig
 * @param {Operation} operation
 */
async function measure(rig, { times, callers = 1, run }) {
  /** @type {number[]} */
  const durations = [];
  let begun = 0;
  const caller = async () => {
    while (begun < times) {
      const start = performance.now();
      await run(rig, begun++);
      durations.push(performance.now() - start);
    }
  };
  rig.takeLongestTurn();
  await Promise.all(Array.from({ length: callers }, caller));
  await delay(SAVED_WITHIN_MS);
  return { median: durations.sort((a, b) => a - b)[times >> 1], ...rig.takeLongestTurn() };
}

/** @type {(name: string, ...cells: string[]) => void} */
const printRow = (name, ...cells) =>
  console.log(name.padEnd(46) + cells.map((cell) => cell.padStart(16)).join(""));

/**
 * @param {Provider} provider
 * @param {Size} size
 */
async function measureSize(provider, size) {
  const rig = await startRig(scope, provider, size);
  const megabytes = (await rig.gateway.json("/admin/overview")).store.bytes / 1e6;
  console.log(
    `\n${rig.keyCount} keys; ${size.ledgerRows} ledger rows in ${megabytes.toFixed()} MB`,
  );
  printRow("Milliseconds", "median time", "longest turn,", "longest turn,");
  printRow("", "of one", "CPU", "clock");
  for (const operation of operations(rig)) {
    const { median, cpu, clock } = await measure(rig, operation);
    const name = cpu > BUDGET_MS ? `${operation.name} *` : operation.name;
    printRow(name, ...[median, cpu, clock].map((ms) => ms.toFixed(2)));
  }
  await rig.gateway.stop();
}

try {
  const provider = await startBenchProvider();
  for (const size of SIZES) await measureSize(provider, size);
  console.log(`\nA star marks a turn of more than ${BUDGET_MS} ms of CPU.`);
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
