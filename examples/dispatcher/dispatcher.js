// Starts a worker for each task as the gateway has room, and says whose fault each failure was.
//
//     GATEWAY_URL=http://127.0.0.1:8470 node dispatcher.js "Name a colour" "Name a river"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText } from "ai";
import { LeaseClient } from "keylane";

const { GATEWAY_URL: url, KEYLANE_TOKEN: token } = process.env;
const tasks = process.argv.slice(2);
if (!url || tasks.length === 0) {
  console.error("usage: GATEWAY_URL=URL [KEYLANE_TOKEN=TOKEN] node dispatcher.js TASK...");
  process.exit(2);
}
const leases = new LeaseClient({ url, token });

/**
 * The worker holds the lease's token, and no provider's key.
 * @param {import("keylane").Lease} lease
 * @param {AbortSignal} abortSignal
 */
async function work({ claim, base_url, api_key, model }, abortSignal) {
  const gateway = createOpenAICompatible({ name: "keylane", baseURL: base_url, apiKey: api_key });
  // The gateway has tried the other keys by the time that a call fails.
  const maxRetries = 0;
  const { text } = await generateText({
    model: gateway(model),
    prompt: claim,
    maxRetries,
    abortSignal,
  });
  console.log(`${claim}: ${text}`);
}

/** @param {string} task @param {string} reason */
function fail(task, reason) {
  console.error(`${task}: ${reason}`);
  process.exitCode = 1;
}

/** @param {string} task */
async function dispatch(task) {
  // A claim is at most 256 bytes, so a real dispatcher gives the task's id.
  const { exit, label, charged } = await leases.run({ claim: task }, work);
  // It would also put a task that is not charged back in its queue.
  if (exit !== "finished")
    fail(task, `${charged ? "charged to the task" : "not the task's fault"}: ${label}`);
}

await Promise.all(tasks.map((task) => dispatch(task).catch(({ message }) => fail(task, message))));
