// Debian's Chromium, for the dashboard.
import { chromium } from "playwright-core";

/** No name resolves in it, so it reaches nothing but the loopback address that it is given. */
export const launchBrowser = () =>
  chromium.launch({
    executablePath: "/usr/bin/chromium",
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
