// Every reply of the catalogue gets its kind, and its key the right rest, through the gateway.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { kindsOf, pool, startGateway, startProvider } from "./harness/index.mjs";

const catalogue = readFileSync(new URL("../data/refusals.jsonl", import.meta.url), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

// The catalogue gives no wait for a moment, and gives one that we distrust.
const OTHER_WAITS = { "openrouter-429-free-per-min": 60, "gemini-429-per-day": Infinity };
// Byte for byte, this one is OpenAI's reply for an empty balance.
const NEEDS_ITS_PROVIDER = "dashscope-429-insufficient-quota";
// A gateway has at most 64 pools.
const CASES_PER_GATEWAY = 60;

function expectedRest({ id, kind, wait_s }) {
  const stated = OTHER_WAITS[id] ?? wait_s;
  if (kind === "rate" || kind === "overload") return Math.min(stated ?? 15, 240);
  if (kind === "quota") return Math.min(stated ?? 1800, 1800);
  return kind === "auth" || kind === "model" ? 1800 : 0;
}

// Each case has a pool, a key and a model of its own, so that none sees the rests of another.
function settingsFor(cases, provider, profileOf) {
  const pools = cases.map((entry, at) => pool(at + 2, provider, 1, { PROVIDER: profileOf(entry) }));
  const common = { KEYLANE_MAX_ATTEMPTS: "1", KEYLANE_STREAM: "whole", KEYLANE_STATE: "off" };
  return Object.assign(common, pool(1, provider, 1), ...pools);
}

async function check(gateway, provider, entry, poolNumber) {
  provider.reply = ({ response }) =>
    response.writeHead(entry.status, entry.headers).end(entry.body);
  const stream = entry.headers["content-type"] === "text/event-stream";
  const began = performance.now();
  const reply = await gateway.ask(entry.api, { model: `model-${poolNumber}`, stream });
  const text = await reply.text();
  assert.deepEqual(kindsOf(reply), [entry.kind], text);
  if (entry.kind === "ok") assert.equal(text, entry.body);

  const key = (await gateway.keys()).find((each) => each.pool === poolNumber);
  const passed = (performance.now() - began) / 1000;
  const expected = expectedRest(entry);
  const fits = key.rest_seconds <= Math.ceil(expected) && key.rest_seconds >= expected - passed - 1;
  assert.ok(fits, `rests ${key.rest_seconds} s, not ${expected}`);
}

async function checkAll(t, cases, profileOf) {
  const provider = await startProvider(t);
  for (let first = 0; first < cases.length; first += CASES_PER_GATEWAY) {
    const batch = cases.slice(first, first + CASES_PER_GATEWAY);
    const gateway = await startGateway(t, settingsFor(batch, provider, profileOf));
    for (const [at, entry] of batch.entries())
      await t.test(entry.id, () => check(gateway, provider, entry, at + 2));
  }
}

test("each refusal is read under its provider's profile", (t) =>
  checkAll(t, catalogue, (entry) => entry.provider));

test("each refusal is read under the default profile", (t) =>
  checkAll(
    t,
    catalogue.filter((entry) => entry.id !== NEEDS_ITS_PROVIDER),
    () => "openai-compatible",
  ));
