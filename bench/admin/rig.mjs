// A gateway to be measured: with its keys in files, a large ledger, and its loop's turns timed.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { join, resolve } from "node:path";
import { scratchFolder, startGateway } from "../../tests/e2e/harness/index.mjs";
import { multiplyLedger, newStateFile } from "../../tests/e2e/harness/leases.mjs";
import { largePools } from "../../tests/e2e/harness/operator.mjs";

const agent = new Agent({ keepAlive: true });

/** Resolves with `{status, text}`. It costs a fraction of what fetch() does. */
function send(url, body) {
  return new Promise((done, fail) => {
    const call = request(url, { agent, method: body ? "POST" : "GET" }, (reply) => {
      const pieces = [];
      reply.on("data", (piece) => pieces.push(piece)).on("error", fail);
      reply.on("end", () => done({ status: reply.statusCode, text: `${Buffer.concat(pieces)}` }));
    });
    call.on("error", fail).end(body && JSON.stringify(body));
  });
}

/** Gives a state file `rows` copies of the row of a real request that met refusals. */
async function fillLedger(scope, provider, settings, rows) {
  const gateway = await startGateway(scope, settings);
  await provider.whileRefusing(async () => (await gateway.chat()).text());
  for (const { index } of await gateway.keys().then((keys) => keys.filter((key) => key.strikes)))
    await gateway.post(`/admin/keys/${index}/reset`);
  await gateway.stop();
  multiplyLedger(settings.KEYLANE_STATE, rows);
}

export async function startRig(scope, provider, { pools, keysInPool, ledgerRows }) {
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
    /** A POST if there is a body. Resolves with the reply's text. */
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
