// Which keys are out, why, and until when. Those that need a person come first.
import { byId, element, show } from "./dom.js";
import { clock, countdown, counted, whole } from "./format.js";
import { STATE_WORDS, keyButton, mark, numberOf, poolOf } from "./keys.js";

const KEYS_SHOWN = 5;
const URGENCY = ["invalid", "quota", "disabled", "resting"];

/**
 * @param {string} what
 * @param {string} why
 */
function reason(what, why) {
  return element("p.what", {}, element("b", {}, what), " ", element("span.note", {}, why));
}

/**
 * @param {Outage} outage
 * @param {number} now
 */
function until({ state, shortest_rest_seconds: shortest, longest_rest_seconds: longest }, now) {
  if (state === "disabled") return { left: "", end: "enabled" };
  const from = shortest < longest ? `${countdown(shortest)}–` : "";
  // Rests come rounded up, so the seconds of a distant end would only flicker.
  const end = clock(now + longest * 1000 - 500);
  return { left: `${from}${countdown(longest)} left`, end: longest > 60 ? end.slice(0, 5) : end };
}

/** @param {number[]} indexes */
function whichKeys(indexes) {
  const more = indexes.length - KEYS_SHOWN;
  return element(
    "p.which.note",
    {},
    element("span", {}, `Pool ${poolOf(indexes[0])}, ${indexes.length > 1 ? "keys" : "key"}`),
    ...indexes.slice(0, KEYS_SHOWN).map((index) => keyButton(index, String(numberOf(index)))),
    more > 0 && element("span", {}, `+${whole(more)}`),
  );
}

/**
 * @param {Outage} outage
 * @param {number} now
 */
function outageRow(outage, now) {
  const { state, cause, indexes } = outage;
  const why = state === "disabled" ? "by an operator" : (cause ?? "various causes");
  const { left, end } = until(outage, now);
  return element(
    "li",
    {},
    mark(state),
    reason(`${counted(indexes.length, "key")} ${STATE_WORDS[state]}`, why),
    element("b.until", {}, left),
    whichKeys(indexes),
    element("p.until.note", {}, `until ${end}`),
  );
}

/** @param {Pool} pool */
function closedModelRows(pool) {
  return pool.closed_models.map(({ name, trial_seconds }) =>
    element(
      "li",
      {},
      mark("resting"),
      reason(`Pool ${pool.number} overloaded`, name),
      element("b.until", {}, trial_seconds ? `trial in ${countdown(trial_seconds)}` : "trial due"),
    ),
  );
}

/** @param {Snapshot} snapshot */
export function showOutages({ pools, now }) {
  const rows = pools
    .flatMap((pool) => pool.out)
    .sort((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state))
    .map((outage) => outageRow(outage, Date.parse(now)));
  rows.unshift(...pools.flatMap(closedModelRows));
  show(byId("outages"), ...rows, !rows.length && element("li.empty", {}, "Every key is ready."));
}
