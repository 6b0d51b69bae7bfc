// The system's nginx on a loopback port, with all its files in a scratch
// folder. It ends with the test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @returns {Promise<number>} */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/**
 * Starts one, and gives its URL and a way to read its logs.
 * @param {import("node:test").TestContext} t
 * @param {string} directives What goes in the `server` block.
 * @returns {Promise<{url: string, logs: () => string}>}
 */
export async function nginx(t, directives) {
  const folder = mkdtempSync(join(tmpdir(), "roomlog-nginx-"));
  const port = await freePort();
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  // The three settings after the log are those of Debian's nginx.conf that bear
  // on a proxy.
  const configuration = `
    daemon off;
    master_process off;
    user ${process.getuid() === 0 ? "root" : "nobody"};
    pid pid;
    events {}
    http {
      ${temporary.join("\n")}
      access_log log;
      sendfile on;
      tcp_nopush on;
      gzip on;
      server {
        listen 127.0.0.1:${port};
        ${directives}
      }
    }`;
  writeFileSync(join(folder, "nginx.conf"), configuration);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const server = spawn(
    "nginx",
    ["-p", folder, "-c", "nginx.conf", "-e", "log"],
    { env, stdio: "inherit" },
  );
  const ended = once(server, "exit");
  t.after(async () => {
    server.kill("SIGKILL");
    await ended;
    rmSync(folder, { recursive: true });
  });

  const url = `http://127.0.0.1:${port}`;
  const logs = () => readFileSync(join(folder, "log"), "utf8");
  while (!(await fetch(url).catch(() => false))) {
    if (server.exitCode !== null) assert.fail(logs());
    await sleep(20);
  }
  return { url, logs };
}
