// How each proxy is run. nginx and HAProxy are plain proxies, tuned to do this job as cheaply as
// they can: one thread, no log, kept connections, and the provider's certificate verified.
import { CERTIFICATE, KEYLANE, newFolder, save } from "./processes.mjs";

/** @typedef {(port: number, provider: number) => import("./processes.mjs").Command} Contender */

/**
 * Everything is on, as by default; only the pool is described. Its keys are said to have enough
 * lanes for every row, so that no row measures a queue.
 * @param {number} port
 * @param {number} provider
 */
export function keylane(port, provider, keyCount = 34) {
  const url = `https://localhost:${provider}/v1`;
  const keys = Array.from({ length: keyCount }, (_, at) => `sk-bench-${at}-0123456789abcdef\n`);
  const env = {
    HOME: newFolder(),
    SSL_CERT_FILE: CERTIFICATE,
    KEYLANE_LISTEN: `127.0.0.1:${port}`,
    KEYLANE_BASE_URL: url,
    KEYLANE_MESSAGES_URL: `${url}/messages`,
    KEYLANE_RESPONSES_URL: `${url}/responses`,
    KEYLANE_MODEL: "bench",
    KEYLANE_API_KEY_FILE: save(keys.join("")),
    KEYLANE_LANES_PER_KEY: "300",
  };
  return { program: KEYLANE, args: ["serve"], env };
}

// The system's OpenSSL settings may offer a dear group first, which slows every handshake.
const PLAIN_OPENSSL = { OPENSSL_CONF: "/dev/null" };

/** @type {Contender} */
function nginx(port, provider) {
  const folder = newFolder();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const settings = `
    daemon off; master_process off; pid ${folder}/pid;
    events { worker_connections 19900; }
    http {
      access_log off;
      ${temporary.map((name) => `${name}_temp_path ${folder};`).join(" ")}
      keepalive_requests 100000000;
      client_max_body_size 32m;
      client_body_buffer_size 2m;
      upstream provider {
        server 127.0.0.1:${provider};
        keepalive 256; keepalive_requests 100000000;
      }
      server {
        listen 127.0.0.1:${port} backlog=4096;
        location = /healthz { return 200; }
        location / {
          proxy_pass https://provider;
          proxy_http_version 1.1; proxy_set_header Connection "";
          proxy_buffering off; proxy_request_buffering off;
          proxy_ssl_protocols TLSv1.3; proxy_ssl_name localhost; proxy_ssl_server_name on;
          proxy_ssl_verify on; proxy_ssl_trusted_certificate ${CERTIFICATE};
        }
      }
    }`;
  return { program: "nginx", args: ["-e", "stderr", "-c", save(settings)], env: PLAIN_OPENSSL };
}

/** @type {Contender} */
function HAProxy(port, provider) {
  // Without the two ratios it stops keeping connections under load, and without http-no-delay it
  // holds events back.
  const settings = `
    global
      nbthread 1
      tune.bufsize 131072
      maxconn 9500
      tune.pool-low-fd-ratio 100
      tune.pool-high-fd-ratio 100
    listen proxy
      mode http
      bind 127.0.0.1:${port}
      monitor-uri /healthz
      option http-no-delay
      http-reuse always
      timeout connect 10s
      timeout client 300s
      timeout server 300s
      server provider 127.0.0.1:${provider} ssl sni str(localhost) ca-file ${CERTIFICATE}\n`;
  return { program: "haproxy", args: ["-db", "-f", save(settings)], env: PLAIN_OPENSSL };
}

/** @type {Record<string, Contender>} */
export const CONTENDERS = { keylane, nginx, HAProxy };
