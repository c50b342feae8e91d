// The command line, and `keylane check`, in the built program.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  answer,
  freePort,
  hang,
  pool,
  refuse,
  respond,
  runKeylane,
  scratchFolder,
  secretOf,
  startProvider,
} from "./harness/index.mjs";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const nowhere = { url: "https://provider.test/v1" };

async function checkJson(settings, ...args) {
  const { code, stdout } = await runKeylane(["check", "--json", ...args], settings);
  return { code, ...JSON.parse(stdout) };
}

test("every command has help, and the version is printed", async () => {
  const { stdout } = await runKeylane(["--help"]);
  const commands = [...stdout.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
  assert.ok(commands.includes("check"));
  for (const name of commands) {
    const help = await runKeylane([name, "--help"]);
    assert.equal(help.code, 0);
    assert.match(help.stdout, new RegExp(`^Usage: keylane ${name} `));
  }
  assert.match((await runKeylane(["--version"])).stdout, /^keylane \d+\.\d+\.\d+\n$/);
});

test("a wrong command line exits with 2 and says why", async () => {
  const cases = [
    [[], /Usage: keylane COMMAND/],
    [["chek"], /unknown command 'chek'/],
    [["--json", "check"], /the command comes before/],
    [["check", "--key=sk-planted"], /unknown option '--key'/],
    [["check", "-x"], /unknown option '-x'/],
    [["check", "--env-file"], /--env-file needs a value/],
    [["check", "--json=yes"], /--json takes no value/],
    [["check", ".env"], /unexpected argument '.env'/],
  ];
  for (const [args, words] of cases) {
    const { code, stdout, stderr } = await runKeylane(args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, words);
  }
});

test("check shows pools and capacity, without colour in a pipe, and dials nothing", async (t) => {
  const provider = await startProvider(t);
  let connections = 0;
  provider.server.on("connection", () => connections++);
  const settings = { ...pool(1, provider, 24), ...pool(3, provider, 10), KEYLANE_MAX_WORKERS: 16 };

  const { code, stdout } = await runKeylane(["check"], { ...settings, TERM: "xterm" });
  assert.equal(code, 0);
  assert.match(stdout, /pool 3: openai-compatible at https:\/\/localhost/);
  assert.match(stdout, /34 credentials x 2 lanes = 68, held to 16/);
  assert.ok(!stdout.includes("\x1b"));

  const report = await checkJson(settings);
  assert.deepEqual(report.capacity, { credentials: 34, lanes_per_credential: 2, effective: 16 });
  assert.deepEqual(report.problems, []);
  const last = { index: 20009, position: 9, variable: "KEYLANE_POOL_3_API_KEY_10" };
  assert.deepEqual(report.pools[1].keys.at(-1), last);
  assert.equal(connections, 0);
});

test("check names every problem in one run, and exits with 1", async () => {
  const file = join(scratchFolder(), "keylane.env");
  writeFileSync(file, "KEYLANE_TOKN=sk-planted\r\nsk-planted\r\nKEYLANE_ROUNDS=many\r\n");
  const settings = { ...pool(1, nowhere, 1), ...pool(2, nowhere, 0) };
  const { code, problems, pools } = await checkJson(settings, "--env-file", file);
  assert.equal(code, 1);
  assert.equal(pools.length, 1);
  assert.deepEqual(Object.fromEntries(problems.map(({ variable, fatal }) => [variable, fatal])), {
    KEYLANE_POOL_2_API_KEY: false,
    KEYLANE_ROUNDS: true,
    KEYLANE_TOKN: false,
    [`${file} line 2`]: false,
  });
  const { stdout } = await runKeylane(["check"], settings);
  assert.match(stdout, /warning: KEYLANE_POOL_2_API_KEY is not set.*\n1 problem.*would start/);
});

test("every setting is in the manual and in the example file, which is right", async () => {
  const [manual, example] = [read("docs/settings.md"), read(".env.example")];
  const source = read("src/config/settings.c") + read("src/config/drafts.c");
  const names = [...source.matchAll(/(?:TAKE\(|PREFIX |\] = )"([A-Z_]+)"/g)].map(
    (match) => match[1],
  );
  assert.ok(names.length > 30);
  for (const name of names) {
    assert.match(manual, new RegExp(`\`(KEYLANE_)?${name}\``));
    assert.match(example, new RegExp(`_${name}=`));
  }
  const folder = scratchFolder();
  writeFileSync(join(folder, "env"), example.replace(/^#(?=KEYLANE_)/gm, ""));
  writeFileSync(join(folder, "keys.txt"), "sk-planted-1\n");
  const key = { KEYLANE_POOL_2_API_KEY: "sk-planted-2" };
  assert.deepEqual((await checkJson(key, "--env-file", join(folder, "env"))).problems, []);
});

test("--probe tries each key once, at its own pool, and says what it came to", async (t) => {
  const replies = [
    [answer(), "good"],
    [refuse(1113), "quota"],
    [(call) => respond(401, { error: { message: `bad key ${call.key}` } })(call), "invalid"],
    [refuse(1302), "rate_limited"],
    [refuse(1305), "unanswered"],
    [respond(404), "model_unavailable"],
    [respond(400), "rejected"],
    [({ response }) => response.destroy(), "unanswered"],
  ];
  const first = await startProvider(t, (call) => replies[call.key.split("-")[3]][0](call));
  const second = await startProvider(t);
  const settings = { ...pool(1, first, replies.length), ...pool(2, second, 30) };

  const { code, pools } = await checkJson(settings, "--probe");
  assert.equal(code, 1);
  assert.deepEqual(
    pools[0].keys.map(({ probe }) => probe),
    replies.map(([, outcome]) => outcome),
  );
  assert.deepEqual(
    second.calls.map(({ key, body }) => `${key} ${body.model}`).sort(),
    Array.from({ length: 30 }, (_, position) => `${secretOf(2, position)} model-2`).sort(),
  );

  const { stdout } = await runKeylane(["check", "--probe"], settings);
  assert.match(stdout, /pool 1, key 2\/8, KEYLANE_API_KEY_2: out of quota \(zai code 1113\)/);
  assert.match(stdout, /^31 good, 1 rate limited for now, 1 out of quota, 1 invalid/m);
  assert.equal((await runKeylane(["check", "--probe"], pool(1, second, 2))).code, 0);
});

test("--probe outlasts a silent provider and a closed port", async (t) => {
  const silent = await startProvider(t, hang, { tls: false });
  const closed = { url: `http://127.0.0.1:${await freePort()}/v1` };
  const settings = { ...pool(1, silent, 9), ...pool(2, closed, 1), KEYLANE_STALL_SECONDS: "0.1" };
  const { code, pools } = await checkJson(settings, "--probe");
  assert.equal(code, 1);
  assert.ok(pools[0].keys.every(({ cause }) => cause === "no reply in time"));
  assert.equal(pools[1].keys[0].probe, "unanswered");
});

test("--probe without a model only lists models, and does not call that good", async (t) => {
  const provider = await startProvider(t, (call) =>
    respond(call.key === secretOf(1, 0) ? 200 : 401, { data: [] })(call),
  );
  const { pools } = await checkJson(pool(1, provider, 2, { MODEL: "" }), "--probe");
  assert.deepEqual(
    pools[0].keys.map(({ probe }) => probe),
    ["accepted", "invalid"],
  );
  assert.equal(provider.calls[0].path, "/v1/models");
});

test("--probe spends no key while the settings have an error", async (t) => {
  const provider = await startProvider(t);
  const settings = { ...pool(1, provider, 1), HTTPS_PROXY: "socks5://127.0.0.1:1" };
  const { code, stderr } = await runKeylane(["check", "--probe"], settings);
  assert.equal(code, 1);
  assert.match(stderr, /no key is tried/);
  assert.equal(provider.calls.length, 0);
});
