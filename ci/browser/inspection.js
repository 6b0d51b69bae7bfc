// What every page must pass, on a wide screen and on a phone.

import assert from "node:assert/strict";
import axe from "axe-core";
import { screenshot } from "./harness.js";

export const PHONE = { width: 390, height: 780 };

/** Nothing sticks out, and axe-core finds nothing. It leaves the page wide. */
export async function inspect(page, name) {
  await page.evaluate(axe.source);
  const sizes = { "-phone": PHONE, "": { width: 1280, height: 720 } };
  for (const [suffix, size] of Object.entries(sizes)) {
    await page.setViewportSize(size);
    await screenshot(page, name + suffix);
    const overflow = await page.evaluate(
      () =>
        globalThis.document.documentElement.scrollWidth - globalThis.innerWidth,
    );
    assert.ok(overflow <= 0, `${name}${suffix} is ${overflow} px too wide`);

    const { violations } = await page.evaluate(() => globalThis.axe.run());
    const found = violations.map(
      ({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`,
    );
    assert.deepEqual(found, [], name + suffix);
  }
}

/** The same in the dark and in the light. */
export async function inspectBoth(page, name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await inspect(page, `${name}-${colorScheme}`);
  }
}

/**
 * A browser logs each connection that fails, whatever the page does. The client
 * then asks why over HTTP, which gets a 400 if the host is back by then.
 */
export function apartFromOutage(faults) {
  const ofOutage = /net::ERR_|WebSocket connection to|status of 400 .*\/live$/;
  return faults.filter((fault) => !ofOutage.test(fault));
}
