// A whole evening at the table, from its first page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { deployment, press, screenshot, see } from "./harness.js";
import { apartFromOutage, inspectBoth } from "./inspection.js";
import {
  control,
  demo,
  drag,
  killingBlow,
  say,
  seeToken,
  tap,
  visit,
} from "./table-page.js";

async function buildDungeon(gm) {
  const done = (words) => see(gm, `Done: ${words}`, "#notices");
  await gm.getByLabel("Squares across").fill("16");
  await gm.getByLabel("Squares down").fill("10");
  await press(gm, "Start a new map");
  await see(gm, "Drag from corner to corner", "#help");
  await drag(gm, [1, 1], [7, 8]);
  await done("build 26 squares");
  await drag(gm, [7, 1], [14, 8]);
  await done("build 28 squares");

  await press(gm, "Door");
  await tap(gm, [7, 4]);
  await done("put a door at 7,4");
  await press(gm, "Light");
  await tap(gm, [4, 3]);
  await tap(gm, [11, 3]);
  await gm.locator("#map .flame").nth(1).waitFor();
  await press(gm, "Daylight");
  await done("let night fall");
  await inspectBoth(gm, "table-build");
}

async function addCreature(gm, name, square, player) {
  await gm.getByLabel("Name", { exact: true }).fill(name);
  await gm
    .locator("select[name=side]")
    .selectOption(player ? "Character" : "Monster");
  await gm
    .locator("details select[name=player]")
    .last()
    .selectOption(player ?? "The GM");
  await press(gm, "Place on the map");
  await see(gm, `Place ${name}`, "#actions");
  await tap(gm, square);
  await seeToken(gm, `${name} at ${square}`);
}

test("create, invite, explore, fight, rewind and restart", async (t) => {
  const roomlog = deployment(t);
  const flags = ["--guests"];
  const origin = await roomlog.serve({ flags });
  const { page: gm, faults } = await visit(t, `${origin}/assets/table.html`);
  await see(gm, "A table for your evening");
  await inspectBoth(gm, "table-first");
  await gm.getByLabel("Your token").fill(roomlog.token("gm", "gm"));
  await press(gm, "Sign in");
  await gm.getByLabel("Its name").fill("The <b>Mill</b>");
  await inspectBoth(gm, "table-campaigns");
  await press(gm, "Start");
  await see(gm, "The <b>Mill</b>", "#title");
  await buildDungeon(gm);

  await press(gm, "People");
  await press(gm, "Copy a link for friends");
  const invitation = await gm
    .getByLabel("The link for your friends")
    .inputValue();
  const friend = await visit(t, invitation);
  const { page: player } = friend;
  await player.getByLabel("What should the others call you?").fill("Wren");
  await inspectBoth(player, "table-invited");
  await press(player, "Join");
  await see(player, "You are Wren", "#you");
  await see(gm, "Wren", "#people");
  await inspectBoth(gm, "table-people");

  await press(gm, "Creatures");
  await gm.getByText("Add a creature").click();
  await addCreature(gm, "Scout", [3, 5], "Wren");
  await addCreature(gm, "Rat", [10, 4]);
  await seeToken(player, "Scout at 3,5");
  await drag(player, [3, 5], [6, 4]);
  await control(player, "Open the door").waitFor();
  assert.doesNotMatch(friend.received.join(), /Rat/);
  await press(player, "Open the door");
  await seeToken(player, "Rat at 10,4");
  await say(player, "A rat!");
  await see(gm, "Wren A rat!", "#log");

  await press(gm, "Start fight");
  await see(gm, "Round 1", "#turn");
  if ((await gm.innerText("#turn")).includes("Rat")) {
    await press(gm, "End turn");
  }
  await see(player, "Round 1: Scout", "#turn");
  await see(player, /Scout rolls \d+ for initiative/, "#log");
  const rat = 'li[aria-label="Rat"]';
  for (
    let blows = 0;
    !(await player.innerText(rat)).includes("dead");
    blows += 1
  ) {
    await press(player, "Attack Rat now");
    await player.locator("#log .deed").nth(blows).waitFor();
  }
  await see(gm, /Scout hits Rat for \d+\. Rat dies\./, "#log");
  await inspectBoth(player, "table-player");

  await press(gm, "Timeline");
  await press(gm, "Go here: The door at 7,4 opens.");
  await see(gm, "Rat is alive again", "#preview");
  await press(gm, "Confirm");
  await see(player, "unhurt", rat);
  await see(player, "A rat!", "#log");
  assert.deepEqual([...faults, ...friend.faults], []);

  await roomlog.crash();
  await see(player, "Reconnecting", "#status");
  await say(player, "Anyone there?");
  await roomlog.serve({ port: new URL(origin).port, flags });
  await see(gm, "Anyone there?", "#log");
  await gm.getByRole("link", { name: "Campaigns" }).click();
  await gm.getByRole("link", { name: "The <b>Mill</b>" }).click();
  await seeToken(gm, "Scout at 6,4");
  assert.equal(
    await gm.getByText("Anyone there?").and(gm.locator("#log *")).count(),
    1,
  );
  assert.deepEqual(apartFromOutage([...faults, ...friend.faults]), []);
});

test("the demo's table shows a player a fight, and no secret", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, received } = await seat("crypt, as player-1");
  await page.emulateMedia({ colorScheme: "dark" });
  await say(page, "Something moves by the brazier.");
  await see(page, "Something moves", "#log");
  await gm.command({ type: "Move", creature: "knight", to: { x: 14, y: 3 } });
  await gm.command({ type: "Move", creature: "ogre", to: { x: 14, y: 4 } });
  await gm.command({
    type: "StartFight",
    creatures: ["ranger", "knight", "ogre"],
  });
  for (const [by, target] of [
    ["ogre", "knight"],
    ["knight", "ogre"],
    ["ranger", "goblin"],
  ]) {
    await gm.command({
      ...killingBlow(by, target),
      bonus: 18,
      damage: { count: 2, sides: 8, bonus: 5 },
    });
  }
  while ((await gm.turn()).active !== "ranger") {
    await gm.command({ type: "EndTurn" });
  }

  await see(page, "Ranger", "#turn");
  await see(page, "Goblin dies.", "#log");
  await tap(page, [14, 4]);
  await control(page, "Attack Ogre").waitFor();
  await page.locator("#notices:empty").waitFor({ state: "attached" });
  await screenshot(page, "table");
  assert.doesNotMatch(received.join(), /spider|once the goblin falls/i);
});
