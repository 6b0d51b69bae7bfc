// The console in a browser, as its tests use it.

import assert from "node:assert/strict";
import axe from "axe-core";
import { browse, press, screenshot } from "./harness.js";

const SIZES = { "": 1280, "-phone": 390 };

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

  /** At both widths: nothing sticks out, and axe-core finds nothing. */
  async function inspect(name) {
    await page.evaluate(axe.source);
    for (const [suffix, width] of Object.entries(SIZES).reverse()) {
      await page.setViewportSize({ width, height: 720 });
      await screenshot(page, `console-${name}${suffix}`);
      const overflow = await page.evaluate(
        () =>
          globalThis.document.documentElement.scrollWidth -
          globalThis.innerWidth,
      );
      assert.ok(
        overflow <= 0,
        `${name} is ${overflow} px too wide at ${width}`,
      );

      const { violations } = await page.evaluate(() => globalThis.axe.run());
      const found = violations.map(
        ({ id, nodes }) => `${id}: ${nodes[0].html}`,
      );
      assert.deepEqual(found, [], `${name} at ${width}`);
    }
  }

  await page.goto(`${origin}/console#token=${token}`);
  await loaded.waitFor();
  return {
    page,
    faults,
    main,
    see,
    go,
    inspect,
    press: (name) => press(page, name),
    follow: (name) =>
      main.getByRole("link", { name, exact: true }).first().click(),
    marks: () => main.locator("mark").allTextContents(),
  };
}
