// Gateways that share a sound store act as one.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { test } from "node:test";
import {
  agreed,
  caughtUp,
  holdLanes,
  shows,
  startCluster,
  startCountingProvider,
  startLoad,
  startLoads,
  startStore,
  statesOf,
} from "./harness/cluster.mjs";
import {
  eventually,
  pool,
  refuse,
  runKeylane,
  scratchFolder,
  secretOf,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import { newStateFile } from "./harness/leases.mjs";

const keyOf = (reply) => Number(reply.headers.get("x-keylane-key"));

test("three gateways fill every lane between them, and no more", async (t) => {
  const { provider, gateways, peak } = await startCluster(t);
  const ask = (gateway) => Array.from({ length: 4 }, () => gateway.chat({ hold: true }));
  const replies = gateways.flatMap(ask);
  for (const wave of [1, 2]) {
    await provider.call(6 * wave - 1);
    await Promise.all(gateways.map(caughtUp));
    assert.equal(provider.open.size, 6);
    for (const call of [...provider.open]) call.finish();
  }
  for (const reply of await Promise.all(replies)) assert.equal(reply.status, 200);
  peak.is(2);
});

test("a gateway with a long queue starves no other", async (t) => {
  const { gateways, peak } = await startCluster(t, { keys: 2 });
  const greedy = startLoad(gateways[0], 24);
  await greedy.advance(20);
  const modest = startLoads(gateways.slice(1), 2);
  await modest.advance(15);
  await Promise.all([greedy.stop(), modest.stop()]);
  peak.is(2);
  await eventually(async () => (await gateways[0].keys()).every((key) => key.in_flight === 0));
});

test("a freed lane goes to the most urgent waiter, wherever it waits", async (t) => {
  const settings = { KEYLANE_LANES_PER_KEY: "1" };
  const { provider, gateways, peak } = await startCluster(t, { keys: 1, settings });
  const release = await holdLanes(gateways[0], provider, 1);
  const replies = [];
  for (const [number, priority] of ["low", "normal", "high"].entries()) {
    const headers = { "x-keylane-priority": priority };
    replies.push(gateways[number].chat({ priority }, { headers }));
    await gateways[number].waiting(1);
  }
  await release();
  await Promise.all(replies);
  const order = provider.calls.slice(1).map((call) => call.body.priority);
  assert.deepEqual(order, ["high", "normal", "low"]);
  peak.is(1);
});

test("callers that leave at any moment leave no lane behind", async (t) => {
  const { store, gateways } = await startCluster(t, { keys: 1, callMs: 3 });
  const impatient = async (gateway) => {
    for (let ms = 1; ms < 30; ms++)
      await gateway.chat({}, { signal: AbortSignal.timeout(ms) }).catch(() => {});
  };
  await Promise.all([...gateways, ...gateways, ...gateways].map(impatient));
  await eventually(async () => (await store.command("HLEN", "keylane:1:lanes")) === "0");
  for (const gateway of gateways) assert.equal((await gateway.chat()).status, 200);
});

test("rests and an operator's commands reach all, and one that joins later", async (t) => {
  const { provider, gateways, join } = await startCluster(t);
  const refusals = { [secretOf(1, 0)]: refuse(1113), [secretOf(1, 1)]: refuse(1305) };
  provider.refusalFor = (call) => refusals[call.key];
  while ((await statesOf(gateways[0])) !== "quota,resting,ready") await gateways[0].chat();
  await gateways[1].post("/admin/keys/2/disable");
  const all = [...gateways, await join()];
  for (const gateway of all) await shows(gateway, "quota,resting,disabled");
  assert.match((await all[3].keys())[0].last_refusal, /1113/);

  await gateways[2].post("/admin/keys/0/reset");
  await all[3].post("/admin/keys/1/reset");
  await gateways[0].post("/admin/keys/2/enable");
  for (const gateway of all) await shows(gateway, "ready,ready,ready");
});

test("a lane that is freed by a refusal is not taken before the rest is known", async (t) => {
  const settings = { KEYLANE_LANES_PER_KEY: "1" };
  const { provider, gateways } = await startCluster(t, { size: 2, keys: 1, settings });
  const release = await holdLanes(gateways[0], provider, 1);
  const waiter = gateways[1].chat();
  await gateways[1].waiting(1);
  provider.refusalFor = () => refuse(1113);
  await release();
  assert.equal((await waiter).status, 402);
  assert.equal(provider.calls.length, 1);
});

test("a closed model and learned lanes reach the others", async (t) => {
  const settings = { KEYLANE_LANES_PER_KEY: "", KEYLANE_MODEL_CANDIDATES: "spare" };
  const { provider, gateways } = await startCluster(t, { size: 2, keys: 6, settings });
  const release = await holdLanes(gateways[0], provider, 1);
  const load = startLoad(gateways[0], 30);
  await eventually(async () => (await gateways[1].keys()).some((key) => key.lanes > 2));
  await Promise.all([load.stop(), release()]);

  provider.refusalFor = (call) => (call.body.model === "model-1" ? refuse(1305) : undefined);
  const ask = (session) => gateways[0].chat({}, { headers: { "x-keylane-session": session } });
  await Promise.all(["a", "b"].map(ask));
  const closed = /^keylane_closed_models\{pool="1"\} 1$/m;
  await eventually(async () => closed.test(await (await gateways[1].get("/metrics")).text()));
});

test("a conversation and a stored response find their key from any gateway", async (t) => {
  const { gateways, join } = await startCluster(t, { size: 2, keys: 8 });
  for (let count = 0; count < 3; count++) await gateways[0].ask("chat", { user: `${count}` });
  const session = { headers: { "x-keylane-session": "one" } };
  const home = keyOf(await gateways[0].chat({}, session));
  const stored = await gateways[0].ask("responses");
  const { id } = await stored.json();
  await caughtUp(gateways[0]);
  const late = await join();
  await agreed([...gateways, late]);
  for (const gateway of [gateways[1], late]) {
    assert.equal(keyOf(await gateway.chat({}, session)), home);
    const next = await gateway.ask("responses", { previous_response_id: id });
    assert.equal(keyOf(next), keyOf(stored));
  }
});

test("a response finds its key even if the next request is ahead of the news", async (t) => {
  const { gateways } = await startCluster(t, { size: 2, keys: 8, relayed: true });
  for (let count = 0; count < 3; count++) await gateways[0].ask("chat", { user: `${count}` });
  gateways[1].relay.delayMs = 100;
  const stored = await gateways[0].ask("responses");
  const { id } = await stored.json();
  await caughtUp(gateways[0]);
  const next = await gateways[1].ask("responses", { previous_response_id: id });
  assert.equal(next.headers.get("x-keylane-trail"), `${keyOf(stored)}=ok`);
});

test("a key is not called once the store has been told that it is disabled", async (t) => {
  const { gateways } = await startCluster(t, { size: 2, keys: 2, relayed: true });
  gateways[1].relay.delayMs = 100;
  await gateways[0].post("/admin/keys/0/disable");
  await caughtUp(gateways[0]);
  const replies = await Promise.all([gateways[1].chat(), gateways[1].chat()]);
  assert.deepEqual(replies.map(keyOf), [1, 1]);
});

test("what another gateway has undone does not come back from the state file", async (t) => {
  const files = [newStateFile(), newStateFile()];
  const settings = (number) => ({ KEYLANE_STATE: files[number] });
  const { store, gateways, join } = await startCluster(t, { size: 2, settings });
  await gateways[0].post("/admin/keys/0/disable");
  await shows(gateways[1], "disabled,ready,ready");
  await gateways[1].post("/admin/keys/0/enable");
  await gateways[1].post("/admin/keys/2/disable");
  await shows(gateways[0], "ready,ready,disabled");
  await gateways[0].stop();
  await store.kill();
  assert.equal(await statesOf(await join(0)), "ready,ready,disabled");
});

test("REQUESTS_PER_MINUTE holds for all gateways together", async (t) => {
  const settings = { KEYLANE_REQUESTS_PER_MINUTE: "2", KEYLANE_WAIT_SECONDS: "1" };
  const { gateways } = await startCluster(t, { keys: 1, settings });
  const statuses = [];
  for (const gateway of gateways) {
    await caughtUp(gateway);
    statuses.push((await gateway.chat()).status);
  }
  assert.equal(statuses[0], 200);
  assert.equal(statuses[2], 429);
});

test("gateways with other lists agree on the keys that they share", async (t) => {
  const lists = [
    [0, 1, 2],
    [2, 1, 0],
    [3, 2, 1],
  ];
  const settings = (number) => {
    const [first, second, third] = lists[number].map((position) => secretOf(1, position));
    return { KEYLANE_API_KEY: first, KEYLANE_API_KEY_2: second, KEYLANE_API_KEY_3: third };
  };
  const { gateways, peak } = await startCluster(t, { settings });
  const loads = startLoads(gateways, 8);
  await loads.advance(30);
  await loads.stop();
  peak.is(2);
  await gateways[0].post("/admin/keys/2/disable");
  await shows(gateways[1], "disabled,ready,ready");
  await shows(gateways[2], "ready,disabled,ready");
});

test("a reload under load keeps lanes exact, and learns of its new key", async (t) => {
  const file = joinPath(scratchFolder(), "keys");
  writeFileSync(file, `${secretOf(1, 2)}\n`);
  const changing = { KEYLANE_API_KEY_2: "", KEYLANE_API_KEY_3: "", KEYLANE_API_KEY_FILE: file };
  const settings = (number) => (number ? {} : changing);
  const { provider, gateways, peak } = await startCluster(t, { size: 2, settings });
  await gateways[1].post("/admin/keys/1/disable");
  await caughtUp(gateways[1]);
  const loads = startLoads(gateways, 6);
  await loads.advance(10);
  writeFileSync(file, `${secretOf(1, 1)}\n${secretOf(1, 3)}\n`);
  gateways[0].child.kill("SIGHUP");
  await shows(gateways[0], "ready,disabled,ready");
  await loads.advance(20);
  await loads.stop();
  peak.is(2);
  assert.ok(provider.calls.every((call) => call.key !== secretOf(1, 1)));
});

test("no secret or token reaches the store, and all that it keeps expires", async (t) => {
  const settings = { KEYLANE_TOKEN: "token-planted-0123456789" };
  const { store, provider, gateways } = await startCluster(t, { size: 1, relayed: true, settings });
  const lease = await (await gateways[0].post("/v1/leases", { claim: "task" })).json();
  provider.refusalFor = (call) => (call.key === secretOf(1, 0) ? refuse(1113) : undefined);
  await gateways[0].post("/v1/chat/completions", { messages: [{ content: "prompt-planted" }] });
  await gateways[0].ask("responses");
  await gateways[0].stop();
  const { sent } = gateways[0].relay;
  assert.match(sent, /\nclaim .* =task /);
  for (const secret of ["planted", lease.api_key.slice(-20), provider.url])
    assert.ok(!sent.includes(secret), secret);
  await eventually(async () => {
    const names = (await store.command("KEYS", "*")).split("\n");
    const left = await Promise.all(names.map((name) => store.command("PTTL", name)));
    return names.length > 3 && left.every((ms) => ms > 0);
  });
});

test("nonsense in the store or on its channel is passed over", async (t) => {
  const { store, provider, gateways, join } = await startCluster(t, { size: 2, keys: 1 });
  const release = await holdLanes(gateways[0], provider, 1);
  const key = await store.command("HKEYS", "keylane:1:lanes");
  await release();
  const huge = "9".repeat(30);
  const lines = [
    `lanes ${key} 1 ${huge}`,
    `lanes ${key} 1`,
    `fact rest ${key} = 99999 77 0 =`,
    `fact rest ${key} = 99999 3 0 =two%0Alines`,
    `fact switch ${key} = 0 -1`,
    `fact limits ${key} =${"m".repeat(999)} 0 1 1 1`,
    "members 1 1 =a here 1 1 =a here",
    "lease 1 2 =%00",
    ...["granted", "refused", "contest", "hint", "fact", "verdict", "ended", "what"],
  ];
  for (const message of ["", "hello", `from 1 1 1\n${lines.join("\n")}`])
    await store.command("PUBLISH", "keylane:1:0", message);
  for (const table of ["facts", "leases", "endings"])
    await store.command("HSET", `keylane:1:${table}`, "x", "y", "1", "1 2 3");
  const all = [...gateways, await join()];
  await agreed(all);
  await store.command("SET", "keylane:1:state", "not what was there");
  for (const gateway of all) {
    assert.equal((await gateway.chat()).status, 200);
    assert.equal(await statesOf(gateway), "ready");
  }
  await agreed(all);
});

test("a user, a password and a database number work, and stay out of the log", async (t) => {
  const password = "sk-planted:p@ss/w%rd";
  const rights = ["~keylane:*", "&keylane:*", "+@all", "-@dangerous"];
  const users = ["--requirepass", "sk-planted-2", "--user", "lane", "on", `>${password}`];
  const store = await startStore(t, [...users, ...rights]);
  const provider = await startCountingProvider(t);
  const start = (login, database) =>
    startGateway(t, {
      ...pool(1, provider, 1),
      KEYLANE_REDIS_URL: `redis://${login}localhost:${store.port}/${database}`,
    });
  const named = await start(`lane:${encodeURIComponent(password)}@`, 3);
  const plain = await start(":sk-planted-2@", 3);
  const apart = await start(":sk-planted-2@", 4);
  await agreed([named, plain]);
  await apart.printed(/cluster members=1/);
  await agreed([apart]);

  for (const [login, database, cause] of [
    ["lane:sk-planted-wrong@", 0, /refuses the user or password/],
    ["", 0, /wants a password/],
    [":sk-planted-2@", 99, /no database of the number/],
  ]) {
    const refused = await start(login, database);
    assert.equal((await refused.chat()).status, 200);
    await refused.printed(cause);
    await agreed([refused], { degraded: true });
  }
});

test("a server that is no store leaves the gateway serving, and says so", async (t) => {
  const provider = await startProvider(t, undefined, { tls: false });
  const url = `redis://127.0.0.1:${provider.port}`;
  const gateway = await startGateway(t, { ...pool(1, provider, 1), KEYLANE_REDIS_URL: url });
  assert.equal((await gateway.chat()).status, 200);
  await gateway.printed(/store cannot be used/);
});

test("rediss:// is refused, and nothing is sent", async (t) => {
  const provider = await startProvider(t);
  let connections = 0;
  provider.server.on("connection", () => connections++);
  const url = `rediss://:sk-planted-password@127.0.0.1:${provider.port}`;
  for (const command of ["check", "serve"]) {
    const settings = { ...pool(1, provider, 1), KEYLANE_LISTEN: "0", KEYLANE_REDIS_URL: url };
    const run = await runKeylane([command], settings);
    assert.notEqual(run.code, 0);
    assert.match(run.output(), /KEYLANE_REDIS_URL uses rediss/);
  }
  assert.equal(connections, 0);
});
