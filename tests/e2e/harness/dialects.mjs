// Well-formed answers in each dialect. A `content` is `{text}` or `{tool, input}`, and may have an
// `id`. Every answer reports 20 input tokens, 8 of them cached, and 5 output tokens.
const MODEL = "scripted";

const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
const piecesOf = ({ text, input }) => halves(text ?? JSON.stringify(input));
const named = (data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;

const chat = {
  base: { id: "chatcmpl-1", created: 1, model: MODEL },
  usage: {
    prompt_tokens: 20,
    completion_tokens: 5,
    total_tokens: 25,
    prompt_tokens_details: { cached_tokens: 8 },
  },
  finish: ({ tool }) => (tool ? "tool_calls" : "stop"),
  toolCall: (name, text) => ({
    index: 0,
    id: "call_1",
    type: "function",
    function: { name, arguments: text },
  }),
  whole(content) {
    const { text = null, tool, input } = content;
    const tool_calls = tool && [this.toolCall(tool, JSON.stringify(input))];
    const message = { role: "assistant", content: text, tool_calls };
    const choices = [{ index: 0, message, finish_reason: this.finish(content) }];
    return { ...this.base, object: "chat.completion", choices, usage: this.usage };
  },
  events(content) {
    const chunk = (delta, finish_reason = null, usage) => {
      const choices = [{ index: 0, delta, finish_reason }];
      const data = { ...this.base, object: "chat.completion.chunk", choices, usage };
      return `data: ${JSON.stringify(data)}\n\n`;
    };
    const [first, second] = piecesOf(content);
    const deltas = content.tool
      ? [
          { tool_calls: [this.toolCall(content.tool, first)] },
          { tool_calls: [{ index: 0, function: { arguments: second } }] },
        ]
      : [{ content: first }, { content: second }];
    return [
      chunk({ role: "assistant", content: "" }),
      ...deltas.map((delta) => chunk(delta)),
      chunk({}, this.finish(content), this.usage),
      "data: [DONE]\n\n",
    ];
  },
};

const messages = {
  whole({ text, tool, input }) {
    return {
      id: "msg_1",
      type: "message",
      role: "assistant",
      model: MODEL,
      content: [
        tool ? { type: "tool_use", id: "call_1", name: tool, input } : { type: "text", text },
      ],
      stop_reason: tool ? "tool_use" : "end_turn",
      stop_sequence: null,
      usage: { input_tokens: 12, cache_read_input_tokens: 8, output_tokens: 5 },
    };
  },
  events(content) {
    const { content: blocks, stop_reason, usage, ...rest } = this.whole(content);
    const opening = { content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
    const content_block = { ...blocks[0], ...(content.tool ? { input: {} } : { text: "" }) };
    const delta = (text) =>
      content.tool
        ? { type: "input_json_delta", partial_json: text }
        : { type: "text_delta", text };
    return [
      { type: "message_start", message: { ...rest, ...opening } },
      { type: "ping" },
      { type: "content_block_start", index: 0, content_block },
      ...piecesOf(content).map((text) => ({
        type: "content_block_delta",
        index: 0,
        delta: delta(text),
      })),
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason, stop_sequence: null },
        usage: { output_tokens: 5 },
      },
      { type: "message_stop" },
    ].map(named);
  },
};

const responses = {
  whole({ text, tool, input, id = "resp_1" }) {
    const part = { type: "output_text", text, annotations: [] };
    const item = tool
      ? { type: "function_call", call_id: "call_1", name: tool, arguments: JSON.stringify(input) }
      : { type: "message", role: "assistant", content: [part] };
    return {
      id,
      object: "response",
      created_at: 1,
      status: "completed",
      error: null,
      model: MODEL,
      output: [{ id: "item_1", status: "completed", ...item }],
      usage: {
        input_tokens: 20,
        input_tokens_details: { cached_tokens: 8 },
        output_tokens: 5,
        total_tokens: 25,
      },
    };
  },
  events(content) {
    const response = this.whole(content);
    const [item] = response.output;
    const begun = { ...response, status: "in_progress", output: [], usage: null };
    const empty = content.tool ? { arguments: "" } : { content: [] };
    const place = { item_id: item.id, output_index: 0, content_index: 0 };
    const part = { type: "output_text", text: "", annotations: [] };
    const type = `response.${content.tool ? "function_call_arguments" : "output_text"}.delta`;
    return [
      { type: "response.created", response: begun },
      { type: "response.in_progress", response: begun },
      { type: "response.output_item.added", output_index: 0, item: { ...item, ...empty } },
      ...(content.tool ? [] : [{ type: "response.content_part.added", ...place, part }]),
      ...piecesOf(content).map((delta) => ({ type, ...place, delta })),
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response },
    ].map((event, sequence_number) => named({ ...event, sequence_number }));
  },
};

const DIALECTS = { chat, messages, responses };

/** The events of a streamed answer, each as its text on the wire. */
export const events = (dialect, content) => DIALECTS[dialect].events(content);

/** The same answer as a plain reply. */
export const whole = (dialect, content) => DIALECTS[dialect].whole(content);
