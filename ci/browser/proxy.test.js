// A real browser, through a real nginx. The configuration and the sign-in are
// the manual's own text.
/* global window, location */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { browse, deployment } from "./harness.js";
import { nginx } from "./nginx.js";

/** Names that a browser or a proxy might take for something else. */
const ODD_NAMES = [
  "a/b",
  "/",
  "a//b",
  "./a",
  "...",
  "%2e",
  "a%2Fb",
  "a?b#c",
  "a;b=c",
  "a\\b",
  " a+b ",
  "é🎲",
  "ü".repeat(127),
];

/**
 * The first block of code under a heading of the manual.
 * @param {string} page
 * @param {string} heading
 * @param {string} language
 */
function fromManual(page, heading, language) {
  const text = readFileSync(
    new URL(`../../docs/${page}`, import.meta.url),
    "utf8",
  );
  return text.split(heading)[1].split(`\`\`\`${language}\n`)[1].split("```")[0];
}

/** @param {string} host */
const plainly = (host) => `location / { proxy_pass ${host}; }`;

/** @param {string} host */
const asInManual = (host) =>
  fromManual("proxy.md", "# Behind a proxy", "nginx").replace(
    "http://127.0.0.1:7420",
    host,
  );

/**
 * A host behind nginx, and a page of that origin. `send` asks as a GM, from the
 * page.
 */
async function behindNginx(t, configure) {
  const roomlog = deployment(t, { ownClock: true });
  const host = await roomlog.serve();
  const proxy = await nginx(t, configure(host));
  const { page } = await browse(t, proxy.url);
  await page.goto(`${proxy.url}/healthz`);
  const gm = roomlog.token("gm", "gm");
  const send = (method, room, rest, body) =>
    page.evaluate(
      async ({ method, room, rest, body, gm }) => {
        const headers = {
          authorization: `Bearer ${gm}`,
          "idempotency-key": `"${crypto.randomUUID()}"`,
        };
        const answer = await fetch(
          `/v1/rooms/${encodeURIComponent(room)}${rest}`,
          { method, headers, body: JSON.stringify(body) },
        );
        if (!answer.ok) {
          throw new Error(`${room}: ${answer.status} ${await answer.text()}`);
        }
      },
      { method, room, rest, body, gm },
    );
  return {
    roomlog,
    host,
    proxy,
    page,
    gm,
    create: (room) => send("PUT", room, "", { cartridge: "document" }),
    set: (room, value) =>
      send("POST", room, "/commands", {
        command: { type: "Set", key: "a", value },
      }),
  };
}

/**
 * Runs the manual's example in the page. The values that it is shown gather in
 * `window.seen`.
 */
async function follow(page, room, token) {
  const example = fromManual("protocol.md", "### Event streams", "js");
  await page.evaluate(`(async (room, token) => {
    window.events?.close();
    window.seen = [];
    const show = (line) => window.seen.push(line.data.value);
    ${example}
    window.events = events;
  })(...${JSON.stringify([room, token])})`);
}

async function assertSeen(page, values) {
  await page.waitForFunction(
    (count) => window.seen.length >= count,
    values.length,
  );
  assert.deepEqual(await page.evaluate(() => window.seen), values);
}

test("with a plain proxy_pass, an EventSource follows a room of any name, and no token is logged", async (t) => {
  const { roomlog, proxy, page, gm, create, set } = await behindNginx(
    t,
    plainly,
  );
  const auditor = roomlog.token("audit", "auditor");
  for (const room of ["r1", ...ODD_NAMES]) {
    await create(room);
    await set(room, room);
    await follow(page, room, auditor);
    await assertSeen(page, [room]);
    await set(room, "live");
    await assertSeen(page, [room, "live"]);
  }
  assert.match(proxy.logs(), /GET \/v1\/rooms\/r1\/events /);
  assert.ok(!proxy.logs().includes(auditor) && !proxy.logs().includes(gm));
});

test("an EventSource outlives its token if it is signed in again, and stops if it is not", async (t) => {
  const { roomlog, page, create, set } = await behindNginx(t, plainly);
  await create("r");
  await set("r", 1);
  const expiring = () => roomlog.token("audit", "auditor", "--ttl", "50s");
  await follow(page, "r", expiring());
  await assertSeen(page, [1]);
  await page.evaluate(
    async (token) => {
      window.expired = new Promise((resolve) =>
        window.events.addEventListener("problem", resolve),
      );
      await fetch("/v1/rooms/r/events/sign-in", {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
      });
    },
    roomlog.token("audit", "auditor"),
  );
  await roomlog.skip(50);
  await page.evaluate(() => window.expired);
  await set("r", 2);
  await assertSeen(page, [1, 2]);

  await follow(page, "r", expiring());
  await assertSeen(page, [1, 2]);
  await roomlog.skip(50);
  await page.waitForFunction(
    () => window.events.readyState === window.events.CLOSED,
  );
});

test("with the manual's configuration, a WebSocket plays and the largest command passes", async (t) => {
  const { proxy, page, gm, create, set } = await behindNginx(t, asInManual);
  for (const name of ["r1", ...ODD_NAMES]) {
    await create(name);
    const answer = await page.evaluate(
      ([name, token]) =>
        new Promise((resolve, reject) => {
          const url = `ws://${location.host}/v1/rooms/${encodeURIComponent(name)}/live`;
          const socket = new WebSocket(url, ["roomlog", `bearer.${token}`]);
          socket.onerror = () => reject(new Error(`no WebSocket to ${name}`));
          socket.onopen = () =>
            socket.send(
              JSON.stringify({
                type: "command",
                id: "k",
                command: { type: "Set", key: "a", value: 1 },
              }),
            );
          socket.onmessage = ({ data }) => {
            const message = JSON.parse(data);
            if (!["welcome", "view", "patch"].includes(message.type)) {
              resolve(message);
            }
          };
        }),
      [name, gm],
    );
    assert.deepEqual([answer.type, answer.at], ["ack", "1@1"]);
  }
  await set("r1", "x".repeat(2 ** 20 - 30));
  assert.ok(!proxy.logs().includes(gm));
});

test("with the manual's configuration, an EventSource rides out a restart of the host with no gap", async (t) => {
  const { roomlog, host, proxy, page, create, set } = await behindNginx(
    t,
    asInManual,
  );
  await create("r");
  await set("r", 1);
  await follow(page, "r", roomlog.token("audit", "auditor"));
  await assertSeen(page, [1]);

  const triedWhileDown = page.waitForResponse(/events$/);
  await roomlog.crash();
  await triedWhileDown;
  assert.equal((await fetch(`${proxy.url}/healthz`)).status, 502);
  roomlog.load([{ room: "r", type: "Set", data: { key: "a", value: 2 } }]);
  await roomlog.serve({ port: Number(new URL(host).port) });
  await assertSeen(page, [1, 2]);
});
