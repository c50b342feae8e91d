// The plots, drawn by dygraphs. It is given numbers and our own words only.
/* global Dygraph */
import { byId, element, show } from "./dom.js";
import { clock, compact, duration } from "./format.js";

const SHORTEST_SPAN_MS = 10e3;

// Series differ by their line as well as their colour. The legend's classes match these.
const STROKES = { solid: null, dashed: [5, 3], dotted: [1.5, 2.5] };
const LINES = /** @type {const} */ (["solid", "dashed", "dotted"]);

/**
 * @typedef {{name: string, colour: string, read: (period: Period) => number | null}} Series
 * @typedef {{title: string, format: (value: number) => string, least: number, series: Series[]}} Kind
 */

/** @type {(name: keyof Figures) => Series["read"]} */
const perSecond = (name) => (period) => (1000 * (period[name] ?? 0)) / period.length_ms;

/** @type {Kind[]} */
const KINDS = [
  {
    title: "Calls a second",
    format: compact,
    least: 1,
    series: [
      { name: "calls", colour: "accent", read: perSecond("calls") },
      { name: "saved", colour: "blue", read: perSecond("saved") },
      { name: "lost", colour: "red", read: perSecond("lost") },
    ],
  },
  {
    title: "Refusals a second",
    format: compact,
    least: 1,
    series: [
      { name: "overload", colour: "amber", read: perSecond("overload_refusals") },
      { name: "rate", colour: "blue", read: perSecond("rate_refusals") },
      { name: "other", colour: "violet", read: perSecond("other_refusals") },
    ],
  },
  {
    title: "Queue",
    format: compact,
    least: 4,
    series: [
      { name: "waiting", colour: "amber", read: (period) => period.waiting },
      { name: "in flight", colour: "accent", read: (period) => period.in_flight },
    ],
  },
  {
    title: "Time to first output",
    format: duration,
    least: 10,
    series: [
      { name: "median", colour: "accent", read: (period) => period.first_output_p50_ms },
      { name: "95th", colour: "violet", read: (period) => period.first_output_p95_ms },
    ],
  },
];

/** @param {string} name one of the page's colours, which follow light and dark */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** @param {Kind} kind */
function fixedOptions({ format, series }) {
  const strokes = series.map(({ name }, at) => [
    name,
    { strokePattern: STROKES[LINES[at]], fillGraph: at === 0 },
  ]);
  return {
    labels: ["time", ...series.map(({ name }) => name)],
    series: Object.fromEntries(strokes),
    strokeWidth: 1.6,
    fillAlpha: 0.12,
    drawGapEdgePoints: true,
    pointSize: 1,
    interactionModel: {}, // no zoom, so that a finger on a plot still scrolls the page
    axisLabelFontSize: 11,
    rightGap: 12,
    yRangePad: 2,
    axes: {
      x: { drawGrid: false, ticker: timeTicks, axisLabelWidth: 56 },
      y: { axisLabelFormatter: format, axisLabelWidth: 42, pixelsPerLabel: 22 },
    },
  };
}

/**
 * Round times of day, as many as fit.
 * @param {number} from
 * @param {number} to
 * @param {number} pixels
 */
function timeTicks(from, to, pixels) {
  const steps = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step =
    1000 * (steps.find((seconds) => seconds * pixels * 1000 > 62 * (to - from)) ?? 86400);
  const zone = new Date(to).getTimezoneOffset() * 60e3;
  const last = to - ((to - from) * 16) / pixels; // a label further right would be cut off
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= last; time += step)
    ticks.push({ v: time, label: clock(time).slice(0, step < 60e3 ? 8 : 5) });
  return ticks;
}

/**
 * @param {Kind} kind
 * @param {PlotRow | undefined} row
 */
function legend({ series, format }, row) {
  return series.map(({ name, colour }, at) => {
    const value = row?.[at + 1] ?? null;
    const reading = element("b", {}, value === null ? "–" : format(+value.toPrecision(3)));
    return element("span", {}, element(`i.stroke.${LINES[at]}.${colour}`), `${name} `, reading);
  });
}

/** @param {Kind} kind */
function makePlot(kind) {
  const time = element("p");
  const readings = element("p.legend");
  const canvas = element("div.canvas", { "aria-hidden": "true" });
  const header = element("header", {}, element("h2", {}, kind.title), time);
  byId("plots").append(element("section.card.plot", {}, header, readings, canvas));

  /** @type {PlotRow[]} */
  let rows = [];
  /** @type {number | undefined} */
  let pointed;
  /** @param {number} [row] the one under the pointer; without one, the newest is read out */
  const readOut = (row) => {
    pointed = row;
    const shown = rows.at(row ?? -1);
    show(time, row !== undefined && !!shown && clock(shown[0] ?? 0));
    show(readings, ...legend(kind, shown));
  };
  const blank = [[0, ...kind.series.map(() => null)]];
  const graph = new Dygraph(canvas, blank, {
    ...fixedOptions(kind),
    highlightCallback: (/** @type {unknown[]} */ ...given) => readOut(Number(given[3])),
    unhighlightCallback: () => readOut(),
  });
  new ResizeObserver(() => graph.resize()).observe(canvas);

  /** @type {(history: Period[], from: number, to: number) => void} */
  return (history, from, to) => {
    rows = history.map((period) => [
      to - period.ago_ms,
      ...kind.series.map((it) => it.read(period)),
    ]);
    const highest = Math.max(kind.least, ...rows.flatMap((row) => row.slice(1).map(Number)));
    graph.updateOptions({
      file: rows.length ? rows : blank,
      dateWindow: [from, to],
      valueRange: [0, highest * 1.15],
      colors: kind.series.map((series) => colour(series.colour)),
      gridLineColor: colour("line"),
      axisLineColor: colour("line"),
    });
    readOut(pointed);
  };
}

/** @type {ReturnType<typeof makePlot>[] | undefined} */
let plots;

/** @param {Snapshot} snapshot */
export function showPlots({ history, now }) {
  // Its own legend sets inline styles, which the page's security policy forbids.
  Dygraph.PLUGINS = [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid];
  plots ??= KINDS.map(makePlot);
  const to = Date.parse(now);
  const span = Math.max(history[0]?.ago_ms ?? 0, SHORTEST_SPAN_MS);
  for (const draw of plots) draw(history, to - span, to);
}
