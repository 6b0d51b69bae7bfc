// A game's own site: a folder with the packed client installed, served from an
// origin of its own.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, extname, join } from "node:path";
import { inRepository } from "./harness.js";

const TOOLS = inRepository("ci/browser/node_modules");
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
};

/**
 * An empty project that has installed the client and these packages, and `run`
 * for its commands.
 */
export function project(t, packages = ["json-schema-to-typescript"]) {
  const folder = mkdtempSync(join(tmpdir(), "roomlog-site-"));
  t.after(() => rmSync(folder, { recursive: true }));

  const path = [
    join(folder, "node_modules/.bin"),
    join(TOOLS, ".bin"),
    process.env.PATH,
  ];
  const env = { ...process.env, PATH: path.join(delimiter) };
  function run([command, ...words], { cwd = folder, input } = {}) {
    try {
      return execFileSync(command, words, {
        cwd,
        env,
        input,
        encoding: "utf8",
        stdio: "pipe",
      });
    } catch (cause) {
      throw new Error(`${command} failed: ${cause.stdout}${cause.stderr}`, {
        cause,
      });
    }
  }

  const cwd = inRepository("client");
  const packed = run(
    ["npm", "pack", "--silent", "--pack-destination", folder],
    { cwd },
  );
  writeFileSync(
    join(folder, "package.json"),
    JSON.stringify({ type: "module" }),
  );
  run(["npm", "install", "--offline", "--no-audit", `./${packed.trim()}`]);

  for (const name of packages) {
    symlinkSync(join(TOOLS, name), join(folder, "node_modules", name));
  }
  return { folder, run };
}

/**
 * Serves a folder's files until the test ends, and gives its origin. That is
 * another site than a host's, which goes by its address.
 */
export async function serveFiles(t, folder) {
  const server = createServer((request, response) => {
    const { pathname } = new URL(request.url, "http://localhost");
    const file = join(folder, pathname === "/" ? "index.html" : pathname);
    try {
      const body = readFileSync(file);
      response
        .writeHead(200, { "Content-Type": TYPES[extname(file)] })
        .end(body);
    } catch {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://localhost:${server.address().port}`;
}

/** Has an example's page use this host in place of the usual one. */
export function useHost(folder, host) {
  const file = join(folder, "index.html");
  const html = readFileSync(file, "utf8");
  writeFileSync(file, html.replace("http://127.0.0.1:7420", host));
}
