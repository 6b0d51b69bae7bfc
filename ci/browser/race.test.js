// The race, from its first page to its leaderboard.

import assert from "node:assert/strict";
import { test } from "node:test";
import { press, screenshot, see } from "./harness.js";
import { apartFromOutage, inspectBoth } from "./inspection.js";
import { control, demo, doubleClick, visit } from "./table-page.js";

function racing(page) {
  return page.locator("#play:not([inert]) .choices .sail").first().waitFor();
}

/** Sails to the goal, by the crossing that has been taken least. */
async function finish(page) {
  const taken = {};
  const ways = page.locator(".choices .sail");
  await racing(page);
  while ((await ways.count()) > 0) {
    const trail = await page.locator(".chart svg").getAttribute("aria-label");
    const here = trail.split(" ").at(-1);
    const timesTaken = (way) => taken[here + way] ?? 0;

    const labels = await ways.allTextContents();
    const [way] = labels.sort(
      (one, other) => timesTaken(one) - timesTaken(other),
    );
    taken[here + way] = timesTaken(way) + 1;
    await press(page, way);
    await page
      .getByRole("img", { name: trail, exact: true })
      .waitFor({ state: "detached" });
  }
}

test("each player races alone, with a countdown, a clock and a result", async (t) => {
  const { seat } = await demo(t);
  const first = await seat("isles, as player-1");
  await press(first.page, "Race the daily");
  await see(first.page, /the daily of \d+ \w+ 20\d\d/, ".banner");

  const { page, faults, commands } = await seat("isles, as player-2");
  await page.getByLabel("Category").last().selectOption("Peaks");
  await page.getByLabel("Hard").last().check();
  await press(page, "Race solo");
  await see(page, /^[1-5]$/, "#countdown");
  await see(page, /Peaks, hard\. From \w+ to \w+, in \d seconds/, "#spoken");
  await racing(page);
  await see(page, "Go! You are at", "#spoken");
  await page.locator(".choices .sail:focus").waitFor();
  await see(page, /^[1-9]\.\d s/, "#clock");

  const crossed = () =>
    page.locator(".crossing.sailed").waitFor({ state: "attached" });
  await doubleClick(page, page.locator(".choices .sail").first(), crossed);
  await page.reload();
  await crossed();
  assert.equal(commands("Go").length, 1);
  assert.ok(await page.locator("#introduction").isHidden());
  await inspectBoth(page, "route-race");

  await finish(page);
  await see(page, /You reached \w+ in [\d.]+ s and \d+ crossings/, "#spoken");
  const title = await page.innerText("h1");
  await press(page, "Race solo");
  await page.locator("h1").filter({ hasNotText: title }).waitFor();
  await see(page, "Peaks · hard · solo", ".banner");

  await finish(first.page);
  await see(first.page, "Your rank: 1", "#leaders");
  assert.deepEqual([...first.faults, ...faults], []);
});

test("a lobby gathers, races, asks before it cuts anyone off, and passes its lead on", async (t) => {
  const { url, roomlog } = await demo(t);
  const home = `${url}/assets/route.html`;
  const visitors = [
    await visit(t, home),
    await visit(t, home),
    await visit(t, home),
  ];
  const [lead, rival, late] = visitors.map(({ page }) => page);
  await press(lead, "Open a lobby");
  await press(lead, "Copy a link for friends");
  const invitation = await lead
    .getByLabel("The link for your friends")
    .inputValue();
  const [leadName, rivalName] = await Promise.all(
    [lead, rival].map((page) => page.innerText("#you strong")),
  );

  await control(rival, `Join ${leadName}`).waitFor();
  await inspectBoth(rival, "route-first");
  await press(rival, `Join ${leadName}`);
  await see(rival, `${leadName} starts the next round.`);
  await see(lead, rivalName, "#standings");
  await inspectBoth(lead, "route-lobby");

  await lead.getByLabel("Easy").first().check();
  await press(lead, "Start the round");
  await lead.locator("#countdown").waitFor();
  await late.goto(invitation);
  await racing(late);
  await finish(lead);
  await see(rival, `${leadName} wins`, "#standings");
  await see(rival, `${leadName} wins`, "#spoken");
  await see(lead, `${leadName}1`, "#leaders");
  await inspectBoth(lead, "route-finished");

  await press(lead, "Start the round");
  await see(lead, rivalName, "dialog");
  await press(lead, "Cancel");
  assert.deepEqual(
    visitors.flatMap(({ faults }) => faults),
    [],
  );

  await roomlog.crash();
  await see(rival, "Reconnecting", "#status");
  await roomlog.serve({ port: new URL(url).port, demo: true });
  await see(rival, "Live", "#status");
  await finish(rival);
  await press(late, "Give up");
  await control(late.getByRole("dialog"), "Give up").click();
  await see(rival, "Gave up", "#standings");
  await press(late, "Leave the lobby");
  await control(late, "Open a lobby").waitFor();

  await press(lead, "Leave the lobby");
  await control(rival, "Start the round").waitFor();
  await see(rival, `${leadName} wins`, "#standings");
  await press(rival, "Start the round");
  await rival.locator("#countdown").waitFor();
  assert.deepEqual(
    apartFromOutage(visitors.flatMap(({ faults }) => faults)),
    [],
  );
});

/** A racer's own room, on a page that has asked for `scenes` so far. */
async function beforeRace(t) {
  const { page, faults } = await (await demo(t)).seat("isles, as player-1");
  const scenes = [];
  page.on("request", (request) => {
    if (request.url().endsWith("route-scene.js")) scenes.push(request);
  });
  async function start() {
    await press(page, "Race solo");
    await page.locator("#countdown").waitFor();
  }
  async function giveUp() {
    await racing(page);
    await press(page, "Give up");
    await control(page.getByRole("dialog"), "Give up").click();
  }
  await start();
  await giveUp();
  scenes.length = 0;
  return { page, faults, scenes, start, giveUp };
}

test("the scene plays behind the introduction, which goes on if its context is lost", async (t) => {
  const { page, faults, start, giveUp } = await beforeRace(t);
  const canvas = page.locator("#introduction canvas");
  await start();
  await canvas.waitFor();
  await page
    .locator("#countdown", { hasText: /[1-3]/ })
    .waitFor({ state: "attached" });
  await screenshot(page, "route-introduction");
  await giveUp();

  await start();
  const takesInput = await canvas.evaluate((canvas) => {
    const { pointerEvents } = globalThis.getComputedStyle(canvas);
    canvas.getContext("webgl").getExtension("WEBGL_lose_context").loseContext();
    return pointerEvents !== "none";
  });
  assert.equal(takesInput, false);
  await canvas.waitFor({ state: "detached" });
  await racing(page);
  assert.deepEqual(faults, []);
});

test("reduced motion, a slow download and no WebGL each leave the plain introduction", async (t) => {
  const { page, faults, scenes, start, giveUp } = await beforeRace(t);
  async function assertStartsPlain() {
    await start();
    await page
      .locator("#countdown", { hasText: /[1-3]/ })
      .waitFor({ state: "attached" });
    assert.equal(await page.locator("canvas").count(), 0);
  }

  await page.emulateMedia({ reducedMotion: "reduce" });
  await page.setViewportSize({ width: 320, height: 640 });
  await page.reload();
  await assertStartsPlain();
  const spills = await page
    .locator("#introduction .card")
    .evaluateAll((cards) =>
      cards.map((card) => {
        const { left, right } = card.getBoundingClientRect();
        return left < 0 || right > 320 || card.scrollWidth > card.clientWidth;
      }),
    );
  assert.deepEqual(spills, [false, false]);
  await screenshot(page, "route-introduction-320");
  await giveUp();
  assert.equal(scenes.length, 0);

  await page.emulateMedia({
    reducedMotion: "no-preference",
    colorScheme: "dark",
  });
  await page.setViewportSize({ width: 390, height: 780 });
  const download = new Promise((arrive) =>
    page.route("**/route-scene.js", arrive),
  );
  await assertStartsPlain();
  await screenshot(page, "route-introduction-phone-dark");
  await giveUp();
  await (await download).continue();

  await page.evaluate(() => {
    globalThis.HTMLCanvasElement.prototype.getContext = () => null;
  });
  await assertStartsPlain();
  await racing(page);
  assert.deepEqual(faults, []);
});
