// Plays a scenario over real `keylane serve` processes.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { playScenario } from "../../bench/scenarios/play.mjs";
import { PROGRAM, scratchFolder, startGateway } from "./harness/index.mjs";

/** Returns the path of a new file that holds `content`. */
export function fileWith(content) {
  const path = join(scratchFolder(), "file");
  writeFileSync(path, content);
  return path;
}

/** `words` are a scenario and its options. Resolves with the figures, as `simulate --json` has them. */
export function playThroughGateways(t, words, { gateways = 1, settings = {} } = {}) {
  return playScenario(join(dirname(PROGRAM), "swarm"), words, (pools) => {
    const start = async () => (await startGateway(t, { ...pools, ...settings })).url;
    return Promise.all(Array.from({ length: gateways }, start));
  });
}
