import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readdirSync } from "node:fs";
import test from "node:test";
import OpenAI from "openai";
import { launch, runKeylane, scratchFolder } from "./harness/index.mjs";
import { fileWith, playThroughGateways } from "./swarm.mjs";

const QUICK = "duration 2s\nagents 8\nkeys 6, 4\ncall-time 60-120ms\nlatency 5ms\npause 5ms\n";
// Agents do not retry a stream that has begun, so without failover these lose turns at once.
const TROUBLE = `${QUICK}error-event pool 1 keys 1-2\nbroken 5%\ndelivery whole\n`;

async function demoFigures(scenario) {
  const { code, stdout } = await runKeylane(["demo", "--json", "--scenario", fileWith(scenario)]);
  assert.equal(code, 0);
  return JSON.parse(stdout);
}

test("turns are lost without failover, and none with it", async () => {
  const { pinned, failover_off, failover_on } = await demoFigures(TROUBLE);
  assert.ok(pinned.turns_lost > 0 && failover_off.turns_lost > 0);
  assert.equal(failover_on.turns_lost, 0);
  assert.ok(failover_on.turns_finished > 0 && failover_on.calls_refused > 0);
});

test("with no trouble nothing is lost or refused on any side", async () => {
  const figures = await demoFigures(`${QUICK}set KEYLANE_LANES_PER_KEY=2`);
  for (const side of [figures.pinned, figures.failover_off, figures.failover_on]) {
    assert.deepEqual([side.turns_lost, side.calls_refused], [0, 0]);
    assert.ok(side.cached_percent > 0 && side.cached_percent < 77);
  }
});

test("the incident ends in a table, and touches nothing of the user's", async () => {
  const home = scratchFolder();
  const users = {
    HOME: home,
    XDG_STATE_HOME: home,
    KEYLANE_BASE_URL: "http://127.0.0.1:9/v1",
    KEYLANE_API_KEY: "sk-planted",
    KEYLANE_TOKEN: "sk-planted-token",
    KEYLANE_LISTEN: "nonsense",
    KEYLANE_FAILOVER: "off",
    HTTPS_PROXY: "nonsense",
  };
  const { code, stdout, stderr } = await runKeylane(["demo", "--seconds", "1"], users);
  assert.deepEqual([code, stderr], [0, ""]);
  assert.match(stdout, /^incident: .*\n32 agents for 1 s on 24 \+ 10 keys/);
  assert.match(stdout, /^ +1s( +\d+){6}$/m);
  assert.match(
    stdout,
    /finished +lost.*\nno gateway +\d+ +[1-9].*\nfailover off.*\nfailover on +\d+ +0 /,
  );
  assert.ok(!stdout.includes("\x1b"));
  assert.deepEqual(readdirSync(home), []);
});

test("--stay serves its curl line, an SDK and the dashboard's data until it is stopped", async (t) => {
  const demo = launch(["demo", "--stay", "--scenario", fileWith(TROUBLE)]);
  t.after(() => demo.child.kill("SIGKILL"));
  const [, url, curl] = await demo.printed(/stays up.*\nDashboard: (\S+)\/\n.*\n +(curl .*)\n/);
  const streamed = execSync(`${curl} -s -H 'x-keylane-stream: whole'`, {
    env: { PATH: process.env.PATH },
  });
  assert.match(streamed.toString(), /x-keylane-trail: .*=ok[^]*"cached_tokens"[^]*\[DONE\]/);

  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "any", maxRetries: 0 });
  const ask = () =>
    client.chat.completions.create({
      model: "auto",
      messages: [{ role: "user", content: "x".repeat(400) }],
    });
  const first = await ask();
  assert.match(first.choices[0].message.content, /^Hello from a fake provider/);
  assert.equal(first.usage.prompt_tokens, 100);
  assert.equal(first.usage.prompt_tokens_details.cached_tokens, 0);
  let cached = 0;
  for (let tries = 0; tries < 50 && !cached; tries++)
    cached = (await ask()).usage.prompt_tokens_details.cached_tokens;
  assert.equal(cached, 100);

  assert.equal((await (await fetch(`${url}/admin/keys`)).json()).keys.length, 10);
  demo.child.kill("SIGINT");
  await demo.ended;
  assert.deepEqual([demo.code, demo.stderr], [0, ""]);
});

test("an interrupted demo stops cleanly", async () => {
  const demo = launch(["demo"]);
  await demo.printed(/in trouble/);
  demo.child.kill("SIGINT");
  await demo.ended;
  assert.deepEqual([demo.code, demo.stderr], [130, ""]);
});

test("a scenario plays over several serve processes", async (t) => {
  const settings = { KEYLANE_LANES_PER_KEY: "1" };
  const figures = await playThroughGateways(t, [fileWith(TROUBLE)], { gateways: 2, settings });
  assert.equal(figures.turns_lost, 0);
  assert.ok(figures.turns_finished > 0 && figures.calls_refused > 0);
});
