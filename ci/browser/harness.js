// A server on a scratch database, and a browser that watches its pages. Both
// end with the test.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import {
  existsSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { Agent, setGlobalDispatcher } from "undici";

/** @param {string} path From the repository's root. */
export const inRepository = (path) =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));

// Without these, Chromium calls home.
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/**
 * Variables that put a process's clocks, the monotonic one too, as many seconds
 * ahead as this file says.
 */
function clockIn(file) {
  const folders = [
    "/usr/lib",
    "/usr/lib64",
    ...readdirSync("/usr/lib").map((name) => join("/usr/lib", name)),
  ];
  const library = folders
    .map((folder) => join(folder, "faketime/libfaketimeMT.so.1"))
    .find(existsSync);
  assert.ok(library, "this test needs libfaketime, which ci/test installs");
  writeFileSync(file, "+0\n");
  return {
    LD_PRELOAD: library,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "0",
  };
}

export const BACKENDS = ["SQLite", "PostgreSQL"];

function psql(url, statement) {
  const folder = process.env.ROOMLOG_TEST_POSTGRES_BIN;
  const program = folder ? join(folder, "psql") : "psql";
  execFileSync(program, ["--quiet", "--command", statement, url]);
}

/** Gives the URL of a new database on the test server. */
function newDatabase() {
  const server = process.env.ROOMLOG_TEST_DATABASE_URL;
  assert.ok(server, "run this under ci/with-postgres");
  const url = new URL(server);
  url.pathname = `browser_${randomBytes(8).toString("hex")}`;
  psql(server, `CREATE DATABASE ${url.pathname.slice(1)}`);
  return url.href;
}

const RUN_ON_SQLITE =
  "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=30).executescript(sys.argv[2])";

/**
 * A scratch database, and the means to run the binary on it. `skip` needs the
 * option `ownClock`.
 */
export function deployment(t, options = {}) {
  const { ownClock = false, program = "roomlog", backend = "SQLite" } = options;
  const binary = inRepository(`target/debug/${program}`);
  const folder = mkdtempSync(join(tmpdir(), "roomlog-browser-"));
  const inherited = Object.entries(process.env).filter(
    ([name]) => !name.startsWith("ROOMLOG_"),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ROOMLOG_DB: backend === "SQLite" ? join(folder, "test.db") : newDatabase(),
    ROOMLOG_SECRET: "a secret for the tests, and long enough",
    ROOMLOG_RECEIPT: join(folder, "receipts"),
    ROOMLOG_LOG: "error",
  };
  const clockFile = join(folder, "clock");
  if (ownClock) {
    Object.assign(env, clockIn(clockFile));
    // A skip makes the server close its idle connections, just as `fetch` would
    // reuse one. This turns keep-alive off.
    setGlobalDispatcher(new Agent({ pipelining: 0 }));
  }

  let skipped = 0;
  const servers = [];
  const serverAt = new Map();
  let links;

  async function crash() {
    const exits = [];
    for (const server of servers.splice(0)) {
      const wasRunning = server.kill("SIGKILL");
      if (wasRunning) exits.push(once(server, "exit"));
    }
    await Promise.all(exits);
  }

  t.after(async () => {
    await crash();
    if (backend !== "SQLite") {
      const name = new URL(env.ROOMLOG_DB).pathname.slice(1);
      psql(
        process.env.ROOMLOG_TEST_DATABASE_URL,
        `DROP DATABASE ${name} WITH (FORCE)`,
      );
    }
    rmSync(folder, { recursive: true });
  });

  const run = (...words) =>
    execFileSync(binary, words, { env, encoding: "utf8" }).trim();
  return {
    run,
    crash,
    /** A path in the test's own folder. */
    file: (name) => join(folder, name),
    /** Runs a command that may say no, with more variables, and gives its JSON. */
    ask(variables, ...words) {
      const settings = { env: { ...env, ...variables }, encoding: "utf8" };
      const ran = spawnSync(binary, [...words, "--json"], settings);
      assert.ok(ran.status <= 1, ran.stderr);
      return JSON.parse(ran.stdout);
    },
    /** Changes the database behind the binary's back. */
    tamper(statement) {
      if (backend !== "SQLite") {
        psql(env.ROOMLOG_DB, statement);
      } else {
        execFileSync("python3", [
          "-c",
          RUN_ON_SQLITE,
          env.ROOMLOG_DB,
          statement,
        ]);
      }
    },
    /**
     * Moves the servers' clocks on, and wakes the servers so that they look at
     * them.
     */
    async skip(seconds) {
      skipped += seconds;
      writeFileSync(`${clockFile}.draft`, `+${skipped}\n`);
      renameSync(`${clockFile}.draft`, clockFile);
      for (const url of serverAt.keys()) await fetch(`${url}/healthz`);
    },
    /** Drains the server with this URL. */
    async retire(url) {
      const [server] = servers.splice(servers.indexOf(serverAt.get(url)), 1);
      server.kill("SIGTERM");
      await once(server, "exit");
    },
    /** One that `serve --demo` printed. */
    link: (label) => links[label],
    /** Imports history lines, given as objects or as text. */
    load(lines) {
      const file = join(folder, "history.jsonl");
      const texts = lines.map((line) =>
        typeof line === "string" ? line : JSON.stringify(line),
      );
      writeFileSync(file, texts.join("\n"));
      run("import", file);
    },
    token: (actor, role, ...rest) =>
      run("token", "--actor", actor, "--role", role, ...rest),
    /** Starts a command that goes on running. */
    start(...words) {
      servers.push(spawn(binary, words, { env, stdio: "inherit" }));
    },
    /** Starts a server on loopback, and gives its URL. */
    async serve({ port = 0, demo = false, flags = [] } = {}) {
      const words = ["serve", "--json", "--listen", `127.0.0.1:${port}`];
      if (demo) words.push("--demo");
      words.push(...flags);
      const server = spawn(binary, words, {
        env,
        stdio: ["ignore", "pipe", "inherit"],
      });
      servers.push(server);
      for await (const line of createInterface(server.stdout)) {
        const started = JSON.parse(line);
        links = started.links;
        serverAt.set(started.listening, server);
        return started.listening;
      }
      throw new Error("the server ended before it listened");
    },
  };
}

function findChromium() {
  if (process.env.CHROMIUM) return process.env.CHROMIUM;
  for (const folder of process.env.PATH.split(delimiter)) {
    for (const name of ["chromium", "chromium-browser"]) {
      const candidate = join(folder, name);
      if (existsSync(candidate)) return candidate;
    }
  }
  assert.fail("put chromium on PATH, or set CHROMIUM");
}

/**
 * A page, and the `faults` that it has shown: console errors, exceptions and
 * requests to any origin but these.
 */
export async function browse(t, ...origins) {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: QUIET,
  });
  t.after(() => browser.close());
  const page = await browser.newPage({
    viewport: { width: 1280, height: 720 },
  });
  // It only keeps a failure from hanging.
  page.setDefaultTimeout(60_000);

  const faults = [];
  page.on("console", (message) => {
    if (message.type() === "error") {
      faults.push(`${message.text()} ${message.location().url}`);
    }
  });
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => {
    if (!origins.includes(new URL(request.url()).origin)) {
      faults.push(request.url());
    }
  });
  return { page, faults };
}

/**
 * Waits until `look` gives something true, and gives that. The limit on tries
 * only keeps a failure from hanging.
 */
export async function until(look) {
  for (let tries = 0; tries < 1800; tries += 1) {
    const found = await look();
    if (found) return found;
    await sleep(50);
  }
  throw new Error(`it never happened: ${look}`);
}

export function press(page, name) {
  return page.getByRole("button", { name, exact: true }).click();
}

/** Waits until the page shows this text. */
export async function see(page, text, within = "body") {
  const part = page.locator(within);
  try {
    await part.filter({ hasText: text }).waitFor();
  } catch (cause) {
    throw new Error(`no ${text} in: ${await part.allInnerTexts()}`, { cause });
  }
}

/** Saves the page in the folder that SCREENSHOTS names, if it names one. */
export async function screenshot(page, name, fullPage = true) {
  const folder = process.env.SCREENSHOTS;
  if (folder) {
    await page.screenshot({ path: join(folder, `${name}.png`), fullPage });
  }
}
