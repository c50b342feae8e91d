// Runs the built program, with no environment but what the test gives it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { fileURLToPath } from "node:url";
import { trustedAuthority } from "./certificates.mjs";
import { PATIENCE_MS, eventually, scratchFolder, until } from "./support.mjs";

export const PROGRAM =
  process.env.PROGRAM ??
  fileURLToPath(new URL("../../../build/sanitized/keylane", import.meta.url));

const PATHS = {
  chat: "/v1/chat/completions",
  messages: "/v1/messages",
  responses: "/v1/responses",
};

/**
 * @typedef {object} Run
 * @property {import("node:child_process").ChildProcess} child
 * @property {string} stdout
 * @property {string} stderr
 * @property {number | string | undefined} code
 * @property {Promise<Run>} ended
 * @property {() => string} output
 * @property {(pattern: RegExp) => Promise<RegExpMatchArray>} printed
 */

/**
 * Starts a command. `stdout` and `stderr` grow; `ended` resolves with the same, and `code`.
 * @returns {Run}
 */
export function launch(args, settings = {}, options = {}) {
  const env = { HOME: scratchFolder(), SSL_CERT_FILE: trustedAuthority().file, ...settings };
  const child = spawn(PROGRAM, args, { env, stdio: ["ignore", "pipe", "pipe"], ...options });
  const events = new EventEmitter().setMaxListeners(0);
  const run = { child, stdout: "", stderr: "", code: undefined };
  for (const name of ["stdout", "stderr"])
    child[name]?.setEncoding("utf8").on("data", (text) => {
      run[name] += text;
      events.emit("change");
    });
  run.ended = new Promise((resolve) =>
    child.on("close", (code, signal) => {
      run.code = code ?? signal;
      events.emit("change");
      resolve(run);
    }),
  );
  run.output = () => run.stdout + run.stderr;
  /** Resolves with the match, once the program has printed it. */
  run.printed = (pattern) => {
    const check = () => {
      const match = run.output().match(pattern);
      assert.ok(match || run.code === undefined, `ended without ${pattern}:\n${run.output()}`);
      return match;
    };
    return until(events, "change", check, () => `${pattern} in:\n${run.output()}`);
  };
  return run;
}

function assertClean(run) {
  assert.doesNotMatch(run.output(), /sk-planted/, "a secret was printed");
  assert.doesNotMatch(run.stderr, /Sanitizer|runtime error|broken invariant/, run.stderr);
}

/** Runs a command to its end; resolves with `{code, stdout, stderr}`. */
export async function runKeylane(args, settings, options) {
  const run = await launch(args, settings, { timeout: 4 * PATIENCE_MS, ...options }).ended;
  assertClean(run);
  return run;
}

/** A request body in a dialect. */
export function prompt(dialect = "chat", more = {}, text = "Hi") {
  const turns = [{ role: "user", content: text }];
  const input = dialect === "responses" ? { input: turns } : { messages: turns, max_tokens: 64 };
  return { model: "auto", ...input, ...more };
}

function callsTo(url, token) {
  const send = (path, init) =>
    fetch(url + path, {
      signal: AbortSignal.timeout(PATIENCE_MS),
      ...init,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...init.headers },
    });
  const get = (path, init = {}) => send(path, init);
  const post = (path, body = {}, init = {}) =>
    send(path, {
      method: "POST",
      body: typeof body === "string" ? body : JSON.stringify(body),
      ...init,
      headers: { "content-type": "application/json", ...init.headers },
    });
  const json = async (path, init) => (await get(path, init)).json();
  return {
    get,
    post,
    json,
    /** A model call in a dialect; `more` is merged into its body. */
    ask: (dialect, more, init) => post(PATHS[dialect], prompt(dialect, more), init),
    chat: (more, init) => post(PATHS.chat, prompt("chat", more), init),
    /** Resolves once exactly this many requests wait for a lane. */
    waiting: (count) => eventually(async () => (await json("/status")).waiting === count),
    keys: async (init) => (await json("/admin/keys", init)).keys,
  };
}

/**
 * Starts `keylane serve` on a free port; its calls carry KEYLANE_TOKEN, if that is set. When the
 * test ends it must stop cleanly on SIGTERM, with no leak, unless the test has killed it.
 */
export async function startGateway(t, settings, args = []) {
  const defaults = { KEYLANE_LISTEN: "127.0.0.1:0", KEYLANE_DRAIN_SECONDS: "1" };
  const run = launch(["serve", ...args], { ...defaults, ...settings });
  const stop = async (signal = "SIGTERM") => {
    const last = setTimeout(() => run.child.kill("SIGABRT"), PATIENCE_MS);
    run.child.kill(signal);
    await run.ended;
    clearTimeout(last);
    assertClean(run);
    assert.ok(run.code === 0 || run.code === "SIGKILL", `ended with ${run.code}:\n${run.stderr}`);
  };
  t.after(() => stop());
  const [, url, port] = await run.printed(/listening on (http:\/\/\S+:(\d+))\s/);
  return Object.assign(
    run,
    { url, port: Number(port), stop },
    callsTo(url, settings.KEYLANE_TOKEN),
  );
}

/** The attempts of a reply, as `[{index, kind}]`. */
export function trailOf(reply) {
  const steps = reply.headers.get("x-keylane-trail")?.split(",").filter(Boolean) ?? [];
  return steps.map((step) => step.split("=")).map(([at, kind]) => ({ index: Number(at), kind }));
}

export const kindsOf = (reply) => trailOf(reply).map(({ kind }) => kind);
export const exitOf = (reply) => reply.headers.get("x-keylane-exit");
