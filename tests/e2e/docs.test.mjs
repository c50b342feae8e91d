// The manual's own settings, commands and programs work, against a real gateway and a mock.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import {
  PATIENCE_MS,
  PROGRAM,
  answer,
  pool,
  runKeylane,
  scratchFolder,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import { PAGES, ROOT, codeIn, commandsIn } from "./harness/manual.mjs";

const DOCUMENTED_URL = "http://127.0.0.1:8470";
const ANSWER = "Hello from the mock";

const execute = (program, args, options) =>
  promisify(execFile)(program, args, { timeout: 4 * PATIENCE_MS, ...options });

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

// Plain HTTP, so that the env files below are all that a command needs.
async function startStage(t) {
  const provider = await startProvider(t, answer({ text: ANSWER }), { tls: false });
  const pools = { ...pool(1, provider, 24), ...pool(2, provider, 10) };
  const state = join(scratchFolder(), "state.db");
  return { pools, gateway: await startGateway(t, { ...pools, KEYLANE_STATE: state }) };
}

// ---- Settings ----

// What an excerpt leaves out of the pools that it mentions.
function restOfPools(excerpt) {
  const first = excerpt.includes("TRIOS_QUEEN_WORKER_") ? "TRIOS_QUEEN_WORKER_" : "KEYLANE_";
  const prefixes = [first, ...(excerpt.match(/\w+_POOL_\d+_/g) ?? [])];
  const settings = prefixes.flatMap((prefix) => [
    [`${prefix}BASE_URL`, "https://provider.invalid/v1"],
    [`${prefix}MODEL`, "some-model"],
    [`${prefix}API_KEY`, `key-of-${prefix}`],
  ]);
  return Object.fromEntries(settings.filter(([name]) => !RegExp(`${name} *=`).test(excerpt)));
}

async function checkSettings(excerpt) {
  const folder = scratchFolder();
  for (const [, path] of excerpt.matchAll(/API_KEY_FILE=(\w\S*)/g))
    write(join(folder, path), `key-in-${path}\n`);
  write(join(folder, "env"), excerpt);
  const run = await runKeylane(["check", "--env-file", join(folder, "env")], restOfPools(excerpt));
  assert.equal(run.code, 0, excerpt + run.output());
}

// ---- Commands ----

const RUNNABLE = /^(\w+=\S* +)*(\w+="?\$\()?(curl|(build\/)?keylane) /;

// Whatever address a page gives, curl reaches only the test's gateway. Of a command that would not
// end, only the settings or the options are checked; a long one is cut short.
const PRELUDE = `
  set -eo pipefail
  curl() { command curl -qsS --fail-with-body --noproxy '*' --connect-to "::$KEYLANE_LISTEN" "$@"; }
  keylane() {
    case " $* " in
    " serve "*) "$PROGRAM" check "\${@:2}" ;;
    *" --stay "* | *" --watch "*) "$PROGRAM" "$@" --help ;;
    " demo "*) "$PROGRAM" "$@" --seconds 1 ;;
    " simulate "*) "$PROGRAM" "$@" --seconds 5 --seeds 1 ;;
    *) "$PROGRAM" "$@" ;;
    esac
  }
  build/keylane() { keylane "$@"; }`;

async function runCommands(t, commands) {
  const { pools, gateway } = await startStage(t);
  const folder = scratchFolder();
  const lines = Object.entries(pools).map(([name, value]) => `${name}=${value}\n`);
  for (const name of [".env", "keylane.env"]) write(join(folder, name), lines.join(""));
  const script = [PRELUDE, ...commands].join("\n");
  const KEYLANE_LISTEN = `127.0.0.1:${gateway.port}`;
  const env = { PATH: process.env.PATH, HOME: folder, PROGRAM, KEYLANE_LISTEN };
  const needsPools = commands.some((command) => /keylane serve(?!.*--env-file)/.test(command));
  const { stdout } = await execute("bash", ["-c", script], {
    cwd: folder,
    env: { ...env, ...(needsPools && pools) },
  });
  assert.doesNotMatch(stdout, /sk-planted|event: error/);
}

// ---- Programs ----

const usesAnSdk = (code) =>
  /from "(ai|openai|@anthropic-ai\/sdk)"/.test(code) && code.includes(DOCUMENTED_URL);

async function runProgram(t, code) {
  const { gateway } = await startStage(t);
  const program = code.replaceAll(DOCUMENTED_URL, gateway.url);
  const args = ["--input-type=module", "--eval", program];
  const { stdout } = await execute(process.execPath, args, { cwd: ROOT, env: {} });
  assert.equal(stdout.trim(), ANSWER);
}

const found = { settings: 0, commands: 0, programs: 0 };

for (const page of PAGES) {
  for (const [at, excerpt] of codeIn(page, "dotenv").entries()) {
    found.settings++;
    test(`${page.path}: settings ${at + 1} have no problem`, () => checkSettings(excerpt));
  }
  const commands = commandsIn(page).filter((command) => RUNNABLE.test(command));
  found.commands += commands.length;
  if (commands.length) test(`${page.path}: the commands succeed`, (t) => runCommands(t, commands));
  for (const [at, code] of codeIn(page, "js").filter(usesAnSdk).entries()) {
    found.programs++;
    test(`${page.path}: program ${at + 1} prints the answer`, (t) => runProgram(t, code));
  }
}

test("examples of each sort were found", () => {
  for (const [sort, count] of Object.entries(found)) assert.ok(count >= 3, `${count} ${sort}`);
});

test("the manual's JSON is JSON", () => {
  for (const page of PAGES)
    for (const code of codeIn(page, "json"))
      assert.doesNotThrow(() => JSON.parse(code), `${page.path}:\n${code}`);
});
