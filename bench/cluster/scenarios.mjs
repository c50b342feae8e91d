// Plays scenarios through one gateway and through three, and fails if three do much worse.
import { fileURLToPath } from "node:url";
import { KEYLANE, newFolder, startProxy } from "../cost/processes.mjs";
import { playScenario } from "../scenarios/play.mjs";
import { printRow, startCluster, urlOf } from "./rig.mjs";

const SWARM = fileURLToPath(new URL("../../build/swarm", import.meta.url));
const GATEWAYS = 3;
const MOST_POINTS_BEHIND = 3;

/** @param {string[]} words @param {number} size */
async function play(words, size) {
  return playScenario(SWARM, words, async (pools) => {
    /** @type {import("./rig.mjs").CommandFor} */
    const alone = (port) => ({
      program: KEYLANE,
      args: ["serve"],
      env: { ...pools, HOME: newFolder(), KEYLANE_LISTEN: `127.0.0.1:${port}` },
    });
    const gateways =
      size === 1 ? [await startProxy(alone)] : (await startCluster(size, alone)).gateways;
    return gateways.map((gateway) => urlOf(gateway));
  });
}

/** @param {string[]} words a scenario and its options */
export async function compareScenario(words) {
  // The agents mostly wait, so the two runs do not get in each other's way.
  const [one, several] = await Promise.all([play(words, 1), play(words, GATEWAYS)]);
  printRow(words.join(" "), "turns lost", "% ceiling", "refused", "% cached", "longest s");
  for (const figures of [one, several])
    printRow(
      figures === one ? "  one gateway" : `  ${GATEWAYS} gateways`,
      String(figures.turns_lost),
      figures.of_ceiling_percent,
      figures.refused_per_100,
      figures.cached_percent,
      figures.longest_call_seconds,
    );
  const behind = one.of_ceiling_percent - several.of_ceiling_percent;
  if (several.turns_lost > 0 || behind > MOST_POINTS_BEHIND) {
    console.error(`The cluster lost a turn, or is over ${MOST_POINTS_BEHIND} points behind.`);
    process.exitCode = 1;
  }
}
