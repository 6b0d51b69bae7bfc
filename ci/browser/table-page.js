// The stock pages in a browser, as their tests use them.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { browse, deployment, see } from "./harness.js";
import { relay } from "./relay.js";

/** How long a person holds a button down. */
const PRESS_MS = 120;
const SLOW_LINK_MS = 200;

/** The GM's way to the room `crypt` over HTTP. */
export function gmAt(url, token) {
  async function call(path, body) {
    const headers = {
      Authorization: `Bearer ${token}`,
      "Idempotency-Key": randomUUID(),
    };
    const answer = await fetch(`${url}/v1/rooms/crypt/${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    assert.equal(answer.status, 200, await answer.clone().text());
    return answer.json();
  }
  return {
    command: (command) => call("commands", { command }),
    look: () => call("view"),
    turn: async () => (await call("view")).view.turns,
    async rewind(to) {
      const { candidate } = await call("checkouts", { to });
      return call(`checkouts/${candidate}/commit`, {});
    },
  };
}

/**
 * Opens an address in a browser of its own, and keeps all that passes over its
 * sockets.
 */
export async function visit(t, address) {
  const { page, faults } = await browse(t, new URL(address).origin);
  const received = [];
  const sent = [];
  page.on("websocket", (socket) => {
    socket.on("framereceived", ({ payload }) => received.push(payload));
    socket.on("framesent", ({ payload }) => sent.push(JSON.parse(payload)));
  });
  await page.goto(address);

  const commands = (type) =>
    sent.flatMap(({ command }) => (command?.type === type ? command : []));
  return { page, faults, received, sent, commands };
}

/** A host with the demo's rooms, behind a slow link. */
export async function demo(t) {
  const roomlog = deployment(t);
  const url = await roomlog.serve({ demo: true });
  const link = await relay(t, url, SLOW_LINK_MS);
  const address = (label) => roomlog.link(label).replace(url, link.url);

  async function seat(label) {
    const visitor = await visit(t, address(label));
    await see(visitor.page, "Live", "#status");
    return visitor;
  }
  const gm = gmAt(url, roomlog.token("gm", "gm"));
  return { roomlog, url, link, address, seat, gm };
}

export function control(page, name) {
  return page.getByRole("button", { name, exact: true });
}

async function pointAt(page, locator) {
  await locator.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await locator.boundingBox();
  await page.mouse.move(x + width / 2, y + height / 2);
}

/** Holds a button down, until `meanwhile` has happened too. */
export async function hold(page, locator, meanwhile) {
  await pointAt(page, locator);
  await page.mouse.down();
  await Promise.all([meanwhile(), sleep(PRESS_MS)]);
  await page.mouse.up();
}

/** The second click lands on whatever is there by then. */
export async function doubleClick(
  page,
  locator,
  between = () => sleep(PRESS_MS),
) {
  await pointAt(page, locator);
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    if (clickCount === 1) await between();
  }
}

/** Where the middle of a square is in the window. */
export function middleOf(page, [x, y]) {
  return page.locator("#map svg").evaluate(
    (svg, square) => {
      const middle = new globalThis.DOMPoint(square.x + 0.5, square.y + 0.5);
      const { x, y } = middle.matrixTransform(svg.getScreenCTM());
      return [x, y];
    },
    { x, y },
  );
}

export async function tap(page, square) {
  await page.mouse.click(...(await middleOf(page, square)), {
    delay: PRESS_MS,
  });
}

export async function drag(page, from, to) {
  await page.mouse.move(...(await middleOf(page, from)));
  await page.mouse.down();
  await page.mouse.move(...(await middleOf(page, to)), { steps: 8 });
  await page.mouse.up();
}

/** Waits for a token, as in “Ranger at 9,3”. */
export function seeToken(page, title) {
  return page
    .locator("#map title", { hasText: title })
    .waitFor({ state: "attached" });
}

export async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await control(page, "Say").click();
}

/** Waits until all that the page has sent so far is answered and drawn. */
export async function settle(page) {
  const words = randomUUID().slice(0, 8);
  await say(page, words);
  await see(page, words, "#log");
}

export function monster(creature, name, [x, y], max_hp = 500) {
  return {
    type: "AddCreature",
    creature,
    name,
    side: "monster",
    max_hp,
    armour: 0,
    cell: { x, y },
  };
}

export function killingBlow(by, target) {
  const damage = { count: 1, sides: 2, bonus: 99 };
  return { type: "Attack", by, target, bonus: 99, damage };
}
