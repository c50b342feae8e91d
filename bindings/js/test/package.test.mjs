// What `npm pack` gives, installed outside the checkout, with the dispatcher example on top.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  PATIENCE_MS,
  answer,
  pool,
  refuse,
  runKeylane,
  scratchFolder,
  secretOf,
  startGateway,
  startProvider,
} from "../../../tests/e2e/harness/index.mjs";
import { ROOT, outputOf } from "./support.mjs";

const project = scratchFolder();
const inProject = { cwd: project, env: { PATH: process.env.PATH, HOME: scratchFolder() } };
const npm = (...words) =>
  outputOf("npm", [...words, "--offline", "--no-audit", "--no-update-notifier"], inProject);

writeFileSync(join(project, "package.json"), '{ "type": "module" }');
npm("install", npm("pack", "--silent", join(ROOT, "bindings/js")).trim().split("\n").at(-1));
for (const name of ["ai", "@ai-sdk", "@types"])
  symlinkSync(join(ROOT, "node_modules", name), join(project, "node_modules", name));
cpSync(join(ROOT, "examples/dispatcher/dispatcher.js"), join(project, "dispatcher.js"));

function dispatch(url, ...tasks) {
  const env = { GATEWAY_URL: url, KEYLANE_TOKEN: "the-token" };
  const options = { cwd: project, env, timeout: 2 * PATIENCE_MS };
  return new Promise((resolve) =>
    execFile(process.execPath, ["dispatcher.js", ...tasks], options, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    ),
  );
}

async function gatewayFor(t, reply) {
  const provider = await startProvider(t, reply);
  return startGateway(t, { ...pool(1, provider, 3), KEYLANE_TOKEN: "the-token" });
}

test("the installed package runs, holds the bare module, and has the program's version", async () => {
  const script = `console.log((await import("keylane")).errorKind(429, 1305))`;
  assert.equal(outputOf("node", ["--input-type=module", "-e", script], inProject), "overload\n");
  const bare = outputOf("node", ["-p", `require.resolve("keylane/rules.wasm")`], inProject);
  assert.ok(WebAssembly.validate(readFileSync(bare.trim())));
  const { version } = JSON.parse(readFileSync(join(project, "node_modules/keylane/package.json")));
  assert.equal((await runKeylane(["--version"])).stdout, `keylane ${version}\n`);
});

test("its types accept the example and a TypeScript host, and catch mistakes", () => {
  writeFileSync(
    join(project, "host.ts"),
    `import { LeaseClient, cooldownSeconds, errorKind, type Exit, type Kind } from "keylane";
    const kind: Kind = errorKind(429, "1305");
    // @ts-expect-error: no such kind
    cooldownSeconds("busy", 0);
    const lease = await new LeaseClient({ url: "" }).get(kind);
    // @ts-expect-error: it may have ended
    lease.api_key;
    export const exit: Exit | undefined = lease.state === "ended" ? lease.exit : undefined;`,
  );
  const flags = "--strict --checkJs --noEmit --skipLibCheck --module nodenext --types node";
  const words = [...flags.split(" "), "host.ts", "dispatcher.js"];
  assert.equal(outputOf(join(ROOT, "node_modules/.bin/tsc"), words, inProject), "");
});

test("the dispatcher finishes its tasks while one key refuses", async (t) => {
  const gateway = await gatewayFor(t, (call) =>
    (call.key === secretOf(1, 0) ? refuse(1305) : answer())(call),
  );
  const { code, stdout, stderr } = await dispatch(gateway.url, "one", "two", "three");
  assert.equal(code, 0, stderr);
  for (const claim of ["one", "two", "three"])
    assert.match(stdout, new RegExp(`^${claim}: Hello there$`, "m"));
});

test("it names the cause of a failure, and whose it is", async (t) => {
  for (const [reply, line] of [
    [refuse(1305), "not the task's fault: provider overloaded (zai code 1305)"],
    [refuse(1261, 400), "charged to the task: context too long (zai code 1261)"],
  ]) {
    const gateway = await gatewayFor(t, reply);
    const { code, stderr } = await dispatch(gateway.url, "task");
    assert.deepEqual([code, stderr], [1, `task: ${line}\n`]);
    assert.equal((await gateway.json("/admin/ledger?claim=task")).rows[0].state, "ended");
  }
});
