// The gateway under real caps on memory and descriptors. The sanitizers cannot run under the first,
// so this takes the optimised build.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import test from "node:test";
import { fileURLToPath } from "node:url";

process.env.PROGRAM = fileURLToPath(new URL("../../build/keylane", import.meta.url));
const { answer, exitOf, pool, prompt, startGateway, startProvider } =
  await import("./harness/index.mjs");

const MIB = 1 << 20;

const cap = (gateway, limit) => execFileSync("prlimit", ["--pid", `${gateway.child.pid}`, limit]);

const dataBytes = ({ child }) =>
  1024 * Number(readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmData:\s*(\d+)/)[1]);

/** A gateway that has served once, and whose provider answers no further call until `open()`. */
async function start(t, settings) {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  const provider = await startProvider(t, async (call) => {
    if (provider.calls.length > 1) await opened;
    return answer()(call);
  });
  const keys = pool(1, provider, 2, { LANES_PER_KEY: 100 });
  const gateway = await startGateway(t, { ...keys, ...settings });
  await (await gateway.chat()).text();
  return { gateway, open };
}

/** Sends `count` calls at once. Each is served, or told to come back; no key suffers for it. */
async function assertSomeAreRefused({ gateway, open }, count, text) {
  const body = JSON.stringify(prompt("chat", {}, text));
  const call = async () => {
    const reply = await gateway.post("/v1/chat/completions", body);
    const words = await reply.text();
    if (reply.status === 200) return assert.match(words, /Hello there/);
    open();
    assert.equal(reply.status, 503, words);
    assert.ok(reply.headers.has("retry-after"), words);
    return exitOf(reply);
  };
  const exits = await Promise.all(Array.from({ length: count }, call));
  assert.ok(exits.some(Boolean), "none was refused");
  assert.ok(exits.includes(undefined), "none was served");
  for (const { state, strikes, in_flight } of await gateway.keys())
    assert.deepEqual([state, strikes, in_flight], ["ready", 0, 0]);
  assert.match(await (await gateway.post("/v1/chat/completions", body)).text(), /Hello there/);
}

test("bodies beyond the budget are refused, and the others are served", async (t) => {
  const rig = await start(t, { KEYLANE_MAX_HELD_MB: "64" });
  await assertSomeAreRefused(rig, 12, "x".repeat(10 * MIB));
});

test("under a cap on memory single requests fail, and not the process", async (t) => {
  const rig = await start(t);
  cap(rig.gateway, `--data=${dataBytes(rig.gateway) + 64 * MIB}`);
  await assertSomeAreRefused(rig, 12, "x".repeat(10 * MIB));
});

test("under a cap on descriptors single requests fail, and not the process", async (t) => {
  const rig = await start(t, { KEYLANE_WAIT_SECONDS: "1" });
  cap(rig.gateway, "--nofile=80");
  await assertSomeAreRefused(rig, 40, "Hi");
});
