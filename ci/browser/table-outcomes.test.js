// On the table, each action ends in words, and nothing is lost unasked.

import assert from "node:assert/strict";
import { test } from "node:test";
import { press, see } from "./harness.js";
import { PHONE, apartFromOutage, inspectBoth } from "./inspection.js";
import { control, demo, killingBlow, say, visit } from "./table-page.js";

test("another link in the same tab is another seat", async (t) => {
  const { seat, address } = await demo(t);
  const { page } = await seat("crypt, as gm");
  await see(page, "You are gm, the GM", "#you");
  await see(page, "Spider");
  await page.goto(address("crypt, as player-2"));
  await see(page, "You are player-2", "#you");
  assert.doesNotMatch(await page.content(), /spider/i);
});

test("what is done offline waits through a reload, and each ends in words", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults } = await seat("crypt, as player-1");
  let isOffline = false;
  let open;
  await page.routeWebSocket(/live/, (socket) => {
    if (isOffline) socket.close();
    else open = socket.connectToServer();
  });
  await page.reload();
  await see(page, "Live", "#status");
  isOffline = true;
  await open.close();
  await see(page, "Reconnecting", "#status");

  await say(page, "Is <b>anyone</b> there?");
  await press(page, "Attack Goblin now");
  await see(page, "Waiting: say “Is <b>anyone</b> there?”", "#notices");
  await see(page, "Waiting: Ranger attacks Goblin", "#notices");
  await page.reload();

  await gm.command(killingBlow("knight", "goblin"));
  isOffline = false;
  await see(page, "Done: say", "#notices");
  await see(
    page,
    "Not applied: Ranger attacks Goblin. Goblin is dead.",
    "#notices",
  );
  assert.equal(await page.locator("#log .said").count(), 1);
  await inspectBoth(page, "table-unapplied");
  assert.deepEqual(apartFromOutage(faults), []);
});

test("a refusal is seen on a scrolled page, and then goes", async (t) => {
  const { seat, gm } = await demo(t);
  const { page } = await seat("crypt, as player-1");
  await page.setViewportSize({ ...PHONE, height: 500 });
  await gm.command({ type: "StartFight", creatures: ["knight"] });
  await see(page, "Round 1: Knight");
  await press(page, "Attack Goblin now");

  const notice = page.locator("#notices .bad");
  assert.match(
    await notice.innerText(),
    /^Not applied: Ranger attacks Goblin\. .*turn/,
  );
  assert.ok((await page.evaluate(() => globalThis.scrollY)) > 0);
  const { y, height } = await notice.boundingBox();
  assert.ok(y >= 0 && y + height <= 500);
  await notice.waitFor({ state: "detached" });
});

test("a link that cannot work says why", async (t) => {
  const { address } = await demo(t);
  const [table, race] = ["crypt, as gm", "isles, as player-1"].map(address);
  const { page } = await visit(t, table);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  for (const [link, reason] of [
    [race.replace("route.html", "table.html"), "a room of another game"],
    [table.replace("table.html", "route.html"), "a room of another game"],
    [table.slice(0, -9), /token/],
    [race.slice(0, -9), /token/],
    [table.replace("token=", "token=%20“"), "Its token is damaged"],
    [table.replace("crypt", "nowhere"), /no room/],
  ]) {
    await page.goto("about:blank");
    await page.goto(link);
    await see(page, "This link does not work", "h1");
    await see(page, reason, "main");
  }
  await inspectBoth(page, "table-dead-end");
  assert.deepEqual(errors, []);
});

test("a rewind is put in the game's words, warns of later play, and can be taken back", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults } = await seat("crypt, as gm");
  const { page: player } = await seat("crypt, as player-1");
  await gm.command({ type: "Say", text: "Ready?" });
  await gm.command(killingBlow("ranger", "goblin"));
  await gm.command({ type: "SetNote", title: "Loot", text: "A key." });
  for (let line = 0; line < 50; line += 1) {
    await gm.command({ type: "Say", text: `Line ${line}` });
  }

  await press(page, "Timeline");
  await press(page, "Go here: gm says “Ready?”.");
  await see(page, "Goblin is alive again, with 7 hit points.", "#preview");
  await control(page, "Confirm").waitFor();
  await player.keyboard.press("ArrowRight");
  await see(page, "Someone acted after you began", "#preview");
  await see(page, "Ranger moves to 9,3.", "#preview");
  await inspectBoth(page, "table-rewind");
  await see(page, "Someone acted after you began", "#preview");

  const next = page.locator("#preview .row button").first();
  if ((await next.innerText()) !== "Confirm") await next.click();
  await press(page, "Confirm");
  await see(player, "taken play to another moment", "#notices");
  await see(player, "unhurt", 'li[aria-label="Goblin"]');
  await see(player, "Line 49", "#log");
  assert.equal((await gm.look()).view.notes.Loot, "A key.");

  await page.locator("select[name=branch]").selectOption({ index: 1 });
  await press(page, "Go here: Ranger moves to 10,3.");
  await see(page, "Goblin is dead.", "#preview");
  await press(page, "Confirm");
  await see(player, "dead", 'li[aria-label="Goblin"]');
  assert.deepEqual(faults, []);
});

test("no note is lost unasked", async (t) => {
  const { seat, gm } = await demo(t);
  const { page, faults } = await seat("crypt, as gm");
  const notes = async () => (await gm.look()).view.notes;
  const [draft, spider] = ["#note-1", "#note-2"].map((id) => page.locator(id));
  const russian = "Ж".repeat(40);

  await press(page, "Notes");
  await press(page, "Write a note");
  await draft.getByLabel("Title").fill("Spider");
  await draft.locator("textarea").fill("It is <i>tame</i>.");
  await press(page, "Save note");
  await see(page, "there is a note called", "#notices");

  await press(page, "Edit Spider");
  await spider.getByLabel("Title").fill("Web");
  await inspectBoth(page, "table-notes");
  const asking = page.waitForEvent("dialog");
  await page.evaluate(
    () => void setTimeout(() => globalThis.location.reload()),
  );
  await (await asking).dismiss();
  await control(spider, "Save note").click();
  await spider.waitFor({ state: "detached" });
  await draft.getByLabel("Title").fill(russian);
  await press(page, "Save note");
  await see(page, "It is <i>tame</i>.", "#notes ul");
  assert.deepEqual(Object.keys(await notes()), ["Web", russian]);

  await press(page, "Remove Web");
  await press(page, "Cancel");
  await press(page, `Remove ${russian}`);
  await press(page, "Remove");
  await see(page, "Done: remove the note", "#notices");
  assert.deepEqual(Object.keys(await notes()), ["Web"]);
  assert.deepEqual(faults, []);
});

test("a tab says when it is hidden, and catches up on its return", async (t) => {
  const { page, sent } = await (await demo(t)).seat("crypt, as player-1");
  // A headless tab is never hidden.
  const setHidden = (value) =>
    page.evaluate((value) => {
      const { document } = globalThis;
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(true);
  await press(page, "Roll d20");
  await setHidden(false);
  await see(page, "for a check", "#log");
  const told = sent.filter(({ type }) => type === "visibility");
  assert.deepEqual(
    told.map(({ visible }) => visible),
    [false, true],
  );
});
