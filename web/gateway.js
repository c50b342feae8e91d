// Calls the gateway that served this page. The token stays in this tab, and travels in a header.

const PATIENCE_MS = 5000;
const TOKEN = "keylane-token";

/** The gateway answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** @param {string} token */
export function keepToken(token) {
  // A header takes bytes, so a character beyond ASCII goes as its UTF-8.
  sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(token.trim())));
}

/**
 * @param {"GET" | "POST"} method
 * @param {string} path relative, so that the page works under a proxy's prefix
 */
async function call(method, path) {
  const reply = await fetch(path, {
    method,
    headers: hasToken() ? { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {},
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => null);
  throw new Refusal(reply.status, body?.error?.message ?? `The reply was ${reply.status}.`);
}

/** @type {(range: string) => Promise<Snapshot>} */
export const fetchSnapshot = (range) => call("GET", `admin/dashboard/${range}`);

/** @type {(index: number) => Promise<Key>} */
export const fetchKey = (index) => call("GET", `admin/keys/${index}`);

/** @type {(index: number, action: "reset" | "disable" | "enable") => Promise<Key>} */
export const commandKey = (index, action) => call("POST", `admin/keys/${index}/${action}`);

/** @param {unknown} error thrown by a call above */
export const explain = (error) =>
  error instanceof Refusal ? error.message : "The gateway does not answer.";
