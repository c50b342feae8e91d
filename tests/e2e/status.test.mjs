// `keylane status` and `keylane keys`, against a running gateway.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import {
  PROGRAM,
  freePort,
  launch,
  refuse,
  respond,
  runKeylane,
  startProvider,
} from "./harness/index.mjs";
import { startTroubledGateway } from "./harness/operator.mjs";

const at = ({ port }) => ({ KEYLANE_LISTEN: `127.0.0.1:${port}` });

test("status says which keys are out, why and until when", async (t) => {
  const { gateway, finished } = await startTroubledGateway(t, { KEYLANE_TYPO: "1" });
  const { code, stdout } = await runKeylane(["status"], at(gateway));
  assert.equal(code, 0);
  assert.match(stdout, /^No request was lost in the last 5 minutes\.\nKeys ready: 3 of 7\./);
  assert.match(stdout, /^settings: KEYLANE_TYPO/m);
  assert.match(stdout, /^1 +quota +zai code 1113 +[\d:-]+ \(\d\d:\d\d:\d\d\) +0-1$/m);
  assert.match(stdout, /^1 +invalid +http 401 .* 2$/m);
  assert.match(stdout, /^1 +1 +1 +2 +1 +0 +0 +2 +model-1 at localhost:\d+$/m);
  assert.match(stdout, new RegExp(`^since the start +${finished} .* 40%$`, "m"));
  assert.ok(!stdout.includes("\x1b"));
});

test("status names lost requests, and fails when no key can serve", async (t) => {
  const { gateway, provider } = await startTroubledGateway(t);
  provider.reply = refuse(1113);
  await gateway.post("/admin/keys/3/disable");
  const id = (await gateway.chat()).headers.get("x-keylane-request-id");
  const { code, stdout } = await runKeylane(["status"], at(gateway));
  assert.equal(code, 1);
  assert.match(stdout, /^No key can serve\. Requests were lost/);
  assert.match(stdout, new RegExp(`${id} +provider quota exhausted`));
  assert.match(stdout, /^1 +disabled +an operator +when enabled +3$/m);
});

test("status is coloured on a terminal, unless NO_COLOR is set", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  const onTerminal = (more) => {
    const env = { ...at(gateway), TERM: "xterm", PROGRAM, ...more };
    return String(
      spawnSync("/usr/bin/script", ["-qec", '"$PROGRAM" status', "/dev/null"], { env }).stdout,
    );
  };
  assert.ok(onTerminal({}).includes("\x1b[31m"));
  assert.match(onTerminal({ NO_COLOR: "1" }), /^No request was lost[\w\s.,:%()-]+$/);
});

test("--watch follows the gateway, and outlasts it", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  const table = launch(["status", "--watch"], at(gateway));
  const lines = launch(["status", "--watch", "--json"], at(gateway));
  t.after(() => [table, lines].forEach((run) => run.child.kill()));
  await table.printed(/Keys ready: 3 of 7/);
  assert.equal(JSON.parse((await lines.printed(/^.*\n/))[0]).keys.quota, 2);
  await gateway.post("/admin/keys/0/reset");
  await table.printed(/Keys ready: 4 of 7/);
  await gateway.stop();
  await table.printed(/does not answer/);
  await lines.printed(/^{"error":".*does not answer/m);
  lines.child.stdout.destroy();
  await lines.ended;
});

test("keys changes one key, with the admin token", async (t) => {
  const tokens = {
    KEYLANE_TOKEN: "a-token-for-callers",
    KEYLANE_ADMIN_TOKEN: "a-token-for-operators",
  };
  const { gateway } = await startTroubledGateway(t, tokens);
  const run = (...args) =>
    runKeylane(args, { ...tokens, KEYLANE_LISTEN: `0.0.0.0:${gateway.port}` });
  const disabled = await run("keys", "disable", "10001");
  assert.equal(disabled.stdout, "Key 10001 (pool 2, key 2, KEYLANE_POOL_2_API_KEY_2): disabled\n");
  assert.equal(JSON.parse((await run("status", "--json")).stdout).keys.disabled, 1);
  assert.match((await run("keys", "enable", "10001")).stdout, /: ready$/m);
  assert.equal(JSON.parse((await run("keys", "reset", "0", "--json")).stdout).state, "ready");

  const unknown = await run("keys", "reset", "77");
  assert.deepEqual([unknown.code, unknown.stdout], [1, ""]);
  assert.match(unknown.stderr, /No key has this index/);
  const stranger = await runKeylane(["keys", "disable", "4"], at(gateway));
  assert.equal(stranger.code, 1);
  assert.match(stranger.stderr, /KEYLANE_ADMIN_TOKEN/);
});

test("a wrong line is a usage error, and a wrong address says so", async (t) => {
  const nobody = at({ port: await freePort() });
  for (const args of [["keys"], ["keys", "drop", "1"], ["keys", "reset", "one"], ["status", "1"]])
    assert.equal((await runKeylane(args, nobody)).code, 2, args.join(" "));
  const unanswered = await runKeylane(["status"], nobody);
  assert.equal(unanswered.code, 1);
  assert.match(unanswered.stderr, /127\.0\.0\.1:\d+ does not answer \(connection refused\)/);

  const other = await startProvider(t, respond(200, "<html>"), { tls: false });
  assert.match((await runKeylane(["status"], at(other))).stderr, /not as keylane does/);
  other.reply = respond(500, { error: { message: "a\x1b[2Jb\u009bc\nd" } });
  assert.match((await runKeylane(["status"], at(other))).stderr, /500: a\?\[2Jb\?c\?d\n$/);
});
