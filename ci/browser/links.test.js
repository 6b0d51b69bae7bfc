// The table in a real browser, over links that fail. The page's clock is the
// test's.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { browse, deployment, press, screenshot, see } from "./harness.js";
import { relay } from "./relay.js";
import { gmAt } from "./table-page.js";

async function openTable(t, origin, token) {
  const { page } = await browse(t, origin);
  await page.clock.install();
  await page.goto(`${origin}/assets/table.html#room=crypt&token=${token}`);
  await see(page, "Live", "#status");
  return page;
}

/**
 * The ranger's player, behind a relay, on the ranger's turn of a fight with the
 * knight.
 */
async function fight(t) {
  const roomlog = deployment(t, { ownClock: true });
  const url = await roomlog.serve({ demo: true });
  const gm = gmAt(url, roomlog.token("gm", "gm"));
  await gm.command({ type: "StartFight", creatures: ["ranger", "knight"] });
  if ((await gm.turn()).active !== "ranger") {
    await gm.command({ type: "EndTurn" });
  }
  const link = await relay(t, url);
  const page = await openTable(
    t,
    link.url,
    roomlog.token("player-1", "player"),
  );
  await see(page, "Round 1: Ranger");
  return { roomlog, gm, link, page };
}

async function playRound(gm) {
  await gm.command({ type: "EndTurn" });
  await gm.command({ type: "EndTurn" });
  return gm.look();
}

/**
 * Moves the page's clock on by the 15 s within which a silent link must be
 * noticed.
 */
async function outwait(page, link) {
  link.holdNew(true);
  await page.clock.runFor(15_000);
  assert.match(await page.locator("#status").innerText(), /Reconnecting/);
  link.holdNew(false);
  // A connect that hangs is given up too.
  await page.clock.runFor(10_000);
  await see(page, "Live", "#status");
}

test("a page that was sent to a host that retires goes back to where it began", async (t) => {
  const roomlog = deployment(t);
  const owner = await roomlog.serve({ demo: true });
  const home = await roomlog.serve();
  const page = await openTable(t, home, roomlog.token("player-1", "player"));
  await roomlog.retire(owner);
  await gmAt(home, roomlog.token("gm", "gm")).command({
    type: "Say",
    text: "We have moved.",
  });
  await see(page, "We have moved.", "#log");
  await see(page, "Live", "#status");
});

test("a silent link is noticed within 15 s, though the wall clock is set back", async (t) => {
  const { gm, link, page } = await fight(t);
  link.hold("up", "down");
  await page.clock.setSystemTime(0);
  await gm.command({ type: "Say", text: "Still there?" });
  await outwait(page, link);
  await see(page, "Still there?", "#log");
});

test("a page that slept finds that its link has died", async (t) => {
  const { gm, link, page } = await fight(t);
  link.hold("up", "down");
  await gm.command({ type: "Say", text: "Good morning." });
  await page.clock.fastForward("08:00:00");
  await page.clock.runFor(7000);
  await see(page, "Good morning.", "#log");
});

test("a turn that was ended as the link went silent does not end the next round's", async (t) => {
  const { gm, link, page } = await fight(t);
  link.hold("up", "down");
  await press(page, "End turn");
  const { at } = await playRound(gm);
  await outwait(page, link);
  await see(page, "Not applied: end the turn", "#notices");
  await screenshot(page, "table-unapplied");
  assert.equal((await gm.look()).at, at);
});

test("nor does it end a turn after a rewind", async (t) => {
  const { gm, link, page } = await fight(t);
  const before = await gm.look();
  link.hold("up", "down");
  await press(page, "End turn");
  await gm.command({ type: "EndTurn" });
  const { at } = await gm.rewind(before.at);
  await outwait(page, link);
  await see(page, "Not applied", "#notices");
  assert.equal((await gm.look()).at, at);
});

test("nor does it if the same link comes back to life and delivers it", async (t) => {
  const { roomlog, gm, link, page } = await fight(t);
  link.hold("up", "down");
  await press(page, "Roll d20");
  await press(page, "End turn");
  // By the host's clock, a command is late after a second.
  await Promise.all([roomlog.skip(2), page.clock.runFor(2000)]);
  await playRound(gm);
  link.release("up", "down");
  await see(page, "Not applied: end the turn", "#notices");
  await see(page, "for a check", "#log");
  assert.equal((await gm.turn()).active, "ranger");
});

test("a command whose answer was lost is applied once, and not called unapplied", async (t) => {
  const { gm, link, page } = await fight(t);
  link.hold("down");
  await press(page, "End turn");
  while ((await gm.turn()).active === "ranger") await sleep(20);
  await gm.command({ type: "EndTurn" });
  await outwait(page, link);
  await press(page, "Roll d20");
  await see(page, "for a check", "#log");
  assert.equal((await gm.turn()).active, "ranger");
  assert.doesNotMatch(
    await page.locator("#notices").innerText(),
    /Not applied/,
  );
});

test("commands that wait for each other over a slow link do not make each other stale", async (t) => {
  const roomlog = deployment(t, { ownClock: true });
  const link = await relay(t, await roomlog.serve({ demo: true }));
  const token = roomlog.token("gm", "gm");
  const page = await openTable(t, link.url, token);
  const room = await page.evaluateHandle(async (token) => {
    const { Room } = await import("./client.js");
    return new Promise((live) => {
      const room = new Room(globalThis.location.origin, "crypt", token, {
        view: () => live(room),
      });
    });
  }, token);
  link.hold("up");
  const outcomes = await room.evaluateHandle((room) => ({
    all: Promise.all(
      [10, 11, 12].map((x) =>
        room.send({ type: "Move", creature: "ranger", to: { x, y: 3 } }),
      ),
    ),
  }));
  await Promise.all([roomlog.skip(2), page.clock.runFor(2000)]);
  link.release("up");
  const refusals = await outcomes.evaluate(async ({ all }) =>
    (await all).map(({ refused }) => refused?.code ?? "none"),
  );
  assert.deepEqual(refusals, ["none", "none", "none"]);
});
