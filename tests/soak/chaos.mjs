// The troubles of the soak: providers that misbehave and callers that leave, by seeded chance.
import http from "node:http";
import { connect } from "node:net";
import { beginStream, events, prompt, refuse, respond, whole } from "../e2e/harness/index.mjs";

/** Whole numbers below a bound, from a 32-bit xorshift. */
export function dice(seed) {
  let state = seed * 2654435761 || 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % bound;
  };
}

/** Each request carries its own mark, and its answer repeats it. */
export const MARKS = /mark-\d+-/g;
const contentOf = (mark) => ({ text: mark.repeat(2) });

export function rightAnswer(dialect, stream, mark) {
  const content = contentOf(mark);
  return stream ? events(dialect, content).join("") : JSON.stringify(whole(dialect, content));
}

const SOON = { "retry-after-ms": "20" };

/** A `reply(call)` that answers well about nine times in ten. */
export function chaoticProvider(roll) {
  const begin = (call, stream, text) =>
    stream
      ? beginStream(call, [text])
      : new Promise((resolve) => call.response.writeHead(200).write(text, resolve));
  const partly = (then) => (call, stream, text) =>
    begin(call, stream, text.slice(0, roll(text.length))).then(() => then(call));
  const garbage = () => Buffer.from(Array.from({ length: 1 + roll(200) }, () => roll(256)));
  const echo = (status) => (call) =>
    respond(status, { error: { message: `no: ${call.key}` } }, { "x-request-id": call.key })(call);
  const faults = [
    refuse(1302, 429, SOON),
    refuse(1305, 429, SOON),
    refuse(1113, 429, SOON),
    refuse(1261, 400),
    echo(400),
    echo(401),
    echo(403),
    respond(502, "<html>bad gateway</html>"),
    respond(200, { error: { code: 502, message: "later" } }),
    ({ response }) => response.destroy(),
    ({ request }) => request.socket.end(garbage()),
    ({ response }) => response.writeHead(200).end(garbage()),
    () => {},
    partly(({ response }) => response.destroy()),
    partly(({ response }) => response.end()),
    partly(({ request }) => request.socket.end(garbage())),
    partly(() => {}),
    (call) => beginStream(call, [`data: {"error":{"message":"${call.key}"}}\n\n`]),
  ];
  return async (call) => {
    const stream = call.text.includes('"stream":true');
    const text = rightAnswer(call.dialect, stream, call.text.match(MARKS)[0]);
    if (roll(10) === 0) return faults[roll(faults.length)](call, stream, text);
    const cut = roll(4) ? 0 : roll(text.length);
    if (cut) await begin(call, stream, text.slice(0, cut));
    call.response.end(text.slice(cut));
  };
}

const PATHS = { chat: "chat/completions", messages: "messages", responses: "responses" };

/** Sends the opening of a request, or all of it, and hangs up. */
function hangUpEarly(port, path, body, roll) {
  const head = `POST ${path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: ${body.length}\r\n\r\n`;
  const bytes = (head + body).slice(0, roll(3) ? roll(head.length + body.length) : undefined);
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1");
    socket.on("error", () => {}).on("close", () => resolve({ left: true, text: "" }));
    socket.write(bytes, () => (roll(2) ? socket.destroy() : socket.resetAndDestroy()));
  });
}

function exchange(options, body, leaving) {
  return new Promise((resolve, reject) => {
    const outcome = { text: "", left: false };
    const leave = () => {
      outcome.left = true;
      request.destroy();
      resolve(outcome);
    };
    const request = http.request(options, (reply) => {
      Object.assign(outcome, { status: reply.statusCode, headers: reply.headers });
      reply.setEncoding("latin1").on("error", reject);
      reply.on("data", (text) => {
        outcome.text += text;
        if (leaving === "midway") leave();
      });
      reply.on("end", () => resolve(outcome));
    });
    request.on("error", reject).end(body);
    if (leaving === "waiting") request.on("finish", () => setImmediate(leave));
  });
}

/** Makes request `number`; resolves with what it asked and what came back. */
export async function chaoticCall(port, agent, number, roll) {
  const dialect = Object.keys(PATHS)[roll(3)];
  const asked = { dialect, stream: roll(3) > 0, mark: `mark-${number}-` };
  const padding = "x".repeat(roll(200) ? roll(1000) : roll(300_000));
  const body = JSON.stringify(prompt(dialect, { stream: asked.stream }, asked.mark + padding));
  const path = `/v1/${PATHS[dialect]}`;
  const leaving = ["sending", "waiting", "midway"][roll(100)];
  if (leaving === "sending") return { ...asked, ...(await hangUpEarly(port, path, body, roll)) };
  const headers = {
    "x-keylane-stream": roll(2) ? "live" : "whole",
    "x-keylane-priority": ["high", "normal", "low"][roll(3)],
    ...(roll(10) === 0 && { "transfer-encoding": "chunked" }),
  };
  const options = { host: "127.0.0.1", port, path, method: "POST", agent, headers };
  return { ...asked, ...(await exchange(options, body, leaving)) };
}
