// The console in a browser, as its tests use it.

import assert from "node:assert/strict";
import { browse, press } from "./harness.js";
import { inspect } from "./inspection.js";

/** Opens the console of the server at `origin`, signed in with this token. */
export async function openConsole(t, origin, token) {
  const { page, faults } = await browse(t, origin);
  const main = page.locator("main");
  const loaded = page.locator('main[aria-busy="false"]');

  async function see(text) {
    try {
      await loaded.filter({ hasText: text }).waitFor();
    } catch {
      assert.fail(`no ${text} in: ${await main.innerText()}`);
    }
  }

  /** Gives the text of the page at this address, such as `rooms?limit=1`. */
  async function go(address) {
    await page.evaluate((hash) => {
      const { document, location } = globalThis;
      document.querySelector("main").ariaBusy = "true";
      if (location.hash === hash) {
        globalThis.dispatchEvent(new Event("hashchange"));
      } else {
        location.hash = hash;
      }
    }, `#/${address}`);
    await loaded.waitFor();
    return main.innerText();
  }

  await page.goto(`${origin}/console#token=${token}`);
  await loaded.waitFor();
  return {
    page,
    faults,
    main,
    see,
    go,
    inspect: (name) => inspect(page, `console-${name}`),
    press: (name) => press(page, name),
    follow: (name) =>
      main.getByRole("link", { name, exact: true }).first().click(),
    marks: () => main.locator("mark").allTextContents(),
  };
}
