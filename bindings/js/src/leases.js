// A dispatcher's calls to the gateway. Terms and replies keep the field names of the HTTP routes.

/**
 * @typedef {"finished" | "provider_overloaded" | "lanes_busy" | "provider_quota_exhausted"
 *   | "keys_invalid" | "model_unavailable" | "context_too_long" | "request_rejected"
 *   | "stream_broken" | "client_gone" | "shutting_down" | "lease_expired" | "worker_failed"} Exit
 */
/**
 * @typedef {object} Terms
 * @property {string} claim names the task; only one live lease holds it
 * @property {string} [model] "auto" by default
 * @property {number} [ttl_seconds] it expires after this long without a renewal or a call
 */
/**
 * @typedef {object} Ending
 * @property {Exit} exit
 * @property {string} label as "provider overloaded (zai code 1305)"
 * @property {boolean} charged whether the failure is the task's own
 */
/**
 * What is said of a lease, live or ended. What describes its home key is null once that key has
 * left the settings.
 * @typedef {object} LeaseFacts
 * @property {string} id
 * @property {string} claim
 * @property {string} model
 * @property {string | null} provider
 * @property {number | null} context in tokens; also null where the settings do not say
 * @property {number | null} key_index
 * @property {number | null} pool
 * @property {number | null} position
 * @property {number} ttl_seconds
 * @property {string} granted_at
 */
/** @typedef {LeaseFacts & { state: "live", api_key: string, base_url: string, expires_at: string }} Lease */
/** @typedef {LeaseFacts & Ending & { state: "ended", ended_at: string }} EndedLease */

const TIMEOUT_MS = 30_000;
// Outlasts a restart of the gateway, which keeps its leases.
const END_PATIENCE_MS = 60_000;
const END_RETRY_SECONDS = 1;

/** The gateway refused a call, or did not answer it. */
export class KeylaneError extends Error {
  /** @param {string} message @param {Response} [reply] @param {unknown} [cause] */
  constructor(message, reply, cause) {
    super(message, cause ? { cause } : {});
    this.name = "KeylaneError";
    /** The HTTP status; 0 if no reply came. */
    this.status = reply?.status ?? 0;
    /** As "lanes_busy", "claim_held" or "lease_ended"; "unreachable" if not the gateway's own. */
    this.code = reply?.headers.get("x-keylane-exit") ?? "unreachable";
    /** Set where asking again may help. */
    this.retryAfterSeconds = Number(reply?.headers.get("retry-after")) || undefined;
    /** With "claim_held": the id of the lease that holds it, if known. */
    this.holder = reply?.headers.get("x-keylane-lease") ?? undefined;
  }
}

/** @param {number} seconds @param {AbortSignal} [signal] ends it early @returns {Promise<void>} */
function pause(seconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : seconds * 1000);
    signal?.addEventListener("abort", wake);
  });
}

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @param {string} id */
const pathOf = (id) => `/${encodeURIComponent(id)}`;

export class LeaseClient {
  #url;
  /** @type {Record<string, string>} */
  #headers = { "content-type": "application/json" };
  #timeoutMs;

  /**
   * @param {object} gateway
   * @param {string | URL} gateway.url with or without "/v1"
   * @param {string} [gateway.token] its KEYLANE_TOKEN
   * @param {number} [gateway.timeoutMs] for each call
   */
  constructor({ url, token, timeoutMs = TIMEOUT_MS }) {
    // fetch would refuse these too, but with the secret in its message.
    if (!/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/.test(String(url)))
      throw new TypeError("url must be as http://127.0.0.1:8470, with no password or query");
    if (token && /[^ -~]/.test(token.trim())) throw new TypeError("token must be printable ASCII");
    this.#url = `${new URL(url).href.replace(/(\/v1)?\/*$/, "")}/v1/leases`;
    if (token) this.#headers.authorization = `Bearer ${token.trim()}`;
    this.#timeoutMs = timeoutMs;
  }

  /**
   * Asks once. Throws "lanes_busy" if there is no room, and "claim_held" if the task is taken.
   * @param {Terms} terms
   * @returns {Promise<Lease>}
   */
  grant(terms) {
    return this.#call("POST", "", terms);
  }

  /** @param {string} id @returns {Promise<Lease | EndedLease>} */
  get(id) {
    return this.#call("GET", pathOf(id));
  }

  /** Throws "lease_ended" if it is too late. @param {string} id @returns {Promise<Lease>} */
  renew(id) {
    return this.#call("POST", `${pathOf(id)}/renew`);
  }

  /**
   * Frees the claim and names the ending. Repeating it gives the same answer.
   * @param {string} id
   * @param {boolean} completed whether the worker finished its task
   * @returns {Promise<Ending>}
   */
  end(id, completed) {
    return this.#call("POST", `${pathOf(id)}/end`, { completed });
  }

  /**
   * A lease's whole life: waits for room, runs `work` while renewing, and ends the lease, as
   * completed unless `work` threw. What it threw comes back as `error`.
   * @param {Terms} terms
   * @param {(lease: Lease, signal: AbortSignal) => unknown} work `signal` aborts when the lease is
   *   lost, since another worker may then take the claim
   * @param {{ signal?: AbortSignal }} [options] aborts the wait for room, and the work
   * @returns {Promise<Ending & { error?: unknown }>}
   */
  async run(terms, work, { signal } = {}) {
    const lease = await this.#grantWhenFree(terms, signal);
    const stop = new AbortController();
    const passOn = () => stop.abort(signal?.reason);
    const done = new AbortController();
    signal?.addEventListener("abort", passOn);
    void this.#keepRenewing(lease, done.signal, stop);
    let failure;
    try {
      signal?.throwIfAborted();
      await work(lease, stop.signal);
    } catch (error) {
      failure = { error };
    }
    done.abort();
    signal?.removeEventListener("abort", passOn);
    return { ...(await this.#endPatiently(lease.id, !failure)), ...failure };
  }

  /** @param {Terms} terms @param {AbortSignal} [signal] */
  async #grantWhenFree(terms, signal) {
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await this.grant(terms);
      } catch (error) {
        if (!(error instanceof KeylaneError && error.retryAfterSeconds)) throw error;
        await pause(error.retryAfterSeconds, signal);
      }
    }
  }

  /** @param {Lease} lease @param {AbortSignal} done @param {AbortController} stop */
  async #keepRenewing(lease, done, stop) {
    while (!stop.signal.aborted) {
      await pause(lease.ttl_seconds / 3, done);
      if (done.aborted) return;
      // Other failures say nothing of the lease: it outlives a restart, and calls renew it too.
      await this.renew(lease.id).catch((error) => {
        if (["lease_ended", "lease_unknown"].includes(error.code)) stop.abort(error);
      });
    }
  }

  /** @param {string} id @param {boolean} completed */
  async #endPatiently(id, completed) {
    for (const deadline = performance.now() + END_PATIENCE_MS; ;) {
      try {
        return await this.end(id, completed);
      } catch (caught) {
        const error = /** @type {KeylaneError} */ (caught);
        const mayPass = error.retryAfterSeconds || error.code === "unreachable";
        if (!mayPass || performance.now() > deadline) throw error;
        await pause(error.retryAfterSeconds ?? END_RETRY_SECONDS);
      }
    }
  }

  /** @param {string} method @param {string} path @param {object} [body] */
  async #call(method, path, body) {
    /** @type {RequestInit} */
    const request = {
      method,
      headers: this.#headers,
      body: JSON.stringify(body),
      redirect: "manual", // The token goes to this URL and no other.
      signal: AbortSignal.timeout(this.#timeoutMs),
    };
    let reply, answer;
    try {
      reply = await fetch(this.#url + path, request);
      answer = parsed(await reply.text());
    } catch (error) {
      const { message, cause } = /** @type {Error & { cause?: Error }} */ (error);
      const reason = cause?.message || message;
      throw new KeylaneError(`${this.#url} did not answer: ${reason}`, undefined, error);
    }
    if (reply.ok && (answer?.state || answer?.exit)) return answer;
    const stranger = `${this.#url} answered with status ${reply.status}, and not as keylane does`;
    throw new KeylaneError(answer?.error?.message ?? stranger, reply);
  }
}
