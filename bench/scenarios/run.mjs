// Plays scenarios over real sockets, and prints their figures beside the simulator's.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { playScenario } from "./play.mjs";

const USAGE = `usage: node bench/scenarios/run.mjs [SCENARIO...] [options]
  --seed N, --agents N, --seconds N   as for keylane simulate
  --gateways N                        start N of keylane serve (default 1)
  --set NAME=VALUE                    one more setting for each; may be repeated
  --url URL --port N [--header LINE]  use a running gateway, whose pools are on port N
  --build FOLDER                      where keylane and swarm are (default build)`;

const SHORT_SCENARIOS = ["incident", "saturated", "unknown-limits", "flaky", "broken-streams"];

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: "string" },
    agents: { type: "string" },
    seconds: { type: "string" },
    gateways: { type: "string" },
    set: { type: "string", multiple: true },
    url: { type: "string", multiple: true },
    port: { type: "string" },
    header: { type: "string" },
    build: { type: "string", default: "build" },
    help: { type: "boolean" },
  },
});

/** @param {(keyof typeof options)[]} names */
const passOn = (names) =>
  names.flatMap((name) => (options[name] ? [`--${name}`, String(options[name])] : []));

/** @type {import("node:child_process").ChildProcess[]} */
const running = [];

/** @param {import("./play.mjs").Settings} pools */
async function startGateway(pools) {
  const extra = Object.fromEntries((options.set ?? []).map((text) => text.split(/=(.*)/s)));
  const env = { ...pools, KEYLANE_LISTEN: "127.0.0.1:0", ...extra };
  const gateway = spawn(`${options.build}/keylane`, ["serve"], { env });
  running.push(gateway);
  let log = "";
  gateway.stderr.on("data", (text) => (log = (log + text).slice(-4096)));
  for await (const line of createInterface(gateway.stdout)) {
    const url = line.match(/listening on (\S+)/)?.[1];
    if (url) return url;
  }
  throw new Error(`keylane serve did not start:\n${log}`);
}

/** @param {import("./play.mjs").Settings} pools */
async function gatewaysFor(pools) {
  const length = Number(options.gateways ?? 1);
  return options.url ?? Promise.all(Array.from({ length }, () => startGateway(pools)));
}

const stopGateways = () =>
  Promise.all(running.splice(0).map((gateway) => gateway.kill() && once(gateway, "exit")));

/** @param {string[]} cells */
function printRow([first, second, ...rest]) {
  console.log(
    first.padEnd(16) + second.padEnd(10) + rest.map((cell) => cell.padStart(12)).join(""),
  );
}

/** @param {string[]} labels @param {import("./play.mjs").Figures} figures */
function printFigures(labels, figures) {
  /** @param {number | null} value @param {string} unit */
  const cell = (value, unit) => (value === null ? "-" : value.toFixed(1) + unit);
  printRow([
    ...labels,
    String(figures.turns_finished),
    String(figures.turns_lost),
    cell(figures.of_ceiling_percent, "%"),
    cell(figures.refused_per_100, ""),
    cell(figures.cached_percent, "%"),
    cell(figures.longest_call_seconds, "s"),
  ]);
}

/** @param {string} scenario */
async function measure(scenario) {
  const words = [scenario, ...passOn(["seed", "agents", "seconds"])];
  const forSwarm = [...words, ...passOn(["port", "header"])];
  const real = playScenario(`${options.build}/swarm`, forSwarm, gatewaysFor);
  printFigures([scenario, "sockets"], await real.finally(stopGateways));
  const forSimulator = ["simulate", "--json", ...words];
  const simulated = execFileSync(`${options.build}/keylane`, forSimulator, { env: {} });
  printFigures(["", "simulated"], JSON.parse(simulated.toString()).runs[0]);
}

if (options.help) {
  console.log(USAGE);
} else {
  printRow(["", "", "turns done", "lost", "of ceiling", "refused", "cached", "longest"]);
  for (const scenario of positionals.length ? positionals : SHORT_SCENARIOS)
    await measure(scenario);
}
