// Gateways in the states that an operator has to make sense of.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startGateway } from "./keylane.mjs";
import { pool, secretOf, startProvider } from "./provider.mjs";
import { answer, refuse, respond } from "./replies.mjs";
import { scratchFolder } from "./support.mjs";

/**
 * Pool 1 has 5 keys: the first two are out of quota, the third is invalid, and the fourth is over
 * a rate limit. Pool 2 has 2 good ones. `finished` requests have found that out.
 */
export async function startTroubledGateway(t, settings = {}) {
  const refusals = new Map([
    [secretOf(1, 0), refuse(1113)],
    [secretOf(1, 1), refuse(1113)],
    [secretOf(1, 2), respond(401)],
    [secretOf(1, 3), refuse(1302, 429, { "retry-after": "200" })],
  ]);
  const provider = await startProvider(t, (call) => (refusals.get(call.key) ?? answer())(call));
  const pools = { ...pool(1, provider, 5), ...pool(2, provider, 2) };
  const gateway = await startGateway(t, { ...pools, ...settings });
  const called = (key) => provider.calls.some((call) => call.key === key);
  let finished = 0;
  for (; ![...refusals.keys()].every(called) && finished < 20; finished++) {
    const messages = [{ role: "user", content: `conversation ${finished}` }];
    await (await gateway.chat({ messages })).text();
  }
  return { gateway, provider, finished };
}

/** The settings of `count` pools with `keyCount` keys each, in key files. */
export function largePools(provider, count, keyCount) {
  const settings = {};
  for (let number = 1; number <= count; number++) {
    const file = join(scratchFolder(), "keys");
    const keys = Array.from({ length: keyCount }, (_, position) => secretOf(number, position));
    writeFileSync(file, keys.join("\n"), { mode: 0o600 });
    Object.assign(settings, pool(number, provider, 0, { API_KEY_FILE: file }));
  }
  return settings;
}
