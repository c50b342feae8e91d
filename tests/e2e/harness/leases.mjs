// A dispatcher's calls, and a state file to restart a gateway on.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { scratchFolder } from "./support.mjs";

/** The path of a state file, in a folder that does not exist yet. */
export const newStateFile = () => join(scratchFolder(), "state", "keylane.db");

/** What the sqlite3 shell prints for some SQL. */
export const query = (file, sql) =>
  execFileSync("sqlite3", ["-init", "/dev/null", "-cmd", ".timeout 10000", file, sql], {
    encoding: "utf8",
  }).trim();

/**
 * Replaces the ledger's one row by `count` like it, a second apart, the last at its time. Row n is
 * req_n in hexadecimal, and each four share a claim, from task-0 on.
 */
export const multiplyLedger = (file, count) =>
  query(
    file,
    `BEGIN;
     CREATE TEMP TABLE model AS SELECT * FROM ledger;
     DELETE FROM ledger;
     INSERT INTO ledger SELECT NULL, at - (${count} - value) * 1000, type, new_id, NULL, new_claim,
       exit, json_set(document, '$.id', new_id, '$.claim', new_claim)
     FROM model, (SELECT value, printf('req_%016x', value) AS new_id,
       'task-' || (value / 4) AS new_claim FROM generate_series(1, ${count}));
     COMMIT`,
  );

export const askLease = (gateway, claim, more = {}) =>
  gateway.post("/v1/leases", { claim, ...more });

async function bodyOf(pending, status) {
  const reply = await pending;
  const text = await reply.text();
  assert.equal(reply.status, status, text);
  return JSON.parse(text);
}

export const grant = (gateway, claim, more) => bodyOf(askLease(gateway, claim, more), 201);
export const show = (gateway, { id }) => bodyOf(gateway.get(`/v1/leases/${id}`), 200);
export const end = (gateway, { id }, completed) =>
  bodyOf(gateway.post(`/v1/leases/${id}/end`, { completed }), 200);

/** A chat call by a lease's worker. */
export const work = (gateway, lease, more, init = {}) =>
  gateway.chat(more, { ...init, headers: { authorization: `Bearer ${lease.api_key}` } });

/** The rows of one page of the ledger, newest first. */
export async function ledgerRows(gateway, filters = {}) {
  return (await bodyOf(gateway.get(`/admin/ledger?${new URLSearchParams(filters)}`), 200)).rows;
}
