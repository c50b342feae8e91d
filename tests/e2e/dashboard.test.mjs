// The dashboard, in real Chromium.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launchBrowser } from "./harness/browser.mjs";
import {
  PATIENCE_MS,
  eventually,
  hang,
  pool,
  refuse,
  startGateway,
  startProvider,
} from "./harness/index.mjs";
import { startCluster } from "./harness/cluster.mjs";
import { largePools, startTroubledGateway } from "./harness/operator.mjs";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

/** The test fails if the page throws, breaks its security policy or calls anything else. */
async function open(t, gateway, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on(
    "request",
    (request) => request.url().startsWith(gateway.url) || faults.push(request.url()),
  );
  page.on(
    "console",
    (line) =>
      /^Failed to load resource|^\[DOM\] Password/.test(line.text()) || faults.push(line.text()),
  );
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(gateway.url);
  return page;
}

const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel);

test("the first screen says which keys are out, why, until when, and what is lost", async (t) => {
  const { gateway, provider } = await startTroubledGateway(t);
  const page = await open(t, gateway);
  await sees(page, "#headline", "No requests lost in the last 5 minutes, but keys need attention");
  await sees(page, "#detail", "4 of 7 keys are out: 1 resting, 2 out of quota, 1 invalid.");
  await sees(
    page,
    "#outages li",
    /2 keys out of quota zai code 1113\d+:\d\d.*Pool 1.*until \d\d:\d\d/,
  );
  await sees(page, "#outages li:first-child", "1 key invalid http 401");
  await sees(page, "#trails li", /Saved.*pool 1, key \d quota.*ok/);
  await sees(page, ".figure", /Cached share40%/);

  provider.reply = refuse(1113);
  await gateway.post("/admin/keys/3/disable");
  await gateway.chat({ model: "model-2" });
  await sees(page, "#headline", "1 request lost in the last 5 minutes");
  await sees(page, "#trails li:first-child", /Lostprovider quota exhausted/);
  assert.match(await page.title(), /^1 request lost/);
  const shapes = await page.$$eval(".counts .mark", (marks) =>
    marks.map((mark) => getComputedStyle(mark).clipPath),
  );
  assert.equal(new Set(shapes).size, 4, "each state has its own shape");
});

test("lanes in use and a closed model show while they last", async (t) => {
  const provider = await startProvider(t, hang);
  const gateway = await startGateway(t, pool(1, provider, 3));
  const page = await open(t, gateway);
  await sees(page, "#detail", "Every key is ready.");
  for (const content of ["a", "b", "c"])
    gateway.chat({ messages: [{ role: "user", content }] }).catch(() => {});
  await page.getByRole("button", { name: "pool 1, key 3: ready, 1 of 2 lanes in use" }).waitFor();
  provider.reply = refuse(1305);
  provider.calls.forEach(provider.reply);
  await sees(page, "#outages li", /Pool 1 overloaded model-1trial/);
});

test("plots are drawn from the gateway's history on first load", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  await eventually(async () => (await gateway.json("/admin/dashboard/5m")).history.length > 1);
  const page = await open(t, gateway);
  await sees(page, ".plot", "Time to first output");
  const colouredPixels = await page.$eval(".plot canvas", (canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 === 0 && data[at + 1] - red > 60).length;
  });
  assert.ok(colouredPixels > 20, `${colouredPixels} pixels`);
  await Promise.all([page.waitForResponse(/dashboard\/24h/), page.getByLabel("24 hours").check()]);
});

test("a key is disabled, enabled and reset by keyboard alone", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  const page = await open(t, gateway);
  await sees(page, ".cell", "5");
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  await eventually(async () => (await keys("Tab"), /^pool 1, key 1: /.test(await focused(page))));
  await keys("End", "ArrowLeft", "ArrowLeft", "Enter");
  await sees(page, "#key-facts", "KEYLANE_API_KEY_3");
  await keys("Tab", "Tab", "Enter");
  await sees(page, "#key-switch", "Enable");
  assert.equal((await gateway.keys())[2].state, "disabled");
  await keys("Enter");
  await sees(page, "#key-result", "The key was enabled.");
  await keys("Shift+Tab", "Enter");
  await sees(page, "#key-result", "The key was reset.");
  await keys("Escape");
  await eventually(async () => /^pool 1, key 3: ready/.test(await focused(page)));
});

test("it asks for the token, keeps it for the tab, and can forget it", async (t) => {
  const { gateway } = await startTroubledGateway(t, {
    KEYLANE_ADMIN_TOKEN: "a-token-for-operators",
  });
  const page = await open(t, gateway);
  await page.locator("#token").fill("wröng ✓");
  await press(page, "Open");
  await sees(page, "#sign-in-error", "did not accept");
  await page.locator("#token").fill(" a-token-for-operators ");
  await press(page, "Open");
  await sees(page, "#detail", "4 of 7 keys");
  await page.reload();
  await press(page, "Forget the token");
  await sees(page, "#sign-in", "needs its token");
  assert.equal(page.url(), `${gateway.url}/`);
});

test("claims, models and problems stay text", async (t) => {
  const markup = '<img src="x"><b class="planted">&amp;</b>';
  const settings = {
    ...pool(1, await startProvider(t), 1, { MODEL: "<u>m</u>" }),
    KEYLANE_TYPO: "1",
  };
  const gateway = await startGateway(t, settings);
  assert.equal((await gateway.post("/v1/leases", { claim: markup })).status, 201);
  const page = await open(t, gateway);
  await sees(page, "#leases li", markup);
  await sees(page, ".pool summary", "<u>m</u>");
  await sees(page, "#warnings li", "KEYLANE_TYPO");
  assert.equal(await page.locator("main img, main u, .planted").count(), 0);
  const { headers } = await gateway.get("/");
  assert.match(
    headers.get("content-security-policy"),
    /^default-src 'none'.*frame-ancestors 'none'/,
  );
  assert.doesNotMatch(headers.get("content-security-policy"), /unsafe/);
  assert.match(
    await (await gateway.get("/assets/dygraphs-licence.txt")).text(),
    /Permission is hereby/,
  );
  assert.equal((await gateway.get("/assets/types.d.ts")).status, 404);
});

test("it says when the gateway is gone, and recovers by itself", async (t) => {
  const settings = pool(1, await startProvider(t), 1);
  const gateway = await startGateway(t, settings);
  const page = await open(t, gateway);
  await sees(page, "#link", "Live");
  await gateway.stop();
  await sees(page, "#verdict", /Cannot reach the gateway.*is from \d\d:\d\d:\d\d/s);
  await startGateway(t, {
    ...settings,
    KEYLANE_API_KEY_2: "sk-planted-new",
    KEYLANE_LISTEN: `${gateway.port}`,
  });
  await sees(page, ".counts", "2 ready");
  await sees(page, "#link", "Live");
});

test("on a phone in the dark, nothing overflows and the keys that are out come first", async (t) => {
  const { gateway } = await startTroubledGateway(t);
  const viewport = { width: 360, height: 740 };
  const page = await open(t, gateway, { viewport, hasTouch: true, colorScheme: "dark" });
  await sees(page, "#outages li", "resting");
  const { y, height } = await page.locator("#outages").boundingBox();
  assert.ok(y + height < viewport.height);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
  assert.match(
    await page.$eval("body", (body) => getComputedStyle(body).backgroundColor),
    /^rgb\(1\d, /,
  );
});

test("among 16 pools of 1,024 keys, one is found and disabled", async (t) => {
  const gateway = await startGateway(t, largePools(await startProvider(t), 16, 1024));
  const page = await open(t, gateway);
  await page.locator("summary", { hasText: "Pool 16" }).click();
  await page.locator('.cell[data-key="151023"]').waitFor();
  assert.equal(await page.locator(".cell").count(), 1024);
  await page.getByLabel("Open a key by its index").fill("151023");
  await page.keyboard.press("Enter");
  await sees(page, "#key-title", "pool 16, key 1024");
  await press(page, "Disable");
  await page.locator('.cell.disabled[data-key="151023"]').waitFor();
  await sees(page, "#outages li", "1 key disabled");
});

test("a cluster's members are listed, and the loss of its store shows", async (t) => {
  const { store, gateways } = await startCluster(t, { size: 2 });
  const page = await open(t, gateways[0]);
  await sees(page, "#cluster", "In step");
  await sees(page, "#cluster li", `:${gateways[0].port}this gateway`);
  await store.kill();
  await sees(page, "#cluster", "Degraded");
  await sees(page, "#cluster li", `:${gateways[1].port}`);
  await sees(page, "body", "The store cannot be used");
  await store.start();
  await sees(page, "#cluster", "In step");
});
