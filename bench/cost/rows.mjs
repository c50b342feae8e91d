// What is measured. A row gives a figure for each contender, in their order; lower is better.
import { setTimeout as sleep } from "node:timers/promises";
import { CONTENDERS, keylane } from "./contenders.mjs";
import { load, residentKb, startProvider, startProxy } from "./processes.mjs";
import { answering, EVENTS, PATHS, refusingOnce, requestBody, streaming } from "./traffic.mjs";

/** @typedef {import("./traffic.mjs").Dialect} Dialect */
/** @typedef {import("./traffic.mjs").Script} Script */
/** @typedef {import("./processes.mjs").Server} Server */
/** @typedef {(rounds: number) => Promise<number[]>} Measure */
/** @typedef {{name: string, unit: string, isQuick: boolean, measure: Measure}} Row */

/** @type {Dialect[]} */
const DIALECTS = ["chat", "messages", "responses"];
const SIZES = { "1 KB": 1000, "200 KB": 200_000, "1 MB": 1_000_000 };
const CHAT = { path: PATHS.chat, body: requestBody("chat") };

/** @param {number[]} figures */
const median = (figures) => figures.sort((a, b) => a - b)[figures.length >> 1];

/**
 * The contenders take turns in every round, so that a busy spell of the machine hits them all.
 * @param {Script} script
 * @param {(proxy: Server & {startMs: number}) => Promise<number>} measure
 * @param {{isOneShot?: boolean}} options for a figure that only a fresh process can give
 * @returns {Measure}
 */
function compare(script, measure, { isOneShot = false } = {}) {
  return async (rounds) => {
    const provider = await startProvider(script);
    const proxies = [];
    for (const contender of Object.values(CONTENDERS))
      proxies.push(await startProxy((port) => contender(port, provider)));
    const figures = proxies.map(() => /** @type {number[]} */ ([]));
    for (let round = 0; round < (isOneShot ? 1 : rounds); round++)
      for (const [at, proxy] of proxies.entries()) figures[at].push(await measure(proxy));
    return figures.map(median);
  };
}

/**
 * @param {Dialect} dialect
 * @param {keyof SIZES} size
 * @param {import("./traffic.mjs").Shape} shape
 * @returns {Row}
 */
function requestRow(dialect, size, shape) {
  const measure = async (/** @type {Server} */ proxy) => {
    const body = requestBody(dialect, { bytes: SIZES[size], shape });
    const plan = { path: PATHS[dialect], body, concurrency: 16, warmUp: 100, windowMs: 300 };
    const { cpu, calls } = await load(proxy, plan);
    return cpu / calls;
  };
  return {
    name: `request, ${size}, ${shape}, ${dialect}`,
    unit: "µs CPU",
    isQuick: dialect === "chat" ? shape === "prose" || size === "200 KB" : size === "1 KB",
    measure: compare(answering(dialect), measure),
  };
}

/** @param {Dialect} dialect @param {number} count */
function openStreams(dialect, count) {
  const body = requestBody(dialect, { stream: true });
  return { path: PATHS[dialect], body, concurrency: count, warmUp: count, windowMs: 500 };
}

/** @param {Dialect} dialect @param {number} streams @returns {Row} */
function eventRow(dialect, streams) {
  return {
    name: `event, ${streams} streams, ${dialect}`,
    unit: "µs CPU",
    isQuick: dialect === "chat" || streams === 100,
    measure: compare(streaming(dialect, 20), async (proxy) => {
      const { cpu, bytes } = await load(proxy, openStreams(dialect, streams));
      return cpu / (bytes / EVENTS[dialect].length);
    }),
  };
}

/** The caller's whole wait, which includes the provider's share: the same for all. */
const latency = compare(answering("chat"), async (proxy) => {
  const plan = { ...CHAT, concurrency: 64, paceMs: 1, warmUp: 200, windowMs: 1500 };
  return (await load(proxy, plan)).p99;
});

/** The median wait of one call at a time. No key is used twice, so none rests. @param {Script} script */
async function medianWait(script) {
  const provider = await startProvider(script);
  const proxy = await startProxy((port) => keylane(port, provider, 1024));
  const plan = { ...CHAT, concurrency: 1, warmUp: 50, windowMs: 5000, maxCalls: 400 };
  return (await load(proxy, plan)).median;
}

/** Includes the refused call's round trip to the provider. @type {Measure} */
async function failover(rounds) {
  const added = [];
  while (added.length < rounds)
    added.push((await medianWait(refusingOnce())) - (await medianWait(answering("chat"))));
  return [median(added)];
}

/** @param {Server} proxy */
async function memoryPerStream(proxy) {
  const before = residentKb(proxy);
  return ((await load(proxy, openStreams("chat", 9000))).residentKb - before) / 9000;
}

/** After a first call, so that TLS is loaded. @param {Server} proxy */
async function idleMemory(proxy) {
  await load(proxy, { ...CHAT, concurrency: 1, warmUp: 1, windowMs: 100, maxCalls: 1 });
  return residentKb(proxy) / 1024;
}

/** @param {Server} proxy */
async function memoryAfterBurst(proxy) {
  const body = requestBody("chat", { bytes: SIZES["1 MB"], stream: true });
  await load(proxy, { ...openStreams("chat", 200), body });
  await load(proxy, openStreams("chat", 4000));
  await sleep(3000);
  return residentKb(proxy) / 1024;
}

/** @param {string} name @param {string} unit @param {Measure} measure @returns {Row} */
const row = (name, unit, measure, isQuick = true) => ({ name, unit, measure, isQuick });

/** @param {Script} script @param {Parameters<typeof compare>[1]} measure */
const onceEach = (script, measure) => compare(script, measure, { isOneShot: true });

/** @type {Row[]} */
export const ROWS = [
  ...DIALECTS.map((dialect) => requestRow(dialect, "1 KB", "prose")),
  .../** @type {const} */ (["200 KB", "1 MB"]).flatMap((size) =>
    /** @type {const} */ (["prose", "escapes", "short turns"]).flatMap((shape) =>
      DIALECTS.map((dialect) => requestRow(dialect, size, shape)),
    ),
  ),
  ...[100, 4000].flatMap((streams) => DIALECTS.map((dialect) => eventRow(dialect, streams))),
  row("p99 latency at 1,000 requests a second", "µs", latency),
  row("latency added by a failover", "µs", failover),
  row("memory per stream, 9000 streams", "KB", onceEach(streaming("chat", 1), memoryPerStream)),
  row("memory when idle", "MB", onceEach(answering("chat"), idleMemory)),
  row("memory 3 s after a burst", "MB", onceEach(streaming("chat", 1), memoryAfterBurst), false),
  row(
    "start, until the first reply",
    "ms",
    onceEach(answering("chat"), async ({ startMs }) => startMs),
  ),
];
