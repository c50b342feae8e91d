// Replies for a scripted provider. Each maker returns a `reply(call)`.
import { events, whole } from "./dialects.mjs";

export { events, whole };

/** A status with a JSON body, or with text as it is. */
export function respond(status, body = "", headers = {}) {
  return ({ response }) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  };
}

/** A Z.ai refusal, such as `refuse(1305)`. */
export function refuse(code, status = 429, headers = {}) {
  return respond(status, { error: { code: String(code), message: `refusal ${code}` } }, headers);
}

/** Starts a stream with these events; resolves when they have been written. */
export function beginStream({ response }, texts = []) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.flushHeaders();
  const writes = texts.map((text) => new Promise((resolve) => response.write(text, resolve)));
  return Promise.all(writes);
}

/** A good answer in the call's dialect, streamed if the call asks. `content`: see dialects.mjs. */
export function answer(content = { text: "Hello there" }) {
  return (call) => {
    if (!call.body.stream) return respond(200, whole(call.dialect, content))(call);
    beginStream(call, events(call.dialect, content));
    call.response.end();
  };
}

/** Leaves the call unanswered, for the test to answer later or never. */
export const hang = () => {};

/** The first call gets the first reply and so on; the last serves all that remain. */
export function inTurn(...replies) {
  let next = 0;
  return (call) => replies[Math.min(next++, replies.length - 1)](call);
}
