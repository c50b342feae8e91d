import assert from "node:assert/strict";
import test from "node:test";
import { runKeylane } from "./harness/index.mjs";
import { fileWith } from "./swarm.mjs";

async function simulate(words, settings) {
  const { code, stdout, stderr } = await runKeylane(["simulate", "--json", ...words], settings);
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout).runs;
}

function envFileWith(keys) {
  const lines = Array.from({ length: keys }, (_, i) => `KEYLANE_API_KEY_${i + 2}=sk-planted-${i}`);
  return fileWith(`KEYLANE_BASE_URL=http://127.0.0.1:9/v1\nKEYLANE_MODEL=m\n${lines.join("\n")}`);
}

test("with no argument it shows every built-in scenario", async () => {
  const { code, stdout } = await runKeylane(["simulate", "--seconds", "30"]);
  assert.equal(code, 0);
  assert.equal(stdout.match(/^[a-z-]+ +\d+ +0 +\d+ +[\d.]+%/gm).length, 7);
});

test("a seed replays, and --seeds runs those that follow it", async () => {
  const runs = await simulate(["flaky", "--seed", "7", "--seeds", "2"]);
  assert.deepEqual(await simulate(["flaky", "--seed", "8"]), [runs[1]]);
  assert.notDeepEqual({ ...runs[0], seed: 8 }, runs[1]);
});

test("what --show prints plays as the built-in does, however it is saved", async () => {
  const { stdout: text } = await runKeylane(["simulate", "--show", "incident"]);
  const [builtin] = await simulate(["incident"]);
  const windows = `\ufeff${text.replaceAll("\n", "\r\n")}`;
  for (const saved of [text, windows, Buffer.from(windows, "utf16le")]) {
    const [run] = await simulate([fileWith(saved)]);
    assert.deepEqual({ ...run, scenario: "incident" }, builtin);
  }
});

test("it shows what three more keys would buy", async () => {
  const [before] = await simulate(["saturated", "--env-file", envFileWith(6)]);
  const [after] = await simulate(["saturated", "--env-file", envFileWith(9)]);
  assert.deepEqual([before.keys, after.keys], [6, 9]);
  assert.ok(Math.abs(after.calls_finished / before.calls_finished - 1.5) < 0.1);
});

test("the user's settings win over a scenario's, but a stray provider key does not", async () => {
  const file = fileWith("KEYLANE_LANES_PER_KEY=1");
  const [run] = await simulate(["saturated", "--env-file", file], { OPENAI_API_KEY: "sk-planted" });
  assert.equal(run.keys, 34);
  assert.ok(Math.abs(run.of_ceiling_percent - 50) < 3);
  const [off] = await simulate(["flaky"], { KEYLANE_FAILOVER: "off" });
  assert.ok(off.turns_lost > 0);
});

test("trouble for a pool that is not there gets a warning", async () => {
  const { code, stderr } = await runKeylane(["simulate", "incident", "--env-file", envFileWith(9)]);
  assert.equal(code, 0);
  assert.match(stderr, /incident:\d+: no effect, since there is no such pool/);
});

test("bad input is named, and nothing is played", async () => {
  const cases = [
    [["incidnet"], 1, /incidnet: No such file.*built-in scenarios are incident, /],
    [[fileWith("agents 3\nlanes many")], 1, /:2: cannot read "lanes many"; write it as: lanes N/],
    [["incident", "--agents", "0"], 2, /--agents/],
    [["incident", "--env-file", "missing.env"], 1, /missing\.env/],
    [["--show", "nothing"], 2, /--show takes one of incident, /],
  ];
  for (const [words, expected, message] of cases) {
    const { code, stdout, stderr } = await runKeylane(["simulate", ...words]);
    assert.deepEqual([code, stdout], [expected, ""]);
    assert.match(stderr, message);
  }
});
