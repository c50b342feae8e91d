// The top of the page: whether requests are being lost, what else is wrong, and the main figures.
import { byId, element, show } from "./dom.js";
import { compact, counted, duration, moment, whole } from "./format.js";
import { STATES, STATE_WORDS } from "./keys.js";

/**
 * @param {Tone} tone
 * @param {string} headline
 * @param {string} detail
 */
export function showVerdict(tone, headline, detail) {
  byId("verdict").hidden = false;
  byId("verdict").className = `verdict ${tone}`;
  show(byId("headline"), headline);
  show(byId("detail"), detail);
  document.title = `${headline} · keylane`;
}

/** @param {Snapshot} snapshot */
function describeKeys({ keys, capacity }) {
  const out = capacity.credentials - keys.ready;
  if (out === 0) return "Every key is ready.";
  const reasons = STATES.filter((state) => state !== "ready" && keys[state] > 0).map(
    (state) => `${whole(keys[state])} ${STATE_WORDS[state]}`,
  );
  const verb = out === 1 ? "is" : "are";
  return `${whole(out)} of ${counted(capacity.credentials, "key")} ${verb} out: ${reasons.join(", ")}.`;
}

/**
 * Resting keys are everyday work for failover, and raise no alarm while another key is ready.
 * @param {Snapshot} snapshot
 * @returns {[Tone, string]}
 */
function judge({ draining, ready, keys, pools, warnings, last_5_minutes: recent }) {
  if (draining) return ["watch", "Shutting down: calls in flight are finishing"];
  if (!ready) return ["bad", "No key can serve"];
  if (recent.lost > 0)
    return ["bad", `${counted(recent.lost, "request")} lost in the last 5 minutes`];
  const calm = "No requests lost in the last 5 minutes";
  if (keys.ready === 0) return ["watch", `${calm}, but every key is out`];
  if (pools.some((pool) => pool.closed_models.length > 0))
    return ["watch", `${calm}, but a model is overloaded`];
  if (keys.quota + keys.invalid > 0) return ["watch", `${calm}, but keys need attention`];
  if (warnings.length > 0) return ["watch", `${calm}, but see the problems below`];
  return ["good", calm];
}

/** @param {Snapshot} snapshot */
function describeQueue({ waiting }) {
  return waiting > 0 ? ` ${counted(waiting, "request")} waiting for a lane.` : "";
}

/** @param {Snapshot} snapshot */
function describeLastLoss({ lost: [last], now }) {
  if (!last) return "";
  const ago = duration(Math.max(Date.parse(now) - Date.parse(last.at), 1000));
  return ` The last loss was ${ago} ago: ${last.label}.`;
}

/**
 * @param {string} name
 * @param {string} value
 * @param {string} note
 * @param {Tone} tone
 */
function figure(name, value, note, tone = "plain") {
  return element(
    `div.figure.${tone}`,
    {},
    element("dt", {}, name),
    element("dd.value", {}, value),
    element("dd.note", {}, note),
  );
}

/** @param {Snapshot} snapshot */
function figures({ in_range: sum, in_flight, ready_lanes, waiting }) {
  const refusals = sum.rate_refusals + sum.overload_refusals + sum.other_refusals;
  const share = Math.round((100 * sum.cached_tokens) / sum.input_tokens);
  const endings = `${compact(sum.rejected)} rejected · ${compact(sum.left)} callers left`;
  const tokens = `${compact(sum.input_tokens)} tokens in · ${compact(sum.output_tokens)} out`;
  const { first_output_p50_ms: median } = sum;
  return [
    figure("Lost", whole(sum.lost), endings, sum.lost ? "bad" : "plain"),
    figure(
      "Saved by failover",
      whole(sum.saved),
      `${compact(refusals)} of ${compact(sum.calls)} calls refused`,
    ),
    figure(
      "Finished",
      whole(sum.finished),
      median === null ? "no output yet" : `median ${duration(median)} to first output`,
    ),
    figure("Cached share", sum.input_tokens ? `${share}%` : "–", tokens),
    figure(
      "In flight now",
      whole(in_flight),
      `${counted(ready_lanes, "ready lane")} · ${whole(waiting)} waiting`,
    ),
  ];
}

/** @param {Snapshot} snapshot */
function about({ version, started_at, store }) {
  const kept = store.on_disk
    ? `state on disk, ${compact(store.bytes / 1e6)} MB`
    : "state in memory";
  return `keylane ${version} · running since ${moment(started_at)} · ${store.failing ? "state not saved" : kept}`;
}

/** @param {Snapshot} snapshot */
export function showSummary(snapshot) {
  showVerdict(
    ...judge(snapshot),
    describeKeys(snapshot) + describeQueue(snapshot) + describeLastLoss(snapshot),
  );
  const warnings = snapshot.warnings.map(({ topic, message }) =>
    element("li", {}, element("b", {}, topic), element("span", {}, message)),
  );
  show(byId("warnings"), ...warnings);
  show(byId("figures"), ...figures(snapshot));
  show(byId("about"), about(snapshot));
}
