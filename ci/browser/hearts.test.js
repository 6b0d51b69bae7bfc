// The example game, as four people play it: each in a browser of their own, on a
// site that has the packed client and is not the host's.

import assert from "node:assert/strict";
import { cpSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import {
  browse,
  deployment,
  inRepository,
  press,
  screenshot,
  see,
  until,
} from "./harness.js";
import { apartFromOutage } from "./inspection.js";
import { project, serveFiles, useHost } from "./site.js";

const NAMES = ["North", "East", "South", "<i>West</i>"];
const PHONE = { width: 390, height: 844 };

/** The page with its generated types, which must check. */
function buildSite(t, hearts) {
  const { folder, run } = project(t);
  const isOwn = (path) =>
    !["node_modules", "package.json"].includes(basename(path));
  cpSync(inRepository("examples/hearts/web"), folder, {
    recursive: true,
    filter: isOwn,
  });

  const input = hearts.run("schema", "export");
  writeFileSync(
    join(folder, "hearts.d.ts"),
    run(["roomlog-types", "hearts"], { input }),
  );
  run(["tsc"]);
  return folder;
}

const hand = (page) => page.locator("#hand button");
const playable = (page) => page.locator("#hand button:enabled");
const cardsOf = (page) =>
  hand(page).evaluateAll((cards) => cards.map((card) => card.ariaLabel));

/** Whoever's turn it is plays their first card. Gives their page. */
async function playCard(pages) {
  const player = await until(async () => {
    for (const page of pages) {
      if (await playable(page).count()) return page;
    }
  });
  const name = await playable(player).first().getAttribute("aria-label");
  await press(player, name);
  await until(async () => {
    assert.equal(await player.textContent("#problem"), "");
    return !(await cardsOf(player)).includes(name);
  });
  return player;
}

async function say(page, text) {
  await page.fill("#words", text);
  await press(page, "Say");
}

const allSee = (pages, text, within) =>
  Promise.all(pages.map((page) => see(page, text, within)));

test("four browsers play Hearts to the end, through a restart of the host", async (t) => {
  const hearts = deployment(t, { program: "hearts" });
  const folder = buildSite(t, hearts);
  const site = await serveFiles(t, folder);
  const flags = ["--guests", "--allow-origin", site];
  const host = await hearts.serve({ flags });
  useHost(folder, host);

  const browsers = [];
  for (const name of NAMES) {
    const browser = await browse(t, site, host);
    await browser.page.goto(site);
    await browser.page.fill("#name", name);
    browsers.push(browser);
  }
  const pages = browsers.map(({ page }) => page);
  const [north, east, south, west] = pages;
  await west.setViewportSize(PHONE);

  await t.test(
    "they come by opening, the list, a match and an invitation",
    async () => {
      // One deal always brings someone to a point.
      await north.fill("#target", "1");
      await north.fill("#seconds", "600");
      await press(north, "Open a table");
      await see(north, "Waiting for 3 more");

      await see(west, "Join North");
      await screenshot(west, "hearts-lobby-phone");
      await see(east, "Join North");
      await screenshot(east, "hearts-lobby");
      await press(east, "Join North: 1 of 4 seated, to 1");
      await see(north, "Waiting for 2 more");
      await press(south, "Take a seat");
      await see(north, "Waiting for 1 more");

      await press(north, "Invite a friend");
      await north.locator("#link").waitFor();
      await screenshot(north, "hearts-waiting");
      await west.goto(await north.inputValue("#link"));
      await see(west, "You are invited");
      await press(west, "Take a seat");
      await allSee(pages, "Pick three cards to pass to the left");
      await see(north, NAMES[3], "#seats");
    },
  );

  await t.test("each has thirteen cards, and passes three", async () => {
    const hands = await Promise.all(pages.map(cardsOf));
    assert.equal(new Set(hands.flat()).size, 52);

    for (const [seat, page] of pages.entries()) {
      for (const card of hands[seat].slice(-3)) await press(page, card);
      if (page === west) await screenshot(west, "hearts-passing-phone");
      await press(page, "Pass these cards");
    }
    await until(async () => (await cardsOf(east)).includes(hands[0].at(-1)));
  });

  await t.test(
    "a card is taken back when all agree, and the chat stays",
    async () => {
      await playCard(pages);
      const player = await playCard(pages);
      await say(player, "Oops, <b>not</b> that one");
      await allSee(pages, "Oops, <b>not</b> that one", "#chat");

      await press(player, "Ask for my card back");
      const others = pages.filter((page) => page !== player);
      await allSee(others, "asks for their last card back");
      await screenshot(others[0], "hearts-vote");
      for (const other of others) await press(other, "Agree");

      await allSee(pages, "has their card back");
      assert.equal(await hand(player).count(), 13);
      await allSee(pages, "Oops", "#chat");
    },
  );

  for (const { faults } of browsers) assert.deepEqual(faults.splice(0), []);

  await t.test("play goes on after the host is killed", async () => {
    for (let card = 0; card < 9; card += 1) await playCard(pages);
    await screenshot(north, "hearts-playing");
    await screenshot(west, "hearts-playing-phone");

    await hearts.crash();
    await allSee(pages, "Reconnecting", "#status");
    await say(south, "Is anyone there?");
    await hearts.serve({ port: new URL(host).port, flags });
    await allSee(pages, "Is anyone there?", "#chat");
    for (let card = 0; card < 6; card += 1) await playCard(pages);
  });

  await t.test(
    "a stand-in plays for someone who has left, until they return",
    async () => {
      const table = east.url();
      await east.goto("about:blank");
      await see(north, "Away", "#seats");
      await see(north, "Stand-in", "#seats");
      for (let card = 0; card < 6; card += 1) {
        await playCard([north, south, west]);
      }

      await east.goto(table);
      await until(
        async () => !(await north.textContent("#seats")).includes("Stand-in"),
      );
      await see(east, "Is anyone there?", "#chat");
      assert.ok((await hand(east).count()) < 9);
    },
  );

  await t.test(
    "the game ends, and can be stepped through with every hand open",
    async () => {
      const hasCards = async (page) => (await hand(page).count()) > 0;
      while ((await Promise.all(pages.map(hasCards))).includes(true)) {
        await playCard(pages);
      }
      await allSee(pages, "Won by");

      await press(south, "Review the game");
      await south.locator("#step").waitFor();
      const shown = async () =>
        (await south.textContent("#hands")).match(/[♣♦♠♥]/g)?.length ?? 0;
      assert.equal(await shown(), 52);
      await south.locator("#step").fill("11");
      assert.equal(await shown(), 42);
      await screenshot(south, "hearts-review");
      await south.keyboard.press("End");
      assert.equal(await shown(), 0);
    },
  );

  await t.test("the leaderboard has all four", async () => {
    await north.getByRole("link", { name: "Hearts" }).click();
    await see(north, "Your rank is", "#rank");
    const leaders = await north.locator("#leaders li").allTextContents();
    assert.deepEqual(
      leaders.map((line) => line.split(":")[0]).sort(),
      NAMES.toSorted(),
    );
    assert.ok(Number(leaders[0].split(":")[1]) > 1500);
    await screenshot(north, "hearts-leaderboard");
  });

  const faults = browsers.flatMap((browser) => browser.faults);
  assert.deepEqual(apartFromOutage(faults), []);
});
