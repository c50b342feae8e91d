// Each pool as a grid of keys. There may be 16,000, so a cell is redrawn only when it has changed,
// and a folded pool not at all.
import { byId, element, show } from "./dom.js";
import { countdown, counted, whole } from "./format.js";
import { STATES, STATE_WORDS, indexOf, mark, nameOf } from "./keys.js";

const NUMBERS_PER_KEY = 4;
const MOST_ROOMY_KEYS = 72; // a larger pool gets small cells, without text
const MOST_UNFOLDED_KEYS = 2048;
const MOST_PIPS = 6;

/** @typedef {{state: KeyState, calls: number, lanes: number, rest: number}} Cell */

/** @param {Cell} cell */
function describe({ state, calls, lanes, rest }) {
  if (state === "ready") return `ready, ${calls} of ${counted(lanes, "lane")} in use`;
  return STATE_WORDS[state] + (state === "disabled" ? "" : `, ${countdown(rest)} left`);
}

/** @param {Cell} cell */
function laneGauge({ calls, lanes }) {
  if (lanes > MOST_PIPS) return element("span.reading", {}, `${calls}/${lanes}`);
  const pips = Array.from({ length: lanes }, (_, lane) => element(lane < calls ? "i.used" : "i"));
  return element("span.pips", {}, ...pips);
}

/**
 * @param {Cell} cell
 * @param {number} position
 */
function roomyContents(cell, position) {
  const number = element("span.number", {}, String(position + 1));
  if (cell.state === "ready") return [number, laneGauge(cell)];
  const reading = cell.state === "disabled" ? "off" : countdown(cell.rest);
  return [number, mark(cell.state), element("span.reading", {}, reading)];
}

/** @param {Cell} cell */
function loadOf({ calls, lanes }) {
  if (calls === 0) return "idle";
  return calls < lanes ? "busy" : "full";
}

/**
 * @param {HTMLElement} grid
 * @param {Pool} pool
 */
function drawGrid(grid, pool) {
  const roomy = pool.key_count <= MOST_ROOMY_KEYS;
  if (grid.childElementCount !== pool.key_count) {
    const cells = Array.from({ length: pool.key_count }, (_, position) =>
      element("button", { "data-key": indexOf(pool, position), tabindex: position ? -1 : 0 }),
    );
    grid.className = `grid ${roomy ? "roomy" : "dense"}`;
    grid.replaceChildren(...cells);
  }
  grid.querySelectorAll("button").forEach((button, position) => {
    const at = position * NUMBERS_PER_KEY;
    const [state, calls, lanes, rest] = pool.grid.slice(at, at + NUMBERS_PER_KEY);
    const cell = { state: STATES[state], calls, lanes, rest };
    const label = `${nameOf(indexOf(pool, position))}: ${describe(cell)}`;
    if (button.title === label) return;
    button.title = button.ariaLabel = label;
    button.className = `cell ${cell.state} ${loadOf(cell)}`;
    if (roomy) show(button, ...roomyContents(cell, position));
  });
}

/**
 * A grid is one stop for Tab; the arrows, Home and End move inside it.
 * @param {HTMLElement} grid
 * @param {KeyboardEvent} event
 */
function moveFocus(grid, event) {
  const cells = [...grid.querySelectorAll("button")];
  const from = cells.findIndex((cell) => cell === event.target);
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const to = {
    ArrowLeft: from - 1,
    ArrowRight: from + 1,
    ArrowUp: from - columns,
    ArrowDown: from + columns,
    Home: 0,
    End: cells.length - 1,
  }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!cells[to]) return;
  for (const cell of cells) if (cell.tabIndex === 0) cell.tabIndex = -1;
  cells[to].tabIndex = 0;
  cells[to].focus();
}

/** @param {Pool} pool */
function heading(pool) {
  const counts = STATES.filter((state) => state === "ready" || pool.keys[state] > 0).map((state) =>
    element("span", {}, mark(state), `${whole(pool.keys[state])} ${STATE_WORDS[state]}`),
  );
  const tier = pool.tier > 1 ? ` · tier ${pool.tier}` : "";
  const where = `${pool.model ?? "any model"} · ${pool.host}${tier}`;
  return [
    element("h2", {}, `Pool ${pool.number}`),
    pool.closed_models.length > 0 && element("b.badge.watch", {}, "overloaded"),
    element("span.where.note", { title: `${pool.provider}: ${where}` }, where),
    element("span.counts", {}, ...counts, element("span.note", {}, `${pool.in_flight} in flight`)),
  ];
}

/**
 * @param {Pool} first
 * @param {boolean} unfolded
 */
function poolCard(first, unfolded) {
  let pool = first;
  const summary = element("summary");
  const label = `Keys of pool ${pool.number}; the arrow keys move between them`;
  const grid = element("div", { role: "group", "aria-label": label });
  const card = element("details.card.pool", unfolded ? { open: "" } : {}, summary, grid);
  const draw = (latest = pool) => {
    pool = latest;
    show(summary, ...heading(pool));
    if (card.hasAttribute("open")) drawGrid(grid, pool);
  };
  card.addEventListener("toggle", () => draw());
  grid.addEventListener("keydown", (event) => moveFocus(grid, event));
  return { number: pool.number, card, draw };
}

/** @type {ReturnType<typeof poolCard>[]} */
let cards = [];

/** @param {Snapshot} snapshot */
export function showPools({ pools, capacity }) {
  const numbers = (/** @type {{number: number}[]} */ list) => list.map((it) => it.number).join();
  if (numbers(cards) !== numbers(pools)) {
    const few = capacity.credentials <= MOST_UNFOLDED_KEYS;
    cards = pools.map((pool) => poolCard(pool, few));
    byId("pools").replaceChildren(...cards.map(({ card }) => card));
  }
  pools.forEach((pool, at) => cards[at].draw(pool));
}
