// What is sent through the proxies: request bodies, and the provider's bytes on the wire.

/** @typedef {"chat" | "messages" | "responses"} Dialect */
/** @typedef {"prose" | "escapes" | "short turns"} Shape */

export const PATHS = {
  chat: "/v1/chat/completions",
  messages: "/v1/messages",
  responses: "/v1/responses",
};

const PROSE = "The scheduler hands a freed lane straight to the request that has waited longest. ";
// Source code, as agents send it: one byte in five is escaped.
const CODE = '\tif (a["k"] == "\\n") {\n\t\tputs("x");\n\t}\n';

/**
 * A body of about `bytes`. Its model comes last, where it is dearest to find.
 * @param {Dialect} dialect
 * @param {{bytes?: number, shape?: Shape, stream?: boolean}} options
 */
export function requestBody(dialect, { bytes = 1000, shape = "prose", stream = false } = {}) {
  const count = shape === "short turns" ? 1500 : Math.ceil(bytes / 10_000);
  const unit = shape === "escapes" ? CODE : PROSE;
  const room = bytes / count - '{"role":"assistant","content":""},'.length;
  const length = Math.round((room * unit.length) / (JSON.stringify(unit).length - 2));
  const turns = Array.from({ length: count }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: "".padEnd(length, unit),
  }));
  const input = dialect === "responses" ? { input: turns } : { messages: turns, max_tokens: 1024 };
  return JSON.stringify({ ...input, stream, model: "auto" });
}

const text = PROSE.repeat(4);
const chatBase = { id: "chatcmpl-8f3a1c9e7b", created: 1760000000, model: "bench" };

const ANSWERS = {
  chat: {
    ...chatBase,
    object: "chat.completion",
    choices: [{ index: 0, message: { role: "assistant", content: text }, finish_reason: "stop" }],
    usage: { prompt_tokens: 250, completion_tokens: 70, total_tokens: 320 },
  },
  messages: {
    id: "msg_8f3a1c9e7b",
    type: "message",
    role: "assistant",
    model: "bench",
    content: [{ type: "text", text }],
    stop_reason: "end_turn",
    usage: { input_tokens: 250, output_tokens: 70 },
  },
  responses: {
    id: "resp_8f3a1c9e7b",
    object: "response",
    status: "completed",
    error: null,
    model: "bench",
    output: [{ type: "message", role: "assistant", content: [{ type: "output_text", text }] }],
    usage: { input_tokens: 250, output_tokens: 70 },
  },
};

/** @param {{type?: string} & Record<string, unknown>} data */
const eventOf = (data) =>
  `${data.type ? `event: ${data.type}\n` : ""}data: ${JSON.stringify(data)}\n\n`;

/** One token of text. */
export const EVENTS = {
  chat: eventOf({
    ...chatBase,
    object: "chat.completion.chunk",
    choices: [{ index: 0, delta: { content: " token" }, finish_reason: null }],
  }),
  messages: eventOf({
    type: "content_block_delta",
    index: 0,
    delta: { type: "text_delta", text: " token" },
  }),
  responses: eventOf({
    type: "response.output_text.delta",
    sequence_number: 7,
    item_id: "msg_8f3a1c9e7b",
    output_index: 0,
    content_index: 0,
    delta: " token",
  }),
};

/** @param {string} status @param {string[]} lines */
const head = (status, ...lines) =>
  [`HTTP/1.1 ${status}`, "x-request-id: req_8f3a1c9e7b", ...lines, "\r\n"].join("\r\n");

/** @param {string} status @param {unknown} document */
function wholeReply(status, document) {
  const body = JSON.stringify(document);
  return head(status, "content-type: application/json", `content-length: ${body.length}`) + body;
}

/** @param {string} data */
const chunk = (data) => `${data.length.toString(16)}\r\n${data}\r\n`;

/** @typedef {{replies: string[], event?: string, eventsPerMs?: number}} Script */

/** @param {Dialect} dialect @returns {Script} */
export const answering = (dialect) => ({ replies: [wholeReply("200 OK", ANSWERS[dialect])] });

/** Refuses every other call. @returns {Script} */
export function refusingOnce() {
  const refusal = { error: { code: "1302", message: "Rate limit reached for requests" } };
  return { replies: [wholeReply("429 Too Many Requests", refusal), ...answering("chat").replies] };
}

/** @param {Dialect} dialect @param {number} eventsPerMs over all streams @returns {Script} */
export function streaming(dialect, eventsPerMs) {
  const event = chunk(EVENTS[dialect]);
  const opening = head("200 OK", "content-type: text/event-stream", "transfer-encoding: chunked");
  return { replies: [opening + event], event, eventsPerMs };
}
