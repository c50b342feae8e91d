// A key goes only to a provider that has proved its name.
import assert from "node:assert/strict";
import test from "node:test";
import * as harness from "./harness/index.mjs";

const { answer, newAuthority, pool, startGateway, startProvider, trustedAuthority } = harness;

const BAD_CERTIFICATES = {
  "is not trusted": () => newAuthority().issue(),
  "has expired": () => trustedAuthority().issue({ days: -1 }),
  "is for another host": () => trustedAuthority().issue({ names: "DNS:other.test" }),
};

for (const [fault, issue] of Object.entries(BAD_CERTIFICATES))
  test(`a provider whose certificate ${fault} gets nothing, and the log says so`, async (t) => {
    const impostor = await startProvider(t, answer(), { tls: issue() });
    let handshakes = 0;
    impostor.server.on("secureConnection", () => handshakes++);
    const honest = await startProvider(t);
    const gateway = await startGateway(t, { ...pool(1, impostor, 1), ...pool(2, honest, 1) });
    for (let round = 0; round < 2; round++) assert.equal((await gateway.chat()).status, 200);
    await gateway.printed(new RegExp(`certificate ${fault}`));
    assert.deepEqual([handshakes, impostor.calls.length], [0, 0]);
  });

test("the name is announced, and a later connection resumes the session", async (t) => {
  const seen = [];
  const provider = await startProvider(t, (call) => {
    const { socket } = call.request;
    seen.push([socket.servername, socket.isSessionReused()]);
    call.response.setHeader("connection", "close");
    answer()(call);
  });
  const gateway = await startGateway(t, pool(1, provider, 1));
  for (let round = 0; round < 2; round++) await (await gateway.chat()).text();
  assert.deepEqual(seen, [
    ["localhost", false],
    ["localhost", true],
  ]);
});

test("a provider is reached by its address, over TLS 1.2", async (t) => {
  const tls = { ...trustedAuthority().certificate, maxVersion: "TLSv1.2" };
  const provider = await startProvider(t, answer(), { tls });
  const BASE_URL = `https://127.0.0.1:${provider.port}/v1`;
  const gateway = await startGateway(t, pool(1, provider, 1, { BASE_URL }));
  assert.equal((await gateway.chat()).status, 200);
  assert.equal(provider.calls[0].request.socket.servername, false);
});
