// A tour of the console, on names and texts that look like markup, and what it
// says of archived rooms.

import assert from "node:assert/strict";
import { test } from "node:test";
import { addedMonster, setLine } from "./fixtures.js";
import { browse, deployment, screenshot } from "./harness.js";

const ROOM = "<i>crypt</i> #1/2?";
const ACTOR = "<b>ann</b>";
const MARKUP = "<img src=x onerror=alert(1)>";
const BIG = "18446744073709551615";

function history() {
  const event = (type, data, rest) => ({
    room: ROOM,
    cartridge: "tabletop",
    actor: "gm",
    type,
    data,
    ...rest,
  });
  const add = (creature, name, x) =>
    event("CreatureAdded", addedMonster(creature, name, x));
  const kill = (by, actor) => [
    event(
      "Damaged",
      { target: "wolf", amount: 11, kind: "weapon", by },
      { version: 3, actor, command: `attack-${by}` },
    ),
    event("Died", { creature: "wolf", by }, { actor, command: `attack-${by}` }),
  ];
  const set = (room, value) => setLine(room, "k", value);
  const forks = Array.from({ length: 300 }, (_, n) => [
    set("forks", n),
    set("forks", -n),
    { room: "forks", checkout: `${n + 1}@${n + 1}` },
  ]);
  return [
    add("rogue", MARKUP, 1),
    add("wolf", "Wolf", 2),
    add("ogre", "Ogre", 3),
    event(
      "Moved",
      { creature: "ogre", to: { x: 2, y: 2 } },
      { version: 2, actor: "bob" },
    ),
    ...kill("ogre", "bob"),
    {
      room: ROOM,
      checkout: "1@3",
      reason: "It was not the ogre's turn",
      actor: "gm",
    },
    ...kill("rogue", ACTOR),
    JSON.stringify(set("ledger", "BIG")).replace('"BIG"', BIG),
    ...forks.flat(),
  ];
}

test("an auditor's journey", async (t) => {
  const roomlog = deployment(t);
  roomlog.load(history());
  roomlog.run("snapshots", "schedule", "--release", "spring", "--all");
  const origin = await roomlog.serve();
  const { page, faults } = await browse(t, origin);
  const main = page.locator("main");
  const follow = (name, within = main) =>
    within.getByRole("link", { name, exact: true }).first().click();
  const section = (name) => follow(name, page.locator("header"));
  const press = (name) =>
    page.getByRole("button", { name, exact: true }).click();
  const see = async (text, picture) => {
    const loaded = page.locator('main[aria-busy="false"]');
    try {
      await loaded.filter({ hasText: text }).waitFor();
    } catch {
      assert.fail(`no ${text} in: ${await main.innerText()}`);
    }
    assert.equal(
      await main.locator("b, i, img").count(),
      0,
      "users' text became markup",
    );
    if (picture) await screenshot(page, picture);
  };

  await page.goto(`${origin}/console`);
  await see("token --actor NAME --role auditor", "sign-in");
  await page.getByLabel("Token").fill(roomlog.token("audrey", "auditor"));
  await press("Sign in");
  await see(ROOM, "rooms");

  await follow(ROOM);
  await see("It was not the ogre's turn", "branches");
  assert.equal(await main.locator("svg a").count(), 2);
  await follow("Diff with current");
  await see("At 2@5", "diff");
  await follow("History");
  await see(MARKUP, "history");

  // Who killed the wolf, by keyboard alone.
  const tabTo = async (target) => {
    const hasFocus = () =>
      target.evaluate((element) => element.matches(":focus"));
    for (let presses = 0; !(await hasFocus()); presses++) {
      assert.ok(presses < 40, "the keyboard does not reach it");
      await page.keyboard.press("Tab");
    }
  };
  await tabTo(page.getByLabel("Type"));
  await page.keyboard.type("Died\n");
  await see("1 more match lies in abandoned history", "search");
  assert.ok((await main.locator("tbody").innerText()).includes(ACTOR));
  await tabTo(main.getByRole("link", { name: "2@5" }));
  await page.keyboard.press("Enter");
  await see("Why it happened", "explain");
  await page.reload();
  await see("Damaged at 2@4");
  await see("/dead");
  await follow("State after its commit");
  await see('"dead": true', "state");
  await page.getByLabel("As seen by").fill("ann");
  await press("Show");
  await see('"actor": "ann"', "view");

  await page.goto(`${origin}/console#/history?room=ledger`);
  await see(BIG);
  await page.goto(`${origin}/console#/history?room=forks`);
  await see("Next page");
  await follow("Next page");
  await see("First page");
  await follow("Branches");
  await see("301 branches");
  await main.locator("svg a.current").click();
  await see("Previous commit");

  await section("Verify");
  await press("Verify now");
  await see(/Intact\..*anchor/s, "verify");
  await section("Projections");
  await see("activity", "projections");
  await section("Releases");
  await see("Partition 15", "releases");
  await section("Gate");
  await press("Run the gate");
  await see("Go. It can load", "gate");

  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(
    `${origin}/console#/releases?token=${roomlog.token("otto", "operator")}`,
  );
  await see("spring");
  assert.equal(page.url(), `${origin}/console#/releases`);
  await page.getByLabel("Events a second").fill("500");
  await Promise.all([
    page.waitForResponse("**/v1/releases"),
    press("Throttle"),
  ]);
  await press("Pause");
  await see("paused", "releases-dark");
  assert.equal(await page.getByLabel("Events a second").inputValue(), "500");
  await press("Resume");
  await see("running");
  page.once("dialog", (dialog) => dialog.accept());
  await press("Cancel release");
  await see("cancelled");
  await page.goto(`${origin}/console#/branches?room=forks`);
  await see("301 branches");
  await screenshot(page, "many-branches-dark", false);
  assert.deepEqual(faults, []);

  // Chromium logs each refusal as an error, so these come last.
  await page.goto(`${origin}/console#/branches?room=nowhere`);
  await see("there is no room named", "error-dark");
  await page.goto(
    `${origin}/console#token=${roomlog.token("carl", "auditor", "--room", "ledger")}`,
  );
  await see("document");
  assert.equal(await main.locator("tbody tr").count(), 1);
  await section("History");
  await see(BIG);
  assert.equal(await main.locator("tbody tr").count(), 1);
  assert.equal(await page.locator("header a").count(), 3);
  await page.goto(`${origin}/console#/projections`);
  await see("this token is for one room");
  await page.goto(`${origin}/console#token=wrong`);
  await see("Sign in");
  assert.equal(await page.getByRole("alert").count(), 1);
});

test("an archived room that was not checked is not called intact", async (t) => {
  const roomlog = deployment(t);
  roomlog.load([setLine("kept", "k", 1), setLine("shelved", "k", 1)]);
  roomlog.run(
    "archive",
    "create",
    "shelved",
    "--out",
    roomlog.file("shelved.gz"),
  );
  const origin = await roomlog.serve();
  const { page, faults } = await browse(t, origin);

  await page.goto(
    `${origin}/console#/verify?run=true&token=${roomlog.token("ida", "auditor")}`,
  );
  await page.getByText("Incomplete.").waitFor();
  await screenshot(page, "verify-incomplete");
  const shown = await page.locator("main").innerText();
  assert.match(shown, /1 archived room could not be checked.*shelved/s);
  assert.doesNotMatch(shown, /Intact/);
  assert.deepEqual(faults, []);
});

test("a read model that lacks an archived room says so", async (t) => {
  const roomlog = deployment(t);
  roomlog.load([setLine("shelved", "k", 1)]);
  roomlog.run("archive", "create", "shelved", "--out", roomlog.file("s.gz"));
  // Its kept rows go with it, and the server then builds it again.
  roomlog.run("projections", "retire", "rooms", "--version", "1", "--force");
  const origin = await roomlog.serve();
  const { page, faults } = await browse(t, origin);

  const token = roomlog.token("ida", "auditor");
  await page.goto(`${origin}/console#/projections?token=${token}`);
  await page.getByText("lacks rows of 1 archived room: shelved").waitFor();
  await screenshot(page, "projections-lacking");
  assert.deepEqual(faults, []);
});
