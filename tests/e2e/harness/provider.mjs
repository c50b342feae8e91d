// A scripted provider: a real HTTPS server whose every reply the test decides.
import { EventEmitter, once } from "node:events";
import http from "node:http";
import https from "node:https";
import { trustedAuthority } from "./certificates.mjs";
import { answer } from "./replies.mjs";
import { until } from "./support.mjs";

function describeCall(request, response, text) {
  const { headers } = request;
  const path = request.url.split("?")[0];
  return {
    request,
    response,
    headers,
    path,
    text,
    get body() {
      return JSON.parse(text);
    },
    key: headers["x-api-key"] ?? headers["api-key"] ?? headers.authorization?.slice(7),
    dialect: path.match(/\/(messages|responses)/)?.[1] ?? "chat",
    closed: new Promise((resolve) => response.on("close", resolve)),
  };
}

/**
 * `reply(call, number)` answers each call; see replies.mjs. It may be replaced later, as
 * `provider.reply`. `tls` is false for plain HTTP, or the `{key, cert}` to present.
 */
export async function startProvider(t, reply = answer(), { tls = true } = {}) {
  const events = new EventEmitter().setMaxListeners(0);
  const certificate = tls === true ? trustedAuthority().certificate : tls;
  const server = tls ? https.createServer(certificate) : http.createServer();
  server.keepAliveTimeout = 0;
  server.on("request", (request, response) => {
    const pieces = [];
    request.on("data", (piece) => pieces.push(piece));
    request.on("end", () => {
      const call = describeCall(request, response, Buffer.concat(pieces).toString());
      provider.calls.push(call);
      provider.reply(call, provider.calls.length - 1);
      events.emit("call");
    });
  });
  await once(server.listen(0, "127.0.0.1", 4096), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  const provider = {
    server,
    port,
    reply,
    url: tls ? `https://localhost:${port}/v1` : `http://127.0.0.1:${port}/v1`,
    calls: [],
    /** Resolves with call number `number`, counted from 0, once it has come. */
    call: (number) => until(events, "call", () => provider.calls[number]),
  };
  return provider;
}

/** The secret of a key. The harness fails any test whose gateway prints one. */
export const secretOf = (poolNumber, position) => `sk-planted-${poolNumber}-${position}-x`;

/** The settings of pool `number` on a provider, which speaks all three dialects. */
export function pool(number, provider, keyCount, more = {}) {
  const settings = {
    BASE_URL: provider.url,
    MESSAGES_URL: `${provider.url}/messages`,
    RESPONSES_URL: `${provider.url}/responses`,
    MODEL: `model-${number}`,
  };
  for (let position = 0; position < keyCount; position++)
    settings[position ? `API_KEY_${position + 1}` : "API_KEY"] = secretOf(number, position);
  const prefix = number === 1 ? "KEYLANE_" : `KEYLANE_POOL_${number}_`;
  const named = Object.entries({ ...settings, ...more });
  return Object.fromEntries(named.map(([name, value]) => [prefix + name, String(value)]));
}
