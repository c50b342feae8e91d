// A store and its gateways, on loopback.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, newFolder, start, startProxy } from "../cost/processes.mjs";

/** @typedef {import("../cost/processes.mjs").Server} Server */
/** @typedef {(port: number) => import("../cost/processes.mjs").Command} CommandFor */

const STORE_PROGRAM = process.env.STORE_PROGRAM ?? "redis-server";
const PATIENCE_MS = 30_000;

/** @param {Server} server @param {string} path */
export const urlOf = ({ port }, path = "") => `http://127.0.0.1:${port}${path}`;

/** @param {Server} gateway @param {(status: any) => boolean} isWanted */
export async function awaitStatus(gateway, isWanted) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!isWanted(await (await fetch(urlOf(gateway, "/status"))).json())) {
    if (performance.now() > deadline) throw new Error(`a gateway never showed ${isWanted}`);
    await sleep(5);
  }
}

/** @returns {Promise<Server>} */
async function startStore() {
  const port = await freePort();
  const args = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", newFolder()];
  const child = start(STORE_PROGRAM, args);
  const input = /** @type {import("node:stream").Readable} */ (child.stdout);
  for await (const line of createInterface({ input }))
    if (line.includes("Ready to accept")) return { port, child };
  throw new Error(`${STORE_PROGRAM} did not start`);
}

/** Resolves once all gateways know of each other. @param {number} size @param {CommandFor} alone */
export async function startCluster(size, alone) {
  const store = await startStore();
  const KEYLANE_REDIS_URL = `redis://127.0.0.1:${store.port}`;
  /** @type {CommandFor} */
  const joined = (port) => withSettings(alone(port), { KEYLANE_REDIS_URL });
  const gateways = [];
  while (gateways.length < size) gateways.push(await startProxy(joined));
  for (const gateway of gateways)
    await awaitStatus(gateway, ({ cluster }) => cluster.members === size && !cluster.degraded);
  return { store, gateways };
}

/** @param {ReturnType<CommandFor>} command @param {Record<string, string>} settings */
export const withSettings = (command, settings) => ({
  ...command,
  env: { ...command.env, ...settings },
});

/** The time that its main thread has run, in microseconds. @param {Server} server */
export const cpuOf = ({ child }) =>
  parseInt(readFileSync(`/proc/${child.pid}/schedstat`, "utf8")) / 1000;

/** @param {number[]} figures @param {number} percent */
export const percentile = (figures, percent) =>
  [...figures].sort((a, b) => a - b)[Math.floor(((figures.length - 1) * percent) / 100)];

/** @param {string} name @param {(string | number)[]} cells */
export function printRow(name, ...cells) {
  const texts = cells.map((cell) => (typeof cell === "number" ? cell.toFixed(1) : cell));
  console.log(name.padEnd(46) + texts.map((text) => text.padStart(12)).join(""));
}
