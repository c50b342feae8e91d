// Starts the provider, the proxies and the load: on loopback, with a cleared environment.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

/** @typedef {import("node:child_process").ChildProcess} Child */
/** @typedef {{child: Child, port: number}} Server */

const BUILD = fileURLToPath(new URL("../../build", import.meta.url));
const PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
const PATIENCE_MS = 120_000;

const home = mkdtempSync(join(tmpdir(), "keylane-bench-"));
/** @type {Set<Child>} */
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(home, { recursive: true, force: true });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

let filesSaved = 0;

/** Returns the path of a new file. @param {string} text */
export function save(text) {
  const path = join(home, `file-${filesSaved++}`);
  writeFileSync(path, text);
  return path;
}

export const newFolder = () => mkdtempSync(join(home, "folder-"));

/** The provider's key and certificate, which is also what the proxies trust. */
export const CERTIFICATE = join(home, "provider.pem");
const NEW_CERTIFICATE =
  "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost " +
  "-addext subjectAltName=DNS:localhost -keyout provider.pem -out provider.pem";
execFileSync("openssl", NEW_CERTIFICATE.split(" "), { cwd: home, env: { PATH }, stdio: "pipe" });

/**
 * @param {string} program
 * @param {(string | number)[]} args
 * @param {import("node:child_process").SpawnOptions} options
 */
export function start(program, args, { env, stdio = ["pipe", "pipe", "inherit"] } = {}) {
  const child = spawn(program, args.map(String), { env: { PATH, ...env }, stdio });
  children.add(child);
  child.on("exit", () => children.delete(child));
  return child;
}

export async function stopAll() {
  const ends = [...children].map((child) => once(child, "exit"));
  for (const child of children) child.kill("SIGKILL");
  await Promise.all(ends);
}

/** @param {Child} child */
async function firstLine(child) {
  const patience = setTimeout(() => child.kill("SIGKILL"), PATIENCE_MS).unref();
  const input = /** @type {import("node:stream").Readable} */ (child.stdout);
  for await (const line of createInterface({ input })) {
    clearTimeout(patience);
    return line;
  }
  throw new Error(`${child.spawnfile} failed`);
}

/** @param {import("./traffic.mjs").Script} script */
export async function startProvider({ replies, event = "", eventsPerMs = 0 }) {
  const args = [CERTIFICATE, save(event), eventsPerMs, ...replies.map(save)];
  return Number(await firstLine(start(join(BUILD, "bench_provider"), args)));
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @param {number} port @returns {Promise<boolean>} */
function answers(port) {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1");
    socket.on("data", () => resolve(true)).on("error", () => {});
    socket.on("close", () => resolve(false));
    socket.write("GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
  });
}

/** @typedef {{program: string, args: string[], env?: Record<string, string>}} Command */

/**
 * Resolves once the proxy answers, with how long that took.
 * @param {(port: number) => Command} commandFor
 * @returns {Promise<Server & {startMs: number}>}
 */
export async function startProxy(commandFor) {
  const port = await freePort();
  const { program, args, env } = commandFor(port);
  const log = save("");
  const output = openSync(log, "a");
  const began = performance.now();
  const child = start(program, args, { env, stdio: ["ignore", output, output] });
  while (!(await answers(port))) {
    if (!children.has(child) || performance.now() - began > PATIENCE_MS)
      throw new Error(`${program} did not start:\n${readFileSync(log, "utf8")}`);
    await sleep(1);
  }
  return { child, port, startMs: performance.now() - began };
}

export const KEYLANE = join(BUILD, "keylane");

/** @param {Server} server */
export function residentKb({ child }) {
  const status = readFileSync(`/proc/${child.pid}/status`, "utf8");
  return Number(status.match(/VmRSS:\s+(\d+)/)?.[1]);
}

/**
 * See load.c. Times in the result are in microseconds.
 * @typedef {{path: string, body: string, concurrency: number, paceMs?: number, warmUp: number,
 *   windowMs: number, maxCalls?: number}} Plan
 * @param {Server} proxy
 * @param {Plan} plan
 * @returns {Promise<Record<"calls" | "bytes" | "cpu" | "median" | "p99" | "residentKb", number>>}
 */
export async function load(proxy, plan) {
  const { path, body, concurrency, paceMs = 0, warmUp, windowMs, maxCalls = 0 } = plan;
  const args = [path, save(body), concurrency, paceMs, warmUp, windowMs, maxCalls];
  const child = start(join(BUILD, "bench_load"), [Number(proxy.child.pid), proxy.port, ...args]);
  const line = await firstLine(child).catch((cause) => {
    throw new Error(`the load through ${proxy.child.spawnfile} failed`, { cause });
  });
  const result = { ...JSON.parse(line), residentKb: residentKb(proxy) };
  child.stdin?.end();
  await once(child, "exit");
  return result;
}
