// @ts-check
// A gateway to be measured: with its keys in files, a large ledger, and its loop's turns timed.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join, resolve } from "node:path";
import { scratchFolder, startGateway } from "../../tests/e2e/harness/index.mjs";
import { multiplyLedger, newStateFile } from "../../tests/e2e/harness/leases.mjs";
import { largePools } from "../../tests/e2e/harness/operator.mjs";

/**
 * @typedef {{pools: number, keysInPool: number, ledgerRows: number}} Size
 * @typedef {{after(cleanUp: () => unknown): void}} Scope As a test's context is to the harness.
 * @typedef {{whileRefusing(work: () => Promise<unknown>, code?: number): Promise<void>}} Provider
 * @typedef {Awaited<ReturnType<typeof startRig>>} Rig
 */

const agent = new Agent({ keepAlive: true });

/**
 * It costs a fraction of what fetch() does.
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<{status?: number, text: string}>}
 */
function send(url, body) {
  return new Promise((done, fail) => {
    const call = request(url, { agent, method: body ? "POST" : "GET" }, (reply) => {
      /** @type {Buffer[]} */
      const pieces = [];
      reply.on("data", (piece) => pieces.push(piece)).on("error", fail);
      reply.on("end", () => done({ status: reply.statusCode, text: `${Buffer.concat(pieces)}` }));
    });
    call.on("error", fail).end(body && JSON.stringify(body));
  });
}

/**
 * Gives a state file `rows` copies of the row of a real request that met refusals.
 * @param {Scope} scope
 * @param {Provider} provider
 * @param {Record<string, string>} settings
 * @param {number} rows
 */
async function fillLedger(scope, provider, settings, rows) {
  const gateway = await startGateway(scope, settings);
  await provider.whileRefusing(async () => (await gateway.chat()).text());
  for (const { index, strikes } of await gateway.keys())
    if (strikes) await gateway.post(`/admin/keys/${index}/reset`);
  await gateway.stop();
  multiplyLedger(settings.KEYLANE_STATE, rows);
}

/**
 * @param {Scope} scope
 * @param {Provider} provider
 * @param {Size} size
 */
export async function startRig(scope, provider, { pools, keysInPool, ledgerRows }) {
  /** @type {Record<string, string>} */
  const settings = { ...largePools(provider, pools, keysInPool), KEYLANE_STATE: newStateFile() };
  await fillLedger(scope, provider, { ...settings, KEYLANE_MAX_ATTEMPTS: "2" }, ledgerRows);
  const TURNS_FILE = join(scratchFolder(), "turns");
  writeFileSync(TURNS_FILE, Buffer.alloc(16));
  const LD_PRELOAD = resolve("build/libbench_turns.so");
  const gateway = await startGateway(scope, { ...settings, TURNS_FILE, LD_PRELOAD });
  const keyFiles = Object.keys(settings).filter((name) => name.endsWith("API_KEY_FILE"));
  return {
    gateway,
    provider,
    settings,
    keyCount: pools * keysInPool,
    keyFiles: keyFiles.map((name) => settings[name]),
    /**
     * A POST if there is a body. Resolves with the reply's text.
     * @param {string} path
     * @param {object} [body]
     */
    async call(path, body, status = 200) {
      const reply = await send(gateway.url + path, body);
      assert.equal(reply.status, status, reply.text);
      return reply.text;
    },
    /** The longest turn since the last time that this was asked, in milliseconds. */
    takeLongestTurn() {
      const bytes = readFileSync(TURNS_FILE);
      writeFileSync(TURNS_FILE, Buffer.alloc(16), { flag: "r+" });
      const [cpu, clock] = [0, 8].map((at) => Number(bytes.readBigInt64LE(at)) / 1e6);
      return { cpu, clock };
    },
  };
}
