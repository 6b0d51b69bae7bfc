// Two players at the game that `roomlog new` writes.

import { browse, press, see } from "./harness.js";
import { inspectBoth } from "./inspection.js";

/** Plays to the end, with `midway` after the first round. Gives the pages' faults. */
export async function playStarter(t, host, midway = async () => {}) {
  const players = [await browse(t, host), await browse(t, host)];
  const pages = players.map(({ page }) => page);
  await pages[0].goto(host);
  await see(pages[0], "Waiting for another player");
  await pages[1].goto(host);

  for (let turn = 0; ; turn += 1) {
    const [page, other] = turn % 2 === 0 ? pages : pages.toReversed();
    await see(page, "Your turn.");
    await see(other, "Their turn.");
    if (turn === 2) await midway();

    await press(page, "Roll");
    await see(page, /You rolled [1-6]/);
    if (turn === 0) await inspectBoth(page, "starter");
    if (await page.getByText("You win!").isVisible()) {
      await see(other, "You lose.");
      await other.reload();
      await see(other, "You lose.");
      await press(other, "Play again");
      await see(other, "Waiting for another player");
      // A browser logs the answer that no table is open.
      const faults = players.flatMap(({ faults }) => faults);
      return faults.filter((fault) => !/status of 409 .*\/match/.test(fault));
    }
  }
}
