import assert from "node:assert/strict";
import { test } from "node:test";
import { browse, deployment, press, screenshot, see } from "./harness.js";

/**
 * Opens a link that `serve --demo` printed, and keeps all that passes over its
 * socket.
 */
async function seat(t, roomlog, origin, label) {
  const { page, faults } = await browse(t, origin);
  const received = [];
  const sent = [];
  page.on("websocket", (socket) => {
    socket.on("framereceived", ({ payload }) => received.push(payload));
    socket.on("framesent", ({ payload }) => sent.push(JSON.parse(payload)));
  });
  await page.goto(await roomlog.link(label));
  await see(page, "Live", "#status");
  return { page, faults, received, sent };
}

test("a fight, a rewound death and a restart", async (t) => {
  const roomlog = deployment(t);
  const origin = await roomlog.serve({ demo: true });
  const {
    page: gm,
    faults: gmFaults,
    sent,
  } = await seat(t, roomlog, origin, "crypt, as gm");
  const {
    page: player,
    faults,
    received,
  } = await seat(t, roomlog, origin, "crypt, as player-1");
  const goblin = 'li[aria-label="Goblin"]';
  async function say(text) {
    await player.getByLabel("Message").fill(text);
    await press(player, "Say");
  }

  await say("Something moves by the brazier.");
  await see(gm, "Something moves", "#log");
  await player.locator("#actions h2").click();
  await player.keyboard.press("ArrowRight");
  await gm
    .locator("title", { hasText: "Ranger at 10,3" })
    .waitFor({ state: "attached" });
  await gm.getByLabel("Ogre fights").uncheck();
  await press(gm, "Start fight");
  await Promise.all([gm, player].map((page) => see(page, "Round 1")));
  assert.deepEqual(sent.findLast(({ type }) => type === "command").command, {
    type: "StartFight",
    creatures: ["goblin", "knight", "ranger"],
  });
  const before = await gm.getByLabel("Timeline").inputValue();
  const turn = gm.locator("#actions h2");
  let whose = await turn.innerText();
  while (!whose.includes("Ranger")) {
    await press(gm, "End turn");
    await turn.filter({ hasNotText: whose }).waitFor();
    whose = await turn.innerText();
  }
  // An attack from a page that is behind would be refused as stale.
  await see(player, "Round 1: Ranger");
  await screenshot(player, "table-player");
  while (!(await player.locator(goblin).innerText()).includes("dead")) {
    const lines = await player.locator("#log li").count();
    await press(player, "Attack Goblin");
    await player.locator("#log li").nth(lines).waitFor();
  }

  await see(gm, "dead", goblin);
  // The start of the fight is one commit of several events.
  await gm.getByLabel("Timeline").fill(String(before - 1));
  await see(gm, '/creatures/goblin/health: "dead" → ', "#timeline");
  assert.equal(await gm.getByLabel("Timeline").inputValue(), before);
  await screenshot(gm, "table-gm");
  await press(gm, "Confirm");
  await see(player, "unhurt", goblin);
  assert.deepEqual([...faults, ...gmFaults], []);

  await roomlog.crash();
  await see(player, "Reconnecting", "#status");
  await say("Is <b>anyone</b> there?");
  await press(player, "Attack Goblin");
  await roomlog.serve({ port: new URL(origin).port });
  await see(gm, "Is <b>anyone</b> there?", "#log");
  assert.equal(await gm.getByText("Is <b>anyone</b> there?").count(), 1);
  assert.match(await gm.locator("#creatures").innerText(), /Spider/);
  assert.doesNotMatch(received.join(), /spider|once the goblin falls/i);
});

test("a GM builds a wall and keeps notes", async (t) => {
  const roomlog = deployment(t);
  const { page, faults } = await seat(
    t,
    roomlog,
    await roomlog.serve({ demo: true }),
    "crypt, as gm",
  );
  const { width } = await page.locator("#map svg").boundingBox();
  const doorway = {
    position: { x: (width / 24) * 8.5, y: (width / 24) * 3.5 },
  };
  await press(page, "Walls");
  for (const becomes of ["wall", "floor"]) {
    await page.locator("#map svg").click(doorway);
    await page.locator(`path.${becomes}[d*="M8 3h"]`).waitFor();
  }

  await page.getByText("Write a note").click();
  await page.getByLabel("Title").fill("Door");
  await page.getByLabel("Note", { exact: true }).fill("It is <i>trapped</i>.");
  await press(page, "Save note");
  await see(page, "Door It is <i>trapped</i>.", "#notes ul");
  await press(page, "Edit Door");
  await page.getByLabel("Note", { exact: true }).fill("It is safe.");
  await screenshot(page, "table-tools");
  await press(page, "Save note");
  await see(page, "Door It is safe.", "#notes ul");
  await press(page, "Remove Door");
  await page.getByText("It is safe.").waitFor({ state: "detached" });
  assert.deepEqual(faults, []);
});

test("the arrow keys rewind past a commit of several events", async (t) => {
  const roomlog = deployment(t);
  const { page } = await seat(
    t,
    roomlog,
    await roomlog.serve({ demo: true }),
    "crypt, as gm",
  );
  await page.getByLabel("Ogre fights").uncheck();
  const slider = page.getByLabel("Timeline");
  const before = Number(await slider.inputValue());
  await press(page, "Start fight");
  await see(page, "Round 1");
  const head = await slider.inputValue();
  for (let position = head - 1; position >= before; position--) {
    const stale = await page.evaluateHandle(() =>
      globalThis.document.querySelector("#timeline p"),
    );
    await slider.press("ArrowLeft");
    await page.waitForFunction((stale) => {
      const preview = globalThis.document.querySelector(
        "#timeline p:not(.muted)",
      );
      return preview !== null && preview !== stale;
    }, stale);
  }
  await see(page, `Going back to 1@${before} `, "#timeline");
  await press(page, "Cancel");
  await page
    .getByRole("button", { name: "Confirm" })
    .waitFor({ state: "detached" });
  assert.equal(await slider.inputValue(), head);
});

test("a tab says when it is hidden, and catches up on its return", async (t) => {
  const roomlog = deployment(t);
  const { page, sent } = await seat(
    t,
    roomlog,
    await roomlog.serve({ demo: true }),
    "crypt, as player-1",
  );
  // A headless tab is never hidden.
  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(globalThis.document, "hidden", {
        value,
        configurable: true,
      });
      globalThis.document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(true);
  await press(page, "Roll d20");
  await setHidden(false);
  await see(page, "for a check", "#log");
  assert.deepEqual(
    sent
      .filter(({ type }) => type === "visibility")
      .map(({ visible }) => visible),
    [false, true],
  );
});

test("a refused token closes the page with the reason", async (t) => {
  const origin = await deployment(t).serve({ demo: true });
  const { page } = await browse(t, origin);
  await page.goto(`${origin}/assets/table.html#room=crypt&token=wrong`);
  await see(page, /Closed: .*token/, "#status");
  await screenshot(page, "table-refused");
});

/**
 * The looks that the introduction takes, frame by frame, from before `start`
 * until it is over.
 */
async function looksOfIntroduction(page, start) {
  const watch = await page.evaluateHandle(() => {
    const { document, getComputedStyle, requestAnimationFrame } = globalThis;
    const introduction = document.querySelector("#introduction");
    const looks = new Set();

    function lookOf(element) {
      const { opacity, scale, translate } = getComputedStyle(element);
      return [opacity, scale, translate];
    }

    function sample(resolve) {
      const card = introduction.querySelector(".card");
      if (card) looks.add(String([lookOf(introduction), lookOf(card)]));
      if (card && introduction.hidden) resolve([...looks]);
      else requestAnimationFrame(() => sample(resolve));
    }

    return { over: new Promise(sample) };
  });
  await start();
  return watch.evaluate(({ over }) => over);
}

/** Sails to the goal, by the crossing that has been taken least. */
async function finish(page) {
  const taken = {};
  const ways = page.getByRole("button", { name: "Sail to" });
  await page.locator("#play:not([inert]) .choices button").first().waitFor();
  while ((await ways.count()) > 0) {
    const trail = await page.locator(".chart svg").getAttribute("aria-label");
    const here = trail.split(" ").at(-1);
    const crossing = (way) => `${here} ${way}`;
    const timesTaken = (way) => taken[crossing(way)] ?? 0;

    const labels = await ways.allTextContents();
    const [way] = labels.sort(
      (one, other) => timesTaken(one) - timesTaken(other),
    );
    taken[crossing(way)] = timesTaken(way) + 1;
    await press(page, way);

    const oldChart = page.getByRole("img", { name: trail, exact: true });
    await oldChart.waitFor({ state: "detached" });
  }
}

test("a race from the form, a reload, and a second race", async (t) => {
  const roomlog = deployment(t);
  const origin = await roomlog.serve({ demo: true });
  const { page, faults } = await seat(t, roomlog, origin, "isles, as player-1");
  const introduction = page.locator("#introduction");
  const title = page.locator("#board h1");
  await page.getByLabel("Category").selectOption("Peaks");
  await page.getByLabel("Difficulty").selectOption("Hard");
  await screenshot(page, "route-lobby");
  await press(page, "Solo");
  await see(page, "peaks · hard · solo", "#board");
  await page.waitForFunction(
    () =>
      globalThis.document
        .querySelector("#introduction")
        .style.getPropertyValue("--cards") === "1",
  );
  await screenshot(page, "route-introduction");
  await introduction.waitFor({ state: "hidden" });
  assert.ok(await page.locator("#next").isHidden());
  const first = await title.innerText();
  await page.locator(".place.target circle").first().click();
  await page.locator(".crossing.sailed").waitFor({ state: "attached" });

  await page.reload();
  await page.locator(".crossing.sailed").waitFor({ state: "attached" });
  assert.ok(await introduction.isHidden());
  await screenshot(page, "route-board");
  await finish(page);
  await see(page, /\d\.\d s/, "table");
  await screenshot(page, "route-finished");

  await page.getByLabel("Category").selectOption("Peaks");
  await page.getByLabel("Difficulty").selectOption("Hard");
  await press(page, "Solo");
  await title.filter({ hasNotText: first }).waitFor();
  await introduction.waitFor({ state: "hidden" });
  assert.equal(await page.locator(".place.visited").count(), 1);
  assert.doesNotMatch(await page.locator("table").innerText(), /\d\.\d s/);
  assert.deepEqual(faults, []);
});

test("the daily round needs no choice", async (t) => {
  const roomlog = deployment(t);
  const { page } = await seat(
    t,
    roomlog,
    await roomlog.serve({ demo: true }),
    "isles, as player-1",
  );
  await press(page, "Daily");
  await see(page, "· daily", "#board");
});

test("a lobby races together, and reduced motion holds the introduction still", async (t) => {
  const roomlog = deployment(t);
  const origin = await roomlog.serve({ demo: true });
  const { page: host, faults } = await seat(
    t,
    roomlog,
    origin,
    "isles, as player-1",
  );
  const { page: guest } = await seat(t, roomlog, origin, "isles, as player-2");
  await host.emulateMedia({ reducedMotion: "reduce" });
  await guest.emulateMedia({ colorScheme: "dark" });
  await press(host, "Join");
  await see(guest, "player-1", "table");
  await press(guest, "Join");
  await see(host, "player-2", "table");
  assert.ok(await host.getByRole("button", { name: "Solo" }).isDisabled());
  await host.getByLabel("Difficulty").selectOption("Easy");
  assert.equal(
    (await looksOfIntroduction(host, () => press(host, "Lobby"))).length,
    1,
  );
  await finish(guest);
  await see(host, "Next race", "#next:not([hidden])");
  await screenshot(guest, "route-lobby-dark");
  await host.setViewportSize({ width: 390, height: 760 });
  await screenshot(host, "route-narrow");
  assert.deepEqual(faults, []);
});
