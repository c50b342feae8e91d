// Plays a scenario over real sockets, through gateways that the caller starts.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/**
 * @typedef {Record<string, string>} Settings
 * @typedef {{
 *   scenario: string, seed: number, turns_finished: number, turns_lost: number,
 *   calls_finished: number, of_ceiling_percent: number, refused_per_100: number,
 *   cached_percent: number, mean_call_seconds: number, longest_call_seconds: number,
 * }} Figures
 */

/**
 * @param {string} program the built `swarm`
 * @param {string[]} words a scenario and its options, as `["incident", "--seed", "2"]`
 * @param {(settings: Settings) => Promise<string[]>} startGateways given the pools' settings,
 *   returns base URLs; the agents are dealt out among them. Stopping them is the caller's job.
 * @returns {Promise<Figures>}
 */
export async function playScenario(program, words, startGateways) {
  const swarm = spawn(program, ["play", ...words], { env: {}, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(swarm, "close");
  const lines = createInterface(swarm.stdout)[Symbol.asyncIterator]();
  const nextDocument = async () => {
    const { value, done } = await lines.next();
    if (done) throw new Error(`swarm ended early with ${await closed}`);
    return JSON.parse(value);
  };
  try {
    const urls = await startGateways((await nextDocument()).settings);
    swarm.stdin.end(`${urls.join(" ")}\n`);
    const figures = await nextDocument();
    const [code, signal] = await closed;
    if (code !== 0) throw new Error(`swarm ended with ${code ?? signal}`);
    return figures;
  } finally {
    swarm.kill();
  }
}
