// Asks the gateway for a snapshot every second, and shows it, or shows why there is none.
import { byId, element, show } from "./dom.js";
import { clock } from "./format.js";
import { Refusal, explain, fetchSnapshot, forgetToken, hasToken, keepToken } from "./gateway.js";
import { closeKey, refreshKey, setUpKeyDialog } from "./key-dialog.js";
import { showLists } from "./lists.js";
import { showOutages } from "./outages.js";
import { showPlots } from "./plots.js";
import { showPools } from "./pools.js";
import { showSummary, showVerdict } from "./summary.js";

const EVERY_MS = 1000;
const EVERY_MS_IN_BACKGROUND = 10_000; // the tab's title still tells

const tokenField = /** @type {HTMLInputElement} */ (byId("token"));
let paused = false;
let timer = 0;
let latestQuestion = 0;
let answeredAt = 0;

/**
 * @param {Tone} tone
 * @param {string} state
 */
function showLink(tone, state) {
  show(
    byId("link"),
    element("span.note", {}, location.host),
    element(`b.badge.${tone}`, {}, state),
  );
}

/** @param {boolean} visible */
function showBoard(visible) {
  for (const id of ["board", "verdict", "ranges", "pause"]) byId(id).hidden = !visible;
  byId("sign-in").hidden = visible;
  byId("sign-out").hidden = !hasToken();
}

/** @param {Snapshot} snapshot */
function showSnapshot(snapshot) {
  answeredAt = Date.now();
  showBoard(true);
  byId("board").classList.remove("stale");
  showLink(paused ? "watch" : "good", paused ? `Paused at ${clock(answeredAt)}` : "Live");
  showSummary(snapshot);
  showOutages(snapshot);
  showPools(snapshot);
  showPlots(snapshot);
  showLists(snapshot);
  refreshKey();
}

function askForToken() {
  show(byId("sign-in-error"), hasToken() && "The gateway did not accept that token.");
  forgetToken();
  closeKey();
  showBoard(false);
  showLink("plain", "Locked");
  document.title = "keylane";
  tokenField.focus();
}

/** @param {unknown} error */
function showUnreachable(error) {
  const age = answeredAt ? ` What you see below is from ${clock(answeredAt)}.` : "";
  const headline =
    error instanceof Refusal ? "The gateway refuses this page" : "Cannot reach the gateway";
  showVerdict("bad", headline, `${explain(error)}${age}${paused ? "" : " Still trying."}`);
  showLink("bad", "Offline");
  byId("board").classList.add("stale");
}

async function refresh() {
  clearTimeout(timer);
  const question = ++latestQuestion;
  const range = /** @type {HTMLInputElement} */ (byId("ranges").querySelector(":checked")).value;
  const answer = await fetchSnapshot(range).then(
    (snapshot) => ({ snapshot, error: null }),
    (error) => ({ snapshot: null, error }),
  );
  if (question !== latestQuestion) return;
  if (answer.error instanceof Refusal && answer.error.status === 401) return askForToken();
  if (!paused) timer = setTimeout(refresh, document.hidden ? EVERY_MS_IN_BACKGROUND : EVERY_MS);
  if (answer.snapshot) showSnapshot(answer.snapshot);
  else showUnreachable(answer.error);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(tokenField.value);
  tokenField.value = "";
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  forgetToken();
  location.reload();
});
byId("pause").addEventListener("click", () => {
  paused = !paused;
  show(byId("pause"), paused ? "Resume" : "Pause");
  refresh();
});
byId("ranges").addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused && byId("sign-in").hidden) refresh();
});
setUpKeyDialog(refresh);
refresh();
