// One key in full, with its buttons.
import { byId, element, show } from "./dom.js";
import { clock, countdown, counted } from "./format.js";
import { commandKey, explain, fetchKey } from "./gateway.js";
import { STATE_WORDS, mark, nameOf } from "./keys.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("key"));
let index = 0;
let disabled = false;
let latestQuestion = 0;

/** @param {Key} key */
function facts(key) {
  const back = clock(Date.now() + key.rest_seconds * 1000);
  const elsewhere = key.in_flight_elsewhere ? `, ${key.in_flight_elsewhere} at other gateways` : "";
  return {
    State: element("span", {}, mark(key.state), STATE_WORDS[key.state]),
    "Rest ends": key.rest_seconds > 0 && `in ${countdown(key.rest_seconds)}, at ${back}`,
    "Last refusal": key.last_refusal ?? "none",
    Strikes: String(key.strikes),
    Lanes: `${key.in_flight} of ${key.lanes} in use${elsewhere}`,
    Pace: key.requests_per_minute > 0 && `${counted(key.requests_per_minute, "request")} a minute`,
    Leases: key.leases > 0 && String(key.leases),
    Index: String(key.index),
    "Set by": element("code", {}, key.variable),
  };
}

/** @param {Key} key */
function showKey(key) {
  const rows = Object.entries(facts(key)).flatMap(([name, value]) =>
    value ? [element("dt", {}, name), element("dd", {}, value)] : [],
  );
  show(byId("key-facts"), ...rows);
  disabled = key.state === "disabled";
  byId("key-actions").hidden = false;
  show(byId("key-switch"), disabled ? "Enable" : "Disable");
  show(
    byId("key-switch-help"),
    disabled ? "Lets it take calls again." : "Its calls finish, and no more start.",
  );
}

/**
 * Shows the answer, unless a later question has been asked meanwhile.
 * @param {Promise<Key>} answer
 * @param {string} [success] what to say if it worked
 */
async function ask(answer, success) {
  const question = ++latestQuestion;
  const result = byId("key-result");
  try {
    const key = await answer;
    if (question === latestQuestion) showKey(key);
    if (success || result.className === "error") show(result, success ?? "");
    result.className = "";
  } catch (error) {
    if (question !== latestQuestion && !success) return;
    show(result, explain(error));
    result.className = "error";
  }
}

/** @param {number} chosen */
function openKey(chosen) {
  index = chosen;
  show(byId("key-title"), nameOf(index));
  show(byId("key-facts"));
  show(byId("key-result"));
  byId("key-actions").hidden = true;
  dialog.showModal();
  refreshKey();
}

export function refreshKey() {
  if (dialog.open) ask(fetchKey(index));
}

export const closeKey = () => dialog.close();

/** @param {() => void} onChange called after each action on a key */
export function setUpKeyDialog(onChange) {
  document.addEventListener("click", ({ target }) => {
    const chosen = target instanceof Element && target.closest("[data-key]");
    if (chosen) openKey(Number(chosen.getAttribute("data-key")));
  });
  byId("find-key").addEventListener("submit", (event) => {
    event.preventDefault();
    openKey(Number(/** @type {HTMLInputElement} */ (byId("find-index")).value));
  });
  byId("key-reset").addEventListener("click", () =>
    ask(commandKey(index, "reset"), "The key was reset.").then(onChange),
  );
  byId("key-switch").addEventListener("click", () => {
    const action = disabled ? "enable" : "disable";
    ask(commandKey(index, action), `The key was ${action}d.`).then(onChange);
  });
}
