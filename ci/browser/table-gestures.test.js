// On the table, one gesture is one action, and a redraw disturbs none.

import assert from "node:assert/strict";
import { test } from "node:test";
import { press, see, until } from "./harness.js";
import { PHONE, inspectBoth } from "./inspection.js";
import {
  control,
  demo,
  doubleClick,
  drag,
  hold,
  killingBlow,
  middleOf,
  monster,
  seeToken,
  settle,
  tap,
} from "./table-page.js";

test("a press and the focus outlast what others do", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults, received, commands } = await seat("crypt, as player-1");
  await hold(page, control(page, "Attack Goblin now"), async () => {
    // It is listed first, and would push the button down.
    await gm.command(monster("bat", "Bat", [10, 2]));
    await until(() => received.join().includes("Bat"));
  });
  await see(page, /Ranger (hits|misses) Goblin/, "#log");

  for (const number of [1, 2, 3]) {
    await gm.command(
      monster(`imp-${number}`, `Imp ${number}`, [10 + number, 1]),
    );
  }
  await page.getByLabel("Message").fill("Half a sent");
  await control(page, "Attack Imp 3 now").focus();
  for (const blows of [1, 2, 3]) {
    await page.keyboard.press("Enter");
    await page.locator("#log .deed").nth(blows).waitFor();
  }
  assert.deepEqual(
    commands("Attack").map(({ target }) => target),
    ["goblin", "imp-3", "imp-3", "imp-3"],
  );
  assert.equal(await page.getByLabel("Message").inputValue(), "Half a sent");
  assert.deepEqual(faults, []);
});

test("a double click is one action, and six arrows are six steps", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults, commands } = await seat("crypt, as gm");
  await tap(page, [9, 3]);
  for (let step = 0; step < 6; step += 1) {
    await page.keyboard.press("ArrowLeft");
  }
  await until(async () => (await gm.look()).view.creatures.ranger.cell.x === 3);

  await doubleClick(page, control(page, "Start fight"), () =>
    see(page, "Round 1"),
  );
  await settle(page);
  const { order, active } = await gm.turn();
  assert.equal(active, order[0]);
  await doubleClick(page, control(page, "End turn"));
  await settle(page);
  assert.equal((await gm.turn()).active, order[1]);
  assert.deepEqual(
    ["Move", "StartFight", "EndTurn", "EndFight"].map(
      (type) => commands(type).length,
    ),
    [6, 1, 1, 0],
  );
  assert.deepEqual(faults, []);
});

test("the GM acts as the one whose turn it is, and a click only selects", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults, commands } = await seat("crypt, as gm");
  await tap(page, [13, 2]);
  await see(page, "Goblin", "#acting");
  await gm.command({ type: "StartFight", creatures: ["goblin", "ogre"] });
  await gm.command(killingBlow("ranger", "goblin"));
  if ((await gm.turn()).active !== "ogre") {
    await gm.command({ type: "EndTurn" });
  }
  await see(page, "Ogre", "#acting");

  await tap(page, [6, 3]);
  await press(page, "Attack Knight");
  await see(page, /Ogre (hits|misses) Knight/, "#log");
  await see(page, /Ranger hits Goblin for \d+\. Goblin dies\./, "#log");
  assert.deepEqual(commands("Move"), []);
  await inspectBoth(page, "table-gm");
  assert.deepEqual(faults, []);
});

test("every other command has a control", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults } = await seat("crypt, as gm");
  const done = (words) => see(page, `Done: ${words}`, "#notices");
  const unfold = (summary) => page.getByText(summary, { exact: true }).click();
  await gm.command({ type: "StartFight", creatures: ["ogre"] });
  await page.locator('li[aria-label="Ranger"] .summary').click();

  await press(page, "Heal");
  await done("heal Ranger");
  await unfold("Add a condition");
  await press(page, "Add it");
  await press(page, "No longer blessed");
  await done("Ranger is no longer blessed");
  await unfold("A finishing blow");
  await press(page, "Finish");
  await done("Ogre tries to finish Ranger");

  await unfold("Player, senses and items");
  await page.getByLabel("Torch").fill("3");
  await press(page, "Set senses");
  await done("set the senses of Ranger");
  await page.getByLabel("Item", { exact: true }).fill("rope");
  await press(page, "Give");
  await see(page, "Carries 1 × rope", "#sheet");
  await page.getByLabel("Its player").selectOption("player-2");
  await press(page, "Hand over");
  await see(page, "Played by player-2", "#sheet");
  await inspectBoth(page, "table-sheet");

  await press(page, "Blast…");
  await tap(page, [6, 3]);
  await see(page, "Ogre blasts Knight", "#log");
  await press(page, "End fight");
  await page.locator('li[aria-label="Spider"] .summary').click();
  await press(page, "Reveal");
  await done("reveal Spider");
  await press(page, "Remove…");
  await press(page, "Remove");
  await done("remove Spider");

  await press(page, "Build");
  await press(page, "Wall");
  await tap(page, [2, 2]);
  await done("build a wall");
  await press(page, "Erase");
  await drag(page, [2, 2], [3, 2]);
  await done("clear 2 squares");

  await press(page, "People");
  await page.getByLabel("Your name").fill("Mira");
  await press(page, "Set name");
  await see(page, "You are Mira", "#you");
  await page.getByLabel("The campaign’s name").fill("The Dry Crypt");
  await press(page, "Rename");
  await see(page, "The Dry Crypt", "h1");
  await press(page, "Dismiss player-2");
  await page.getByRole("dialog").getByText("Dismiss", { exact: true }).click();
  await done("dismiss player-2");
  assert.deepEqual(faults, []);
});

test("a large map is played on a phone", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults } = await seat("crypt, as player-1");
  await page.setViewportSize(PHONE);
  const map = { width: 60, height: 60, daylight: true };
  await gm.command({ type: "DrawMap", map });
  await page.locator('#map path.wall[d=""]').waitFor({ state: "attached" });
  const side = async () =>
    (await middleOf(page, [1, 0]))[0] - (await middleOf(page, [0, 0]))[0];
  const first = await side();
  assert.ok(first >= 24, `${first} px`);

  await drag(page, [9, 3], [11, 5]);
  await seeToken(page, "Ranger at 11,5");
  const [before] = await middleOf(page, [0, 0]);
  await drag(page, [12, 7], [8, 7]);
  assert.ok((await middleOf(page, [0, 0]))[0] < before - 2 * first);
  await press(page, "Zoom in");
  assert.ok((await side()) > first);
  await press(page, "Fit the whole map");
  assert.ok((await side()) < PHONE.width / 60);
  await gm.command(killingBlow("ranger", "goblin"));
  await see(page, "Goblin dies.", "#notices");
  await gm.command({ type: "StartFight", creatures: ["ranger"] });
  await see(page, "Your turn, as Ranger.", "#notices");
  assert.deepEqual((await gm.look()).view.creatures.ranger.cell, {
    x: 11,
    y: 5,
  });
  assert.deepEqual(faults, []);
});

test("a turn is played by keyboard alone", async (t) => {
  const { seat, gm } = await demo(t);
  await gm.command({ type: "StartFight", creatures: ["ranger"] });
  const { page } = await seat("crypt, as player-1");
  async function tabTo(name) {
    const focused = control(page, name).and(page.locator(":focus"));
    for (let stops = 0; (await focused.count()) === 0; stops += 1) {
      assert.ok(stops < 60, `Tab never reaches ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }

  await page.keyboard.press("ArrowRight");
  await see(page, "Done: move Ranger to 10,3", "#notices");
  await tabTo("Attack Goblin now");
  await see(page, /Ranger (hits|misses) Goblin/, "#log");
  await tabTo("End turn");
  await see(page, "Round 2: Ranger");
});
