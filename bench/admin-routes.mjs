// What each of an operator's routes costs the loop's thread, at 34 and at 16,384 keys, with
// every key out, which is the most work. /admin/keys spreads its cost over a turn for each pool.
import { readFileSync } from "node:fs";
import { largePools } from "../tests/e2e/harness/operator.mjs";
import { refuse, startGateway, startProvider } from "../tests/e2e/harness/index.mjs";

const ROUTES = [
  "/readyz",
  "/status",
  "/metrics",
  "/admin/overview",
  "/admin/dashboard/5m",
  "/admin/keys",
];
const REPEATS = 40;

const cleanUps = [];
const scope = { after: (cleanUp) => cleanUps.push(cleanUp) };

function loopCpuMs({ child: { pid } }) {
  return Number(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
}

async function measure(gateway, route) {
  const costs = [];
  let bytes;
  for (let i = 0; i < REPEATS; i++) {
    const before = loopCpuMs(gateway);
    bytes = (await (await gateway.get(route)).arrayBuffer()).byteLength;
    await (await gateway.get("/healthz")).text(); // the kernel settles its count when the thread sleeps
    costs.push(loopCpuMs(gateway) - before);
  }
  costs.sort((a, b) => a - b);
  const round = (ms) => Number(ms.toFixed(2));
  return { route, bytes, "median ms": round(costs[REPEATS / 2]), "most ms": round(costs.at(-1)) };
}

async function spendEveryKey(gateway) {
  while ((await gateway.get("/readyz")).ok)
    await Promise.all(Array.from({ length: 32 }, async () => (await gateway.chat()).text()));
}

const provider = await startProvider(scope, refuse(1113), { tls: false });
for (const [pools, keys] of [
  [2, 17],
  [16, 1024],
]) {
  const gateway = await startGateway(scope, largePools(provider, pools, keys));
  await spendEveryKey(gateway);
  const rows = [];
  for (const route of ROUTES) rows.push(await measure(gateway, route));
  console.log(`CPU of the loop's thread for one whole reply, at ${pools * keys} keys`);
  console.table(rows);
}
for (const cleanUp of cleanUps.reverse()) await cleanUp();
