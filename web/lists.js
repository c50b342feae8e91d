// Recent failovers with their trails, live leases, and the cluster's members.
import { byId, element, show } from "./dom.js";
import { counted, duration, moment, whole } from "./format.js";
import { keyButton, nameOf } from "./keys.js";

const LONG_AGO_MS = 3600e3;

/** @param {Trail["steps"][number]} step */
function trailStep({ index, kind, cause }) {
  const attributes = { "data-key": index, title: cause ?? kind };
  const outcome = element(kind === "ok" ? "b.good" : "b", {}, kind);
  return element("button.chip", attributes, `${nameOf(index)} `, outcome);
}

/** @param {Trail} trail */
function trailRow({ id, at, exit, label, duration_ms, attempts, steps }) {
  const saved = exit === "finished";
  const earlier = attempts - steps.length;
  return element(
    "li",
    {},
    element(
      "p.line",
      {},
      element(`b.badge.${saved ? "good" : "bad"}`, {}, saved ? "Saved" : "Lost"),
      element("span", {}, saved ? `after ${steps[0].cause ?? steps[0].kind}` : label),
      element("span.note.end", {}, `${moment(at)} · took ${duration(duration_ms)}`),
    ),
    element(
      "p.line.trail",
      {},
      earlier > 0 && element("span.note", {}, counted(earlier, "earlier call")),
      attempts === 0 && element("span.note", {}, "No key was called"),
      ...steps.map((step) => element("span.step", {}, trailStep(step))),
      element("code.note.end", {}, id),
    ),
  );
}

/**
 * Recent losses stay on top, however many requests have been saved since.
 * @param {Snapshot} snapshot
 */
function showTrails({ lost, saved, now }) {
  const isRecent = (/** @type {Trail} */ { at }) => Date.parse(now) - Date.parse(at) < LONG_AGO_MS;
  const others = [...saved, ...lost.filter((trail) => !isRecent(trail))];
  others.sort((a, b) => b.at.localeCompare(a.at));
  const rows = [...lost.filter(isRecent), ...others].map(trailRow);
  const empty = element("li.empty", {}, "No request has needed a second key.");
  show(byId("trails"), ...rows, !rows.length && empty);
}

/**
 * @param {Lease} lease
 * @param {number} now
 */
function leaseRow({ claim, model, key_index, granted_at, expires_at }, now) {
  const age = duration(now - Date.parse(granted_at));
  const left = duration(Date.parse(expires_at) - now);
  return element(
    "li",
    {},
    element(
      "p.line",
      {},
      element("bdi.claim", {}, claim),
      key_index !== null && element("span.end", {}, keyButton(key_index)),
    ),
    element("p.note", {}, element("bdi", {}, model ?? "auto"), ` · held ${age} · ${left} left`),
  );
}

/** @param {Snapshot} snapshot */
function showLeases({ leases, oldest_leases: oldest, now }) {
  const rows = oldest.map((lease) => leaseRow(lease, Date.parse(now)));
  const empty = element("li.empty", {}, "No dispatcher holds a lease.");
  show(byId("leases"), ...rows, !rows.length && empty);
  const shown = leases > rows.length ? `the oldest ${rows.length} of ` : "";
  show(byId("lease-count"), leases > 0 && shown + whole(leases));
}

/** @param {Snapshot} snapshot */
function showCluster({ cluster }) {
  byId("cluster").hidden = !cluster;
  if (!cluster) return;
  const health = cluster.degraded
    ? element("b.badge.watch", {}, "Degraded: members as last known")
    : element("b.badge.good", {}, "In step");
  const members = cluster.members.map(({ name, self, away }) => {
    const note = self ? "this gateway" : away && "away";
    return element("li.line", {}, name, note && element("span.note.end", {}, note));
  });
  show(
    byId("cluster"),
    element("header", {}, element("h2", {}, "Cluster"), health),
    element("ul.rows", {}, ...members),
  );
}

/** @param {Snapshot} snapshot */
export function showLists(snapshot) {
  showTrails(snapshot);
  showLeases(snapshot);
  showCluster(snapshot);
}
