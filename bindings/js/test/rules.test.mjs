// The wasm module, and that it answers as the native rules do.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as keylane from "keylane";
import { scratchFolder } from "../../../tests/e2e/harness/support.mjs";
import { ROOT, outputOf } from "./support.mjs";

const { KINDS, cooldownSeconds, errorKind, nextLane, poolOverloaded } = keylane;
const wasm = readFileSync(join(ROOT, "bindings/js/dist/rules.wasm"));
const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

const native = join(scratchFolder(), "native");
const sources = ["bindings/js/test/native.c", "src/rules/rules.c", "src/scheduler/exits.c"];
outputOf("cc", ["-O2", "-Iinclude", "-Isrc", ...sources, "-o", native]);
const nativeRows = (name) => outputOf(native, [name]).trim().split("\n").map(JSON.parse);

test("the module imports nothing, and is at most 831 bytes", (t) => {
  t.diagnostic(`${wasm.length} bytes, sha256 ${hashOf(wasm)}`);
  assert.deepEqual(WebAssembly.Module.imports(new WebAssembly.Module(wasm)), []);
  assert.ok(wasm.length <= 831);
});

test("builds in other folders have the same hash", () => {
  for (const name of ["a", "a longer name/and deeper"]) {
    const folder = join(scratchFolder(), name);
    for (const part of ["include", "src/rules", "bindings/js/build-wasm"])
      cpSync(join(ROOT, part), join(folder, part), { recursive: true });
    outputOf(join(folder, "bindings/js/build-wasm"), ["out"], { cwd: folder });
    assert.equal(hashOf(readFileSync(join(folder, "out/rules.wasm"))), hashOf(wasm));
  }
});

test("wasm and native agree over every status and code", () => {
  const kinds = outputOf(native, ["kinds"], { encoding: "buffer" });
  assert.equal(kinds.length, 1000 * 10000);
  for (let status = 0; status < 1000; status++)
    for (let code = 0; code < 10000; code++)
      if (errorKind(status, code) !== KINDS[kinds[status * 10000 + code]])
        assert.fail(`status ${status}, code ${code}`);
});

test("they agree on lanes, rests and overloads", () => {
  for (const [attempt, lane] of nativeRows("lanes")) assert.equal(nextLane(attempt), lane);
  for (const [kind, strikes, seconds] of nativeRows("cooldowns"))
    assert.equal(cooldownSeconds(kind, strikes), seconds);
  for (const [keys, seconds, overloaded] of nativeRows("overloads"))
    assert.equal(poolOverloaded(keys, seconds), overloaded);
});

test("constants, kinds and the type of exits are those of the C headers", () => {
  const types = readFileSync(join(ROOT, "bindings/js/dist/types/leases.d.ts"), "utf8");
  const exits = types
    .match(/type Exit = (.*);/)[1]
    .split("|")
    .map(JSON.parse);
  assert.deepEqual(
    [keylane.MAX_ATTEMPTS, keylane.MAX_POOL_KEYS, keylane.POOL_STRIDE, ...KINDS, ...exits],
    nativeRows("constants"),
  );
});

test("a code is taken as providers send it", () => {
  assert.equal(errorKind(429, "1305"), "overload");
  for (const other of [undefined, null, "", "rate_limit_exceeded", 1305.5, 2 ** 32 + 1305])
    assert.equal(errorKind(429, other), "rate");
});

test("a window may be any length", () => {
  assert.equal(poolOverloaded(3, 9.5), true);
  for (const seconds of [10.001, 2 ** 32, Infinity])
    assert.equal(poolOverloaded(3, seconds), false);
});

test("a lane needs only a kind and a size, and takes any collection of tried keys", () => {
  assert.equal(nextLane({ kind: "ok", poolSize: 3 }), 0);
  assert.equal(nextLane({ kind: "rate", poolSize: 3, cursor: 0, tried: new Set([0, 1]) }), 2);
});

test("a bad argument is refused by name", () => {
  const lane = (more) => () => nextLane({ kind: "rate", poolSize: 10, ...more });
  for (const [call, pattern] of [
    [() => errorKind(undefined), /^status/],
    [() => errorKind("429"), /^status.*"429"/],
    [() => errorKind(2 ** 32 + 200), /^status/],
    [() => cooldownSeconds("busy", 0), /^kind/],
    [() => cooldownSeconds("rate", -1), /^strikes/],
    [() => poolOverloaded(2.5, 1), /^distinctKeys/],
    [() => poolOverloaded(3, NaN), /^windowSeconds/],
    [lane({ poolSize: 1025 }), /^poolSize/],
    [lane({ pool: 0 }), /^pool /],
    [lane({ cursor: 10 }), /^cursor/],
    [lane({ tried: [10003] }), /^a tried position/],
  ])
    assert.throws(call, { name: "RangeError", message: pattern });
});
