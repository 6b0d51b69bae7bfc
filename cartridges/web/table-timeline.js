// For a GM: scrub back, preview what would change, and confirm.

import { fill, h } from "./dom.js";

const CHANGES_SHOWN = 12;

/** @param {HTMLElement} element @param {(message: object) => void} tell */
export function timeline(element, tell) {
  let head = "";
  let asked = Infinity;
  function change() {
    asked = slider.valueAsNumber;
    tell({
      type: "checkout",
      to: `${head.split("@")[0]}@${asked}`,
      snap: true,
    });
  }
  /** A step back from a commit's end snaps forward again, so the next starts where that one landed. @param {Event} event */
  function keydown(event) {
    if (
      ["ArrowLeft", "ArrowDown"].includes(
        /** @type {KeyboardEvent} */ (event).key,
      )
    )
      slider.valueAsNumber = Math.min(asked, slider.valueAsNumber);
  }
  function reset() {
    [slider.value, asked] = [slider.max, Infinity];
    fill(preview);
  }
  const slider = h("input", {
    type: "range",
    min: 0,
    "aria-label": "Timeline",
    change,
    keydown,
  });
  const preview = h("div", { "aria-live": "polite" });
  fill(element, h("h2", {}, "Rewind"), slider, preview);
  return {
    /** @param {string} at */
    follow(at) {
      const atEnd =
        slider.value === slider.max || head.split("@")[0] !== at.split("@")[0];
      [element.hidden, head, slider.max] = [false, at, at.split("@")[1]];
      if (atEnd) reset();
    },
    /** @param {any} notice */
    hear({ type, candidate, to, diff, changes, code, message, detail }) {
      if (type === "checkout_preparing") fill(preview, "Preparing…");
      if (code === "CheckoutCancelled") return reset();
      if (type === "checkout_dropped" || type === "refused")
        fill(preview, h("p", { class: "muted" }, message ?? detail));
      if (type !== "checkout_ready") return;
      slider.value = to.split("@")[1];
      const shown = (/** @type {unknown} */ value) =>
        (JSON.stringify(value) ?? "nothing").replace(/^(.{60}).+/, "$1…");
      const line = (/** @type {any} */ { path, was, value }) =>
        h("li", {}, h("code", {}, `${path}: ${shown(was)} → ${shown(value)}`));
      fill(
        preview,
        h(
          "p",
          {},
          `Going back to ${to} changes ${changes} ${changes === 1 ? "thing" : "things"}.`,
        ),
        h("ul", {}, diff.slice(0, CHANGES_SHOWN).map(line)),
        h(
          "button",
          { type: "submit", click: () => tell({ type: "confirm", candidate }) },
          "Confirm",
        ),
        " ",
        h(
          "button",
          { click: () => tell({ type: "cancel_checkout" }) },
          "Cancel",
        ),
      );
    },
  };
}
