// GET /admin/ledger, its totals, and `keylane ledger`.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  answer,
  beginStream,
  events,
  inTurn,
  pool,
  refuse,
  respond,
  runKeylane,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import { end, grant, ledgerRows, newStateFile, work } from "./harness/leases.mjs";

async function start(t, reply = answer(), more = {}) {
  const provider = await startProvider(t, reply);
  const gateway = await startGateway(t, { ...pool(1, provider, 4), ...more });
  const client = { ...more, KEYLANE_LISTEN: `127.0.0.1:${gateway.port}` };
  return { provider, gateway, command: (...args) => runKeylane(["ledger", ...args], client) };
}

const idOf = (reply) => reply.headers.get("x-keylane-request-id");
const claimsOf = (rows) => rows.map((row) => row.claim);

async function breakStream(call) {
  await beginStream(call, events("chat", { text: "Hello there" }).slice(0, 2));
  call.response.end();
}

test("a request has a row if it met a refusal or did not finish, and only then", async (t) => {
  const replies = inTurn(
    answer(),
    refuse(1305),
    answer(),
    respond(400, { error: { message: "no" } }),
  );
  const { gateway } = await start(t, replies, { KEYLANE_STATE: newStateFile() });
  const [, saved, rejected] = [await gateway.chat(), await gateway.chat(), await gateway.chat()];
  const rows = await ledgerRows(gateway);
  assert.deepEqual(
    rows.map(({ id, exit, status, charged }) => [id, exit, status, charged]),
    [
      [idOf(rejected), "request_rejected", 400, true],
      [idOf(saved), "finished", 200, false],
    ],
  );
  assert.equal(rows[1].trail, saved.headers.get("x-keylane-trail"));
  assert.deepEqual(
    rows[1].attempts.map(({ kind, cause, model, output_tokens }) => [
      kind,
      cause,
      model,
      output_tokens,
    ]),
    [
      ["overload", "zai code 1305", "model-1", 0],
      ["ok", null, "model-1", 5],
    ],
  );
});

test("a dispatcher finds the cause of a broken stream by request id, claim, lease or exit", async (t) => {
  const { gateway, command } = await start(t, breakStream);
  await grant(gateway, "bystander");
  const lease = await grant(gateway, "task");
  const reply = await work(gateway, lease, { stream: true });
  assert.match(await reply.text(), /stream_broken/);
  await end(gateway, lease, false);

  const idsBy = async (filters) => (await ledgerRows(gateway, filters)).map((row) => row.id);
  assert.deepEqual(await idsBy({ request_id: idOf(reply) }), [idOf(reply)]);
  for (const filters of [{ claim: "task" }, { lease: lease.id }, { exit: "stream_broken" }])
    assert.deepEqual(await idsBy(filters), [lease.id, idOf(reply)]);
  assert.deepEqual(await idsBy({ claim: "task", type: "request" }), [idOf(reply)]);
  assert.deepEqual(await idsBy({ claim: "task", exit: "finished" }), []);

  const one = await command("--request-id", idOf(reply));
  assert.match(
    one.stdout,
    /req_\w+ +stream broken \(.*claim "task".*\n +\+ +0\.\d s +key 1 +overload/,
  );
  assert.match(
    (await command()).stdout,
    /live +claim "bystander"\n.*req_.*\n.*lease_.*stream broken/,
  );
  assert.match((await command("--exit", "lanes_busy")).stdout, /Nothing matches/);
  const json = JSON.parse((await command("--claim", "task", "--json")).stdout);
  assert.deepEqual(json.rows, await ledgerRows(gateway, { claim: "task" }));
});

test("times may be dates in any zone, ages or numbers", async (t) => {
  const { gateway } = await start(t);
  await grant(gateway, "task");
  const [{ at }] = await ledgerRows(gateway);
  const ms = Date.parse(at);
  const inZone = (moment) => new Date(moment + 5.5 * 3600_000).toISOString().replace("Z", "+05:30");
  const count = async (filters) => (await ledgerRows(gateway, filters)).length;
  const including = [
    at,
    inZone(ms),
    at.slice(0, 10),
    at.slice(0, 16),
    at.replace("T", " "),
    ms,
    Math.floor(ms / 1000),
    "1h",
  ];
  for (const time of including)
    assert.deepEqual(
      [await count({ since: time }), await count({ until: time })],
      [1, 0],
      String(time),
    );
  for (const time of [inZone(ms + 1), ms + 1, "2999-01-01"])
    assert.deepEqual(
      [await count({ since: time }), await count({ until: time })],
      [0, 1],
      String(time),
    );
  assert.equal((await gateway.json(`/admin/ledger?since=${inZone(ms)}`)).rows.length, 1);
});

test("pages hold every row once, and the command follows them", async (t) => {
  const { gateway, command } = await start(t);
  const ids = [];
  while (ids.length < 1050)
    for (const reply of await Promise.all(
      Array.from({ length: 10 }, () => gateway.chat({ model: "nope" })),
    )) {
      await reply.text();
      ids.push(idOf(reply));
    }
  const found = [];
  for (let page = {}; page.next !== null; found.push(...page.rows.map((row) => row.id)))
    page = await gateway.json(`/admin/ledger?limit=97${page.next ? `&cursor=${page.next}` : ""}`);
  assert.deepEqual([...found].sort(), ids.sort());
  const { rows, next } = JSON.parse((await command("--limit", "1020", "--json")).stdout);
  assert.deepEqual(
    rows.map((row) => row.id),
    found.slice(0, 1020),
  );
  assert.ok(next);
  assert.match((await command()).stdout, /These are the latest 50/);
});

test("totals count every call and its tokens, and survive a restart", async (t) => {
  const settings = { KEYLANE_STATE: newStateFile() };
  const { gateway, provider, command } = await start(t, inTurn(refuse(1113), answer()), settings);
  for (let i = 0; i < 6; i++) await (await gateway.chat({ stream: i % 2 === 0 })).text();
  const sums = async (from, filters = "") => {
    const { totals } = await from.json(`/admin/ledger/totals${filters}`);
    const names = ["calls", "failed", "input_tokens", "cached_tokens", "output_tokens"];
    return names.map((name) => totals.reduce((sum, total) => sum + total[name], 0));
  };
  assert.deepEqual(await sums(gateway), [7, 1, 120, 48, 30]);
  assert.deepEqual(await sums(gateway, "?key_index=0&since=1h"), [1, 1, 0, 0, 0]);
  assert.deepEqual(await sums(gateway, "?until=1h"), [0, 0, 0, 0, 0]);
  assert.match(
    (await command("--totals", "--key", "0")).stdout,
    /CALLS.*\n\S+ +0 +1 +1 +0 +0 +0\n$/,
  );

  await (await gateway.chat()).text();
  await gateway.stop();
  const again = await startGateway(t, { ...pool(1, provider, 4), ...settings });
  assert.deepEqual(await sums(again), [8, 1, 140, 56, 35]);
});

test("callers' text stays text in SQL, in JSON and on a terminal", async (t) => {
  const { gateway, command } = await start(t);
  const claims = [
    "'; DROP TABLE ledger; --",
    'a "b" \\ c+d&e=%41 %s',
    "line\nbreak \u001b[2J \u009b",
    "任务 🐝",
    "%",
  ];
  for (const claim of claims) await grant(gateway, claim);
  for (const claim of claims) {
    assert.deepEqual(claimsOf(await ledgerRows(gateway, { claim })), [claim]);
    assert.deepEqual(
      claimsOf(JSON.parse((await command("--claim", claim, "--json")).stdout).rows),
      [claim],
    );
  }
  const { stdout } = await command();
  assert.equal(stdout.split("\n").length, claims.length + 2);
  assert.ok(stdout.includes('claim "line?break ?[2J ?"') && stdout.includes(claims[1]));

  const model = '"}\u001b]';
  await gateway.chat({ model });
  assert.equal((await ledgerRows(gateway))[0].model, model);
});

test("a filter that cannot be read is refused by name, and the ledger needs its token", async (t) => {
  const { gateway, command } = await start(t, answer(), {
    KEYLANE_ADMIN_TOKEN: "the-operators-token",
  });
  const headers = { authorization: "Bearer the-operators-token" };
  const mistakes = [
    "?exit=broken",
    "?since=yesterday",
    "?until=2027-02-30",
    "?limit=0",
    "?limit=1001",
    "?cursor=x",
    "?type=x",
    "?claim=",
    "?claim=a&claim=b",
    "?colour=red",
    "?key_index=1",
    "/totals?claim=a",
  ];
  for (const mistake of mistakes) {
    const reply = await gateway.get(`/admin/ledger${mistake}`, { headers });
    assert.equal(reply.status, 400, mistake);
    assert.ok((await reply.text()).includes(`\`${mistake.match(/\?(\w+)/)[1]}\``), mistake);
  }
  for (const path of ["/admin/ledger", "/admin/ledger/totals"])
    assert.equal((await gateway.get(path)).status, 401);
  for (const [options, words] of [
    [["--since", "yesterday"], /--since takes a time such as/],
    [["--exit", "broken"], /--exit takes the name of an exit/],
    [["--key", "1"], /--key goes with --totals/],
    [["--totals", "--claim", "a"], /--claim does not go with --totals/],
  ]) {
    const refused = await command(...options);
    assert.equal(refused.code, 2);
    assert.match(refused.stderr, words);
  }
});
