import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { PATIENCE_MS } from "../../../tests/e2e/harness/support.mjs";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** Runs a program to its end, and gives its output. */
export const outputOf = (program, words, options = {}) =>
  execFileSync(program, words, {
    cwd: ROOT,
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 2 ** 26,
    timeout: 4 * PATIENCE_MS,
    ...options,
  });
