// A disk that is full, and a file that is damaged or gone. A limit on the size of the gateway's
// files stands in for the full disk: every write to them fails until it is lifted.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import {
  answer,
  eventually,
  inTurn,
  pool,
  refuse,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import {
  askLease,
  end,
  grant,
  ledgerRows,
  newStateFile,
  query,
  show,
  work,
} from "./harness/leases.mjs";

async function setUp(t, reply = answer()) {
  const file = newStateFile();
  mkdirSync(dirname(file));
  return { file, settings: { ...pool(1, await startProvider(t, reply), 3), KEYLANE_STATE: file } };
}

const limitFiles = ({ pid }, bytes) =>
  execFileSync("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`]);

/** The gateway inherits the limit, which this process has only while it spawns it. */
function startOnFullDisk(t, settings) {
  limitFiles(process, 0);
  const starting = startGateway(t, settings);
  limitFiles(process, "unlimited");
  return starting;
}

async function assertUnavailable(pending, words = /cannot be used/) {
  const reply = await pending;
  assert.equal(reply.status, 503);
  assert.ok(reply.headers.has("retry-after"));
  const { error } = await reply.json();
  assert.equal(error.code, "state_unavailable");
  assert.match(error.message, words);
}

const grantOnceSound = (gateway, claim) =>
  eventually(async () => {
    const reply = await askLease(gateway, claim);
    return reply.status === 201 && reply.json();
  });

test("a full disk: calls are served, nothing is promised, and all is saved afterwards", async (t) => {
  const { file, settings } = await setUp(t, inTurn(refuse(1113), answer()));
  let gateway = await startGateway(t, settings);
  const [going, staying] = [await grant(gateway, "going"), await grant(gateway, "staying")];
  limitFiles(gateway.child, 0);

  await assertUnavailable(askLease(gateway, "refused"));
  await assertUnavailable(askLease(gateway, "refused"));
  await assertUnavailable(gateway.post(`/v1/leases/${going.id}/end`, { completed: false }));
  await gateway.printed(/state cannot be saved.*why="disk I\/O error"/);
  const saved = await work(gateway, staying);
  assert.equal(saved.status, 200);
  assert.equal((await gateway.post(`/v1/leases/${staying.id}/renew`)).status, 200);
  const page = await gateway.json("/admin/ledger");
  assert.deepEqual([page.rows.length, page.trouble], [2, "disk I/O error"]);

  limitFiles(gateway.child, "unlimited");
  await gateway.printed(/state is saved again/);
  assert.equal((await end(gateway, going, true)).exit, "worker_failed");
  await eventually(
    () => query(file, "SELECT count(*) FROM keys WHERE rest_kind = 'quota'") === "1",
  );
  await gateway.stop("SIGKILL");

  gateway = await startGateway(t, settings);
  assert.equal(query(file, "SELECT group_concat(claim) FROM leases"), "staying");
  assert.deepEqual(await ledgerRows(gateway, { claim: "refused" }), []);
  const request_id = saved.headers.get("x-keylane-request-id");
  assert.equal((await ledgerRows(gateway, { request_id })).length, 1);
});

for (const signal of ["SIGTERM", "SIGKILL"])
  test(`workers go on when the gateway starts on a full disk, after ${signal}`, async (t) => {
    const { settings } = await setUp(t);
    let gateway = await startGateway(t, settings);
    const lease = await grant(gateway, "task");
    await gateway.stop(signal);

    gateway = await startOnFullDisk(t, settings);
    assert.equal((await work(gateway, lease)).status, 200);
    await assertUnavailable(askLease(gateway, "more"));
    limitFiles(gateway.child, "unlimited");
    await grantOnceSound(gateway, "more");
    assert.equal((await askLease(gateway, "task")).status, 409);
  });

const DAMAGES = {
  "is no database": (file) => writeFileSync(file, "Notes that someone keeps here.\n"),
  "is cut short": (file) => writeFileSync(file, readFileSync(file).subarray(0, 10000)),
  "has garbage inside": (file) => writeFileSync(file, readFileSync(file).fill(0xa5, 30000, 40000)),
  "lacks a table": (file) => query(file, "DROP TABLE leases"),
  "is another program's": (file) => {
    rmSync(file);
    query(file, "CREATE TABLE recipes (name)");
  },
};

for (const [name, damage] of Object.entries(DAMAGES))
  test(`a file that ${name} is left alone, and moving it away is enough`, async (t) => {
    const { file, settings } = await setUp(t, inTurn(refuse(1113), answer()));
    await (await startGateway(t, settings)).stop();
    damage(file);
    const damaged = readFileSync(file);

    const gateway = await startGateway(t, settings);
    await gateway.printed(/state cannot be saved.*keylane\.db.*(damaged|another program)/);
    assert.equal((await gateway.chat()).status, 200);
    await assertUnavailable(askLease(gateway, "task"), /damaged|another program/);
    await assertUnavailable(gateway.get("/v1/leases/lease_0123456789abcdef"));
    await assertUnavailable(gateway.get("/admin/ledger"), /cannot be read/);

    renameSync(file, `${file}.damaged`);
    await grantOnceSound(gateway, "task");
    assert.equal((await ledgerRows(gateway, { type: "request" })).length, 1);
    await gateway.stop();
    assert.deepEqual(readFileSync(`${file}.damaged`), damaged);
    assert.equal(query(file, "SELECT count(*) FROM keys WHERE rest_kind = 'quota'"), "1");
  });

test("a path that cannot be a file is trouble, not the end", async (t) => {
  const { file, settings } = await setUp(t);
  mkdirSync(file);
  const gateway = await startGateway(t, settings);
  await gateway.printed(/cannot open the file: Is a directory/);
  assert.equal((await gateway.chat()).status, 200);
});

test("when the folder is removed under a running gateway, its state goes into a new file", async (t) => {
  const { file, settings } = await setUp(t);
  let gateway = await startGateway(t, settings);
  const earlier = await grant(gateway, "earlier");
  await gateway.post("/admin/keys/2/disable");
  await ledgerRows(gateway);
  rmSync(dirname(file), { recursive: true });
  const later = await grantOnceSound(gateway, "later");
  const counts = "SELECT (SELECT count(*) FROM leases), (SELECT count(*) FROM keys WHERE disabled)";
  await eventually(() => query(file, counts) === "2|1");
  await gateway.stop("SIGKILL");

  gateway = await startGateway(t, settings);
  for (const lease of [earlier, later])
    assert.equal((await show(gateway, lease)).key_index, lease.key_index);
});
