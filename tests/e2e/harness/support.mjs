// Small things that the rest of the harness stands on.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Bounds every wait, so that a fault fails its test instead of hanging the run. */
export const PATIENCE_MS = 60_000;

let scratchRoot;

/** A new empty folder, removed when the process exits. */
export function scratchFolder() {
  if (!scratchRoot) {
    scratchRoot = mkdtempSync(join(tmpdir(), "keylane-test-"));
    process.on("exit", () => rmSync(scratchRoot, { recursive: true, force: true }));
  }
  return mkdtempSync(join(scratchRoot, "t"));
}

/** Resolves with the first truthy `check()`, tried now and after each `event` of the emitter. */
export async function until(emitter, event, check, describe = () => String(check)) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  for (;;) {
    const result = check();
    if (result) return result;
    await once(emitter, event, { signal }).catch((cause) => {
      throw new Error(`gave up waiting for ${describe()}`, { cause });
    });
  }
}

/** Asks again until the answer is truthy: for state that another process shows only on request. */
export async function eventually(ask) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline;) {
    const answer = await ask();
    if (answer) return answer;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  throw new Error(`never became true: ${ask}`);
}

/** A promise that the test itself resolves, with `open()`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** A loopback port that was free a moment ago, for programs that cannot take port 0. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Sends bytes as they are, and resolves with all that comes back before the server closes. */
export async function rawExchange(port, bytes) {
  const socket = connect(port, "127.0.0.1");
  socket.setTimeout(PATIENCE_MS, () => socket.destroy());
  let reply = "";
  socket.on("data", (data) => (reply += data)).on("error", () => {});
  socket.write(bytes);
  await new Promise((resolve) => socket.on("close", resolve));
  return reply;
}
