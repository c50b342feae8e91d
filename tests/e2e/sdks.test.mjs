// Real SDKs run a tool-calling loop through two pools, with a fault at each point of a stream.
import Anthropic from "@anthropic-ai/sdk";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText, tool } from "ai";
import assert from "node:assert/strict";
import { test } from "node:test";
import OpenAI from "openai";
import { z } from "zod";
import {
  answer,
  beginStream,
  events,
  hang,
  inTurn,
  pool,
  refuse,
  startGateway,
  startProvider,
} from "./harness/index.mjs";

const CALL = { tool: "double", input: { n: 21 } };
const FINAL = { text: "It is forty-two" };
const QUESTION = { role: "user", content: "Double 21" };
const double = ({ n }) => `doubled:${2 * n}`;
const contentFor = (call) => (call.text.includes("doubled:42") ? FINAL : CALL);
const model = (call) => answer(contentFor(call))(call);

const options = (baseURL, defaultHeaders) => ({
  baseURL,
  defaultHeaders,
  apiKey: "-",
  maxRetries: 0,
});

async function openaiChat(url, headers) {
  const client = new OpenAI(options(`${url}/v1`, headers));
  for (const messages = [QUESTION]; ;) {
    const stream = client.chat.completions.stream({ model: "auto", messages });
    const message = await stream.finalMessage();
    const call = message.tool_calls?.[0];
    if (!call) return message.content;
    const content = double(JSON.parse(call.function.arguments));
    messages.push(message, { role: "tool", tool_call_id: call.id, content });
  }
}

async function openaiResponses(url, headers) {
  const client = new OpenAI(options(`${url}/v1`, headers));
  for (const input = [QUESTION]; ;) {
    const [item] = (await client.responses.stream({ model: "auto", input }).finalResponse()).output;
    if (item.type === "message") return item.content[0].text;
    const output = double(JSON.parse(item.arguments));
    input.push(item, { type: "function_call_output", call_id: item.call_id, output });
  }
}

async function anthropic(url, headers) {
  const client = new Anthropic(options(url, headers));
  for (const messages = [QUESTION]; ;) {
    const stream = client.messages.stream({ model: "auto", max_tokens: 64, messages });
    const [block] = (await stream.finalMessage()).content;
    if (block.type === "text") return block.text;
    const result = { type: "tool_result", tool_use_id: block.id, content: double(block.input) };
    messages.push({ role: "assistant", content: [block] }, { role: "user", content: [result] });
  }
}

const vercel = (create) => async (url, headers) => {
  const result = streamText({
    model: create({ name: "keylane", baseURL: `${url}/v1`, apiKey: "-", headers })("auto"),
    messages: [QUESTION],
    tools: { double: tool({ inputSchema: z.object({ n: z.number() }), execute: double }) },
    stopWhen: stepCountIs(3),
    maxOutputTokens: 64,
    maxRetries: 0,
    onError() {},
  });
  for await (const { type, error } of result.fullStream)
    if (type === "error") throw new Error(error.message ?? JSON.stringify(error));
  return result.text;
};

const AGENTS = [
  ["openai", "chat", openaiChat],
  ["openai", "responses", openaiResponses],
  ["@anthropic-ai/sdk", "messages", anthropic],
  ["ai", "chat", vercel(createOpenAICompatible)],
  ["ai", "messages", vercel(createAnthropic)],
  ["ai", "responses", vercel(createOpenAI)],
];

const ERROR_EVENT = `event: error\ndata: {"type":"error","error":{"type":"overloaded_error","code":"1305","message":"busy"}}\n\n`;
const FAULTS = {
  reset: (response) => response.destroy(),
  "early end": (response) => response.end(),
  "half an event": (response, next) => response.end(next.slice(0, next.length >> 1)),
  "error event": (response) => response.end(ERROR_EVENT),
};

// The place of the first event that is output, and of the one that completes the answer.
const isOutput = (text) =>
  /tool_calls":|tool_use"|"function_call"|"content":"It|_delta|\.delta/.test(text);
const isEnding = (text) => /"finish_reason":"|message_delta|response\.completed/.test(text);

function* faultyTurns(dialect) {
  for (const [step, content] of [CALL, FINAL].entries()) {
    const texts = events(dialect, content);
    for (let sent = 0; sent <= texts.findIndex(isEnding); sent++)
      for (const [name, fault] of Object.entries(FAULTS)) {
        const broken = (call) =>
          beginStream(call, texts.slice(0, sent)).then(() => fault(call.response, texts[sent]));
        yield {
          name: `${name} after ${sent} events of step ${step}`,
          afterOutput: texts.slice(0, sent).some(isOutput),
          reply: inTurn(...Array(step).fill(model), broken, model),
        };
      }
  }
}

async function twoPools(t, settings = {}) {
  const script = { reply: model };
  const start = () => startProvider(t, (call) => script.reply(call));
  const pools = { ...pool(1, await start(), 64), ...pool(2, await start(), 64) };
  return { script, gateway: await startGateway(t, { ...pools, ...settings }) };
}

for (const [sdk, dialect, agent] of AGENTS) {
  test(`${sdk}, ${dialect}: with whole delivery every fault is survived`, async (t) => {
    const { script, gateway } = await twoPools(t);
    for (const { name, reply } of faultyTurns(dialect)) {
      script.reply = reply;
      assert.equal(await agent(gateway.url, { "x-keylane-stream": "whole" }), FINAL.text, name);
    }
  });

  test(`${sdk}, ${dialect}: live, a fault is unseen before output and raised after`, async (t) => {
    const { script, gateway } = await twoPools(t);
    for (const { name, reply, afterOutput } of faultyTurns(dialect)) {
      script.reply = reply;
      if (afterOutput) await assert.rejects(agent(gateway.url, {}), /stream_broken/, name);
      else assert.equal(await agent(gateway.url, {}), FINAL.text, name);
    }
  });

  test(`${sdk}, ${dialect}: refusals and keep-alives do not disturb a turn`, async (t) => {
    const { script, gateway } = await twoPools(t, {
      KEYLANE_KEEPALIVE_SECONDS: "0.1",
      KEYLANE_STALL_SECONDS: "1",
    });
    script.reply = inTurn(refuse(1305), refuse(1113), hang, refuse(1302), model);
    assert.equal(await agent(gateway.url, {}), FINAL.text);
  });
}
