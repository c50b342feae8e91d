// Every release must open the files of every earlier one, and find all that was in them. The files
// in tests/data/state hold the same state, each in its version's schema.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { pool, secretOf, startGateway, startProvider } from "./harness/index.mjs";
import { askLease, end, ledgerRows, newStateFile, query, show } from "./harness/leases.mjs";

const LATEST_VERSION = 1;
const LIVE = {
  id: "lease_a3b74bd2e78c09c8",
  api_key: "kl-lease-a3b74bd2e78c09c8735d86439d847b45ec854076999c0ace873a12478233e6d1",
};
const REFUSED = { id: "lease_803aa00cb44b248f" };
const ENDED = { id: "lease_ef65cccdcb394eed" };

/** The base URL is part of a key's fingerprint, so it is fixed. Nothing is sent to it. */
async function startOn(t, file) {
  const provider = await startProvider(t, undefined, { tls: false });
  const gateway = await startGateway(t, {
    ...pool(1, provider, 6),
    KEYLANE_BASE_URL: "http://127.0.0.1:1/v1",
    KEYLANE_RESPONSES_URL: `${provider.url}/responses`,
    KEYLANE_STATE: file,
  });
  return { provider, gateway };
}

function fileOfVersion(version) {
  const file = newStateFile();
  mkdirSync(dirname(file));
  const dump = new URL(`../data/state/version-${version}.sql`, import.meta.url);
  query(file, `.read '${fileURLToPath(dump)}'`);
  return file;
}

const columns = (rows, ...names) => rows.map((row) => names.map((name) => row[name]));

async function checkKeys(gateway) {
  const keys = await gateway.keys();
  assert.deepEqual(columns(keys, "state", "strikes", "lanes", "last_refusal", "leases"), [
    ["quota", 0, 2, "zai code 1113", 0],
    ["invalid", 0, 2, "http 401", 0],
    ["resting", 1, 2, "zai code 1302", 0],
    ["disabled", 0, 2, null, 0],
    ["ready", 0, 1, "zai code 1302", 1],
    ["ready", 0, 2, null, 1],
  ]);
  assert.ok(keys[0].rest_seconds > 1500 && keys[2].rest_seconds <= 240);
}

async function checkLedger(gateway) {
  assert.deepEqual(columns(await ledgerRows(gateway), "type", "claim", "exit", "trail"), [
    ["lease", "ended-task", "worker_failed", undefined],
    ["request", "refused-task", "request_rejected", "5=request"],
    ["lease", "refused-task", undefined, undefined],
    ["lease", "live-task", undefined, undefined],
    ["request", null, "finished", "0=quota,1=auth,2=rate,4=ok"],
    ["request", null, "finished", "4=rate,4=ok"],
  ]);
  const { totals } = await gateway.json("/admin/ledger/totals?key_index=4");
  assert.deepEqual(
    columns(totals, "calls", "failed", "input_tokens", "cached_tokens", "output_tokens"),
    [[4, 1, 60, 24, 15]],
  );
}

async function checkResponses(gateway, provider) {
  for (const position of [5, 5, 4, 4]) {
    await (await gateway.ask("responses", { previous_response_id: `resp_key_${position}` })).text();
    assert.equal(provider.calls.at(-1).key, secretOf(1, position));
  }
}

async function checkLeases(gateway) {
  assert.deepEqual(columns([await show(gateway, LIVE)], "state", "key_index", "ttl_seconds"), [
    ["live", 4, 3600],
  ]);
  assert.equal((await askLease(gateway, "live-task")).status, 409);
  const headers = { authorization: `Bearer ${LIVE.api_key}` };
  assert.equal((await gateway.ask("responses", {}, { headers })).status, 200);
  assert.equal((await end(gateway, REFUSED, false)).label, "request rejected (http 400)");
  assert.equal((await end(gateway, ENDED, true)).exit, "worker_failed");
}

async function schemaAfterAStart(t, file) {
  await (await startOn(t, file)).gateway.stop();
  assert.equal(query(file, "PRAGMA user_version"), String(LATEST_VERSION));
  return query(file, "SELECT sql FROM sqlite_schema ORDER BY name");
}

for (let version = 1; version <= LATEST_VERSION; version++) {
  test(`a file of version ${version} opens whole`, async (t) => {
    const { gateway, provider } = await startOn(t, fileOfVersion(version));
    await checkKeys(gateway);
    await checkLedger(gateway);
    await checkResponses(gateway, provider);
    await checkLeases(gateway);
    assert.doesNotMatch(gateway.stderr, /state cannot be saved/);
  });

  // This fails if a released step has been edited, since only new files would get the change.
  test(`a file of version ${version} ends up with the schema of a new one`, async (t) => {
    assert.equal(
      await schemaAfterAStart(t, fileOfVersion(version)),
      await schemaAfterAStart(t, newStateFile()),
    );
  });
}
