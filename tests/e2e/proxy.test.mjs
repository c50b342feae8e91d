// HTTPS_PROXY and NO_PROXY, against tinyproxy.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import * as harness from "./harness/index.mjs";

const { eventually, freePort, pool, rawExchange, scratchFolder, startGateway, startProvider } =
  harness;

async function startProxy(t) {
  const port = await freePort();
  const file = join(scratchFolder(), "tinyproxy.conf");
  const settings = [`Port ${port}`, "Listen 127.0.0.1", "Timeout 60", "BasicAuth me sk-planted-pw"];
  writeFileSync(file, `${settings.join("\n")}\nLogLevel Connect\n`);
  const child = spawn("tinyproxy", ["-d", "-c", file], { env: { PATH: process.env.PATH } });
  t.after(() => child.kill("SIGKILL"));
  let log = "";
  child.stdout.on("data", (data) => (log += data));
  await eventually(() => rawExchange(port, "\r\n?\r\n\r\n"));
  return {
    url: (password = "sk-planted-pw") => `http://me:${password}@127.0.0.1:${port}`,
    tunnels: () => log.match(/CONNECT localhost:\d+/g) ?? [],
  };
}

test("calls go through one kept tunnel, and the provider sees no proxy password", async (t) => {
  const [proxy, provider] = [await startProxy(t), await startProvider(t)];
  const settings = { HTTPS_PROXY: proxy.url(), NO_PROXY: "<-loopback>,other.test" };
  const gateway = await startGateway(t, { ...pool(1, provider, 1), ...settings });
  for (const stream of [true, false])
    assert.match(await (await gateway.chat({ stream })).text(), /there/);
  await eventually(() => proxy.tunnels().length);
  assert.deepEqual(proxy.tunnels(), [`CONNECT localhost:${provider.port}`]);
  assert.equal(provider.calls[0].headers["proxy-authorization"], undefined);
});

test("a proxy that refuses is named, and never gone around", async (t) => {
  const [proxy, provider] = [await startProxy(t), await startProvider(t)];
  const settings = { HTTPS_PROXY: proxy.url("sk-planted-wrong"), NO_PROXY: "<-loopback>" };
  const gateway = await startGateway(t, { ...pool(1, provider, 1), ...settings });
  assert.equal((await gateway.chat()).status, 503);
  await gateway.printed(/proxy wants valid credentials/);
  assert.equal(provider.calls.length, 0);
});

for (const NO_PROXY of ["", "<-loopback>, localhost"])
  test(`under NO_PROXY="${NO_PROXY}" a provider on loopback is called directly`, async (t) => {
    const provider = await startProvider(t);
    const HTTPS_PROXY = `http://127.0.0.1:${await freePort()}`;
    const gateway = await startGateway(t, { ...pool(1, provider, 1), HTTPS_PROXY, NO_PROXY });
    assert.equal((await gateway.chat()).status, 200);
  });
