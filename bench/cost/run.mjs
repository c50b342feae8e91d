// Prints what keylane costs beside nginx and HAProxy, all in front of one HTTPS provider. CPU is
// the process's own time, user and system, over all its threads; a figure is the median of the
// rounds. The ratio is keylane's figure over the better of the other two.
import { parseArgs } from "node:util";
import { CONTENDERS } from "./contenders.mjs";
import { stopAll } from "./processes.mjs";
import { ROWS } from "./rows.mjs";

const { values } = parseArgs({ options: { rows: { type: "string" }, rounds: { type: "string" } } });
const rounds = Number(values.rounds ?? 3);
const rows = ROWS.filter((row) => (values.rows ? row.name.match(values.rows) : row.isQuick));
if (rows.length === 0 || !(rounds >= 1)) {
  const names = ROWS.map(({ name }) => name).join("\n  ");
  console.error(`--rounds is a count, and --rows a pattern that matches some of:\n  ${names}`);
  process.exit(2);
}

/** @param {string} name @param {string} unit @param {string[]} cells */
function print(name, unit, cells) {
  console.log(name.padEnd(42) + unit.padEnd(7) + cells.map((cell) => cell.padStart(9)).join(""));
}

print("", "", [...Object.keys(CONTENDERS), "ratio"]);
for (const { name, unit, measure } of rows) {
  const figures = await measure(rounds);
  await stopAll();
  const [ours, ...others] = figures;
  const ratio = others.length ? [(ours / Math.min(...others)).toFixed(2)] : [];
  print(name, unit, [...figures.map((figure) => figure.toFixed(1)), ...ratio]);
}
