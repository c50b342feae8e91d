// A throw-away certificate authority, and certificates from it.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./support.mjs";

const NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

function openssl(folder, words) {
  const env = { PATH: process.env.PATH };
  execFileSync("openssl", words.split(" "), { cwd: folder, env, stdio: "pipe" });
}

/** `file` is for SSL_CERT_FILE. `issue` gives a server's `{key, cert}`; negative days, expired. */
export function newAuthority() {
  const home = scratchFolder();
  openssl(home, `req -x509 ${NEW_KEY} -keyout ca.key -out ca.pem -subj /CN=test-ca -days 2`);
  return {
    file: join(home, "ca.pem"),
    issue({ names = "DNS:localhost,IP:127.0.0.1", days = 2 } = {}) {
      writeFileSync(join(home, "names"), `subjectAltName=${names}`);
      openssl(home, `req ${NEW_KEY} -keyout key.pem -out request.pem -subj /CN=provider`);
      const signer = "-CA ca.pem -CAkey ca.key -extfile names";
      openssl(home, `x509 -req -in request.pem ${signer} -days ${days} -out cert.pem`);
      const read = (name) => readFileSync(join(home, name));
      return { key: read("key.pem"), cert: read("cert.pem") };
    },
  };
}

let trusted;

/** The authority that gateways under test trust, with a good `certificate` for loopback. */
export function trustedAuthority() {
  if (!trusted) {
    trusted = newAuthority();
    trusted.certificate = trusted.issue();
  }
  return trusted;
}
