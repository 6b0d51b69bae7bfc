import assert from "node:assert/strict";
import { test } from "node:test";
import { browse, deployment, screenshot } from "./harness.js";

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const see = (page, text, within = "body") => page.locator(within).filter({ hasText: text }).waitFor();

/** Opens a link that `serve --demo` printed, and keeps all that the server sends it. */
async function seat(t, roomlog, origin, label) {
  const { page, faults } = await browse(t, origin);
  const received = [];
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => received.push(payload)));
  await page.goto(await roomlog.link(label));
  await see(page, "Live", "#status");
  return { page, faults, received };
}

test("a fight, a rewound death and a restart", async (t) => {
  const roomlog = deployment(t);
  const origin = await roomlog.serve({ demo: true });
  const { page: gm, faults: gmFaults } = await seat(t, roomlog, origin, "crypt, as gm");
  const { page: player, faults, received } = await seat(t, roomlog, origin, "crypt, as player-1");
  const goblin = 'li[aria-label="Goblin"]';
  const say = (text) => player.getByLabel("Message").fill(text).then(() => press(player, "Say"));

  await say("<b>Something</b> moves by the brazier.");
  await see(gm, "<b>Something</b> moves", "#log");
  await player.locator("#actions h2").click();
  await player.keyboard.press("ArrowRight");
  await gm.locator("title", { hasText: "Ranger at 10,3" }).waitFor({ state: "attached" });
  await press(gm, "Start fight");
  await Promise.all([gm, player].map((page) => see(page, "Round 1")));
  const before = await gm.getByLabel("Timeline").inputValue();
  const turn = gm.locator("#actions h2");
  for (let whose = await turn.innerText(); !whose.includes("Ranger"); whose = await turn.innerText()) {
    await press(gm, "End turn");
    await turn.filter({ hasNotText: whose }).waitFor();
  }
  await screenshot(player, "table-player");
  while (!(await player.locator(goblin).innerText()).includes("dead")) {
    const lines = await player.locator("#log li").count();
    await press(player, "Attack Goblin");
    await player.locator("#log li").nth(lines).waitFor();
  }

  await see(gm, "dead", goblin);
  await gm.getByLabel("Timeline").fill(before);
  await see(gm, "/creatures/goblin/dead: true → false", "#timeline");
  await screenshot(gm, "table-gm");
  await press(gm, "Confirm");
  await see(player, "unhurt", goblin);
  assert.deepEqual([...faults, ...gmFaults], []);

  await roomlog.crash();
  await see(player, "Reconnecting", "#status");
  await say("Is anyone there?");
  await press(player, "Attack Goblin");
  await roomlog.serve({ port: new URL(origin).port });
  await see(gm, "Is anyone there?", "#log");
  assert.equal(await gm.getByText("Is anyone there?").count(), 1);
  assert.match(await gm.locator("#creatures").innerText(), /Spider/);
  assert.doesNotMatch(received.join(), /spider|once the goblin falls/i);
});

test("a round of route starts once", async (t) => {
  const roomlog = deployment(t);
  const origin = await roomlog.serve({ demo: true });
  const { page, faults } = await seat(t, roomlog, origin, "isles, as player-1");
  const introduction = page.locator("#introduction");
  await screenshot(page, "route-lobby");
  await press(page, "Start solo");
  await introduction.getByRole("heading", { name: "peaks · easy" }).waitFor();
  await page.waitForFunction(() => globalThis.document.querySelector("#introduction").style.getPropertyValue("--cards") === "1");
  await screenshot(page, "route-introduction");
  await introduction.waitFor({ state: "hidden" });
  await press(page, "Sail to saltwick");
  await page.getByRole("button", { name: "Sail to emberhorn" }).waitFor();

  await page.reload();
  await page.getByRole("button", { name: "Sail to emberhorn" }).waitFor();
  assert.ok(await introduction.isHidden());
  await screenshot(page, "route-board");
  await press(page, "Sail to emberhorn");
  await see(page, /\d\.\d s/, "table");
  assert.deepEqual(faults, []);
});
