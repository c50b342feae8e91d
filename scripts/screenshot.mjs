// @ts-check
// Takes a picture of the dashboard while `keylane demo --stay` plays its incident, into the PNG
// file that the argument names.
import { setTimeout as delay } from "node:timers/promises";
import { launchBrowser } from "../tests/e2e/harness/browser.mjs";
import { launch } from "../tests/e2e/harness/keylane.mjs";

// The incident repeats about every 40 s. Two rounds fill the plots without crowding them.
const HISTORY_MS = 85_000;

const path = process.argv[2];
if (!path) {
  console.error("Usage: node scripts/screenshot.mjs FILE.png");
  process.exit(2);
}

const browser = await launchBrowser();
const demo = launch(["demo", "--stay"]);
try {
  const [, url] = await demo.printed(/Dashboard: (http:\S+)\s/);
  console.log(`Letting the demo at ${url} play for ${HISTORY_MS / 1000} s.`);
  await delay(HISTORY_MS);
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ viewport, deviceScaleFactor: 1.5, timezoneId: "UTC" });
  await page.goto(url);
  const oneIsOut = { hasText: "Pool 2 overloaded", hasNotText: "Pool 1 overloaded" };
  await page.locator("#outages", oneIsOut).waitFor({ timeout: 90_000 });
  await page.screenshot({ path, fullPage: true });
} finally {
  demo.child.kill();
  await Promise.all([demo.ended, browser.close()]);
}
