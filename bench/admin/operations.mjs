// @ts-check
// What is measured, in order: each leaves the gateway as the next one needs it. An operation is
// `run(rig, number)`, repeated `times`, by `callers` at once.
import assert from "node:assert/strict";
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { eventually, prompt, runKeylane } from "../../tests/e2e/harness/index.mjs";
import { query } from "../../tests/e2e/harness/leases.mjs";

/** @import { Rig } from "./rig.mjs" */

/**
 * @typedef {object} Operation
 * @property {string} name
 * @property {number} times
 * @property {number} [callers]
 * @property {(rig: Rig, number: number) => Promise<unknown>} run
 */

const LANES_PER_KEY = 2;
/** @type {string[]} */
const leases = [];

/** @type {(name: string, path: string) => Operation} */
const get = (name, path) => ({ name, times: 20, run: (rig) => rig.call(path) });
/** @param {Rig} rig */
const status = async (rig) => JSON.parse(await rig.call("/status"));
/** @type {Operation["run"]} */
const chat = (rig, number) =>
  rig.call("/v1/chat/completions", prompt("chat", {}, `conversation ${number}`));

/**
 * @param {Rig} rig
 * @param {number} [ttl_seconds]
 */
async function grant(rig, ttl_seconds) {
  const reply = await rig.call("/v1/leases", { claim: crypto.randomUUID(), ttl_seconds }, 201);
  leases.push(JSON.parse(reply).id);
}

/** @param {Rig} rig */
const end = (rig) => rig.call(`/v1/leases/${leases.pop()}/end`, { completed: true });

/**
 * Fills every lane with leases that all run out in the same moment, and waits for that.
 * @param {Rig} rig
 */
async function expireTogether(rig) {
  let left = rig.keyCount * LANES_PER_KEY;
  const moment = Date.now() + 1000 + left; // a grant takes well under a millisecond
  const dispatch = async () => {
    while (left-- > 0) await grant(rig, Math.max((moment - Date.now()) / 1000, 0.1));
  };
  await Promise.all(Array.from({ length: 16 }, dispatch));
  await delay(moment - Date.now());
  await eventually(() => query(rig.settings.KEYLANE_STATE, "SELECT count(*) FROM leases") === "0");
  leases.length = 0;
}

/** @param {Rig} rig */
async function reload(rig) {
  const count = () => rig.gateway.stderr.split("settings reloaded").length;
  const before = count();
  rig.gateway.child.kill("SIGHUP");
  await eventually(() => count() > before);
}

/**
 * Turns every secret into another, and back again the next time.
 * @param {string[]} files
 */
function swapKeys(files) {
  for (const file of files) {
    const swapped = readFileSync(file, "utf8").replace(/-[xy]$/gm, (end) =>
      end === "-x" ? "-y" : "-x",
    );
    writeFileSync(`${file}.new`, swapped, { mode: 0o600 });
    renameSync(`${file}.new`, file);
  }
}

/** @param {Rig} rig */
async function spendEveryKey(rig) {
  const spend = async () => {
    while ((await rig.gateway.get("/readyz")).ok) await (await rig.gateway.chat()).text();
  };
  await rig.provider.whileRefusing(() => Promise.all(Array.from({ length: 8 }, spend)), 1113);
}

/**
 * Two reloads. The keys are spent, so the second must bring their state back from the file.
 * @param {Rig} rig
 * @param {string[]} files
 */
async function leaveAndReturn(rig, files) {
  const leaving = (rig.keyCount * files.length) / rig.keyFiles.length;
  for (const spent of [rig.keyCount - leaving, rig.keyCount]) {
    swapKeys(files);
    await reload(rig);
    await eventually(async () => (await status(rig)).keys.quota === spent);
  }
}

/** @param {Rig} rig */
async function loseTheFile(rig) {
  const file = rig.settings.KEYLANE_STATE;
  rmSync(dirname(file), { recursive: true });
  await rig.call("/admin/ledger");
  await eventually(() => Number(query(file, "SELECT count(*) FROM keys")) >= rig.keyCount);
}

/** @type {(rig: Rig) => Operation[]} */
export const operations = ({ keyCount }) => [
  { name: "grant a lease", times: 50, run: (rig) => grant(rig) },
  { name: "end a lease", times: 50, run: end },
  get("ledger: by request id", "/admin/ledger?request_id=req_0000000000000100"),
  get("ledger: by claim", "/admin/ledger?claim=task-25"),
  get(
    "ledger: 1,000 rows by exit and time",
    "/admin/ledger?exit=provider_overloaded&until=1m&limit=1000",
  ),
  get("ledger: two filters, no match", "/admin/ledger?exit=provider_overloaded&type=lease"),
  { name: "calls on every key, and saving totals", times: keyCount, callers: 16, run: chat },
  get("ledger: 1,000 totals", "/admin/ledger/totals?limit=1000"),
  { name: "a lease on every lane, all expiring at once", times: 1, run: expireTogether },
  {
    name: "grant on every lane, 16 at once",
    times: keyCount * LANES_PER_KEY,
    callers: 16,
    run: (rig) => grant(rig),
  },
  { name: "refuse a lease", times: 20, run: (rig) => rig.call("/v1/leases", { claim: "x" }, 429) },
  { name: "every key runs out, and saving that", times: 1, run: spendEveryKey },
  get("/status", "/status"),
  get("/metrics", "/metrics"),
  get("/admin/keys", "/admin/keys"),
  get("/admin/overview", "/admin/overview"),
  get("the dashboard's data", "/admin/dashboard/5m"),
  {
    name: "keylane check (its own process)",
    times: 10,
    run: async (rig) => assert.equal((await runKeylane(["check"], rig.settings)).code, 0),
  },
  { name: "reload, same keys", times: 5, run: reload },
  {
    name: "reloads that swap one pool's keys, and back",
    times: 3,
    run: (rig) => leaveAndReturn(rig, rig.keyFiles.slice(-1)),
  },
  {
    name: "reloads that swap all keys, and back",
    times: 1,
    run: (rig) => leaveAndReturn(rig, rig.keyFiles),
  },
  { name: "save everything to a new file", times: 1, run: loseTheFile },
  { name: "end every lease, 16 at once", times: keyCount * LANES_PER_KEY, callers: 16, run: end },
];
