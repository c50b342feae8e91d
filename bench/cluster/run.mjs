// Measures gateways that share a store. STORE_PROGRAM names the server; redis-server by default.
import { parseArgs } from "node:util";
import { stopAll } from "../cost/processes.mjs";
import { measureAddedTime, measureCapacity } from "./cost.mjs";
import { measureNews } from "./news.mjs";
import { compareScenario } from "./scenarios.mjs";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seed: { type: "string" }, agents: { type: "string" }, seconds: { type: "string" } },
});
const scenarioOptions = Object.entries(values).flatMap(([name, value]) => [`--${name}`, value]);

/** Any other word is a scenario. @type {Record<string, () => Promise<void>>} */
const MEASURES = { time: measureAddedTime, news: measureNews, capacity: measureCapacity };
const ALL = [...Object.keys(MEASURES), "incident", "saturated"];

for (const name of positionals.length ? positionals : ALL) {
  await (MEASURES[name]?.() ?? compareScenario([name, ...scenarioOptions]));
  await stopAll();
}
