// Many requests through the sanitized gateway while providers misbehave, callers leave and the
// settings reload. SOAK_REQUESTS sets how many, and SOAK_SEED the chances.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { Agent } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import {
  eventually,
  pool,
  scratchFolder,
  secretOf,
  startGateway,
  startProvider,
} from "../e2e/harness/index.mjs";
import { MARKS, chaoticCall, chaoticProvider, dice, rightAnswer } from "./chaos.mjs";

const REQUESTS = Number(process.env.SOAK_REQUESTS ?? 20_000);
const SEED = Number(process.env.SOAK_SEED ?? 1);
const CALLERS = 128;
const KEYS_IN_A_POOL = 48;
const REQUESTS_BETWEEN_RELOADS = 300;

const residentKib = (pid) =>
  Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmRSS:\s*(\d+)/)[1]);

function socketCount(pid) {
  const isSocket = (name) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${name}`).startsWith("socket:");
    } catch {
      return false; // closed since it was listed
    }
  };
  return readdirSync(`/proc/${pid}/fd`).filter(isSocket).length;
}

/** Each generation drops a quarter of the keys, so that closed ones do not pile up. */
function writeSettings(path, providers, generation) {
  const lines = providers.flatMap((provider, at) => {
    const keys = Array.from({ length: KEYS_IN_A_POOL }, (_, position) => [
      `API_KEY_${position + 2}`,
      secretOf(at + 1, (generation * KEYS_IN_A_POOL) / 4 + position),
    ]);
    const more = { CONTEXT: 1000 * (at + 1), ...Object.fromEntries(keys) };
    return Object.entries(pool(at + 1, provider, 0, more)).map((pair) => pair.join("="));
  });
  writeFileSync(`${path}.new`, lines.join("\n"));
  renameSync(`${path}.new`, path);
}

/** An answer is exactly the caller's own, or a named ending after nothing but a start of that. */
function checkOutcome({ dialect, stream, mark, left, status, headers, text }) {
  const what = `${mark} ${dialect} ${status}: ${text}`;
  assert.ok(
    (text.match(MARKS) ?? []).every((seen) => seen === mark),
    what,
  );
  assert.doesNotMatch(text + JSON.stringify(headers), /sk-planted/);
  if (left) return "left";
  if (status !== 200) return headers["x-keylane-exit"] ?? assert.fail(what);
  const right = rightAnswer(dialect, stream, mark);
  const error = text.indexOf("event: error\n");
  if (error >= 0) {
    assert.ok(right.startsWith(text.slice(0, error)), what);
    assert.match(text.slice(error), /stream_broken/);
    return "stream_broken";
  }
  // Only what follows the answer's finish reason may be missing.
  const isComplete = /"finish_reason":"stop"|"end_turn"|"status":"completed","error"/.test(text);
  assert.ok(isComplete && right.startsWith(text.trimEnd()) && (stream || text === right), what);
  return "finished";
}

/** Takes request ids from the log as it comes, so that it is never held whole. */
function followLog(gateway) {
  const endings = new Map();
  let partial = "";
  gateway.child.stderr.on("data", (text) => {
    const lines = (partial + text).split("\n");
    partial = lines.pop();
    for (const line of lines) {
      assert.doesNotMatch(line, /sk-planted|dropped_lines|reload refused/);
      const id = line.match(/ id=req_(\w{13})/)?.[1];
      if (id) endings.set(parseInt(id, 16), (endings.get(parseInt(id, 16)) ?? 0) + 1);
    }
    gateway.stderr = gateway.stderr.slice(-30_000);
  });
  return endings;
}

test(`${REQUESTS} requests, seed ${SEED}`, { timeout: 120_000 + 5 * REQUESTS }, async (t) => {
  const roll = dice(SEED);
  const providers = [
    await startProvider(t, chaoticProvider(roll)),
    await startProvider(t, chaoticProvider(roll), { tls: false }),
  ];
  const folder = scratchFolder();
  const envFile = join(scratchFolder(), ".env");
  writeSettings(envFile, providers, 0);
  const settings = {
    KEYLANE_STATE: join(folder, "state.db"),
    KEYLANE_LOG_REQUESTS: "all",
    KEYLANE_STALL_SECONDS: "0.5",
    KEYLANE_WAIT_SECONDS: "0.5",
    // Freed memory is reused soon, so that growth of the process is our own.
    ASAN_OPTIONS: "quarantine_size_mb=8",
  };
  const gateway = await startGateway(t, settings, ["--env-file", envFile]);
  const { pid } = gateway.child;
  const idleSockets = socketCount(pid);
  const endings = followLog(gateway);

  const agent = new Agent({ keepAlive: true });
  const [answered, tally, memory] = [[], {}, []];
  let next = 0;
  const caller = async () => {
    while (next < REQUESTS) {
      const number = ++next;
      if (number % REQUESTS_BETWEEN_RELOADS === 0) {
        writeSettings(envFile, providers, number / REQUESTS_BETWEEN_RELOADS);
        gateway.child.kill("SIGHUP");
        for (const provider of providers) provider.calls.length = 0;
      }
      if (number % Math.ceil(REQUESTS / 10) === 0) memory.push(residentKib(pid));
      const outcome = await chaoticCall(gateway.port, agent, number, roll);
      const name = checkOutcome(outcome);
      tally[name] = (tally[name] ?? 0) + 1;
      const id = outcome.headers?.["x-keylane-request-id"];
      if (id) answered.push(parseInt(id.slice(4, 17), 16));
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  t.diagnostic(`outcomes ${JSON.stringify(tally)}`);
  t.diagnostic(`resident KiB at each tenth: ${memory.join(" ")}`);
  assert.ok(tally.finished > REQUESTS / 2, "too few finished for the soak to mean much");
  assert.ok(memory.at(-1) < 1.25 * memory[4], "memory grew in the second half");

  agent.destroy();
  for (const { server } of providers) server.closeAllConnections();
  await eventually(() => socketCount(pid) === idleSockets);
  assert.ok((await gateway.keys()).every(({ in_flight }) => in_flight === 0));
  await gateway.waiting(0);
  for (const path of ["/status", "/metrics", "/admin/keys", "/admin/ledger"])
    assert.doesNotMatch(await (await gateway.get(path)).text(), /sk-planted|mark-\d/);

  await gateway.stop();
  assert.ok(
    answered.every((id) => endings.has(id)),
    "an answered request has no ending",
  );
  assert.ok(
    [...endings.values()].every((count) => count === 1),
    "a request ended twice",
  );
  assert.ok(endings.size <= REQUESTS);
  for (const name of readdirSync(folder))
    assert.doesNotMatch(readFileSync(join(folder, name), "latin1"), /sk-planted|mark-\d/);
});
