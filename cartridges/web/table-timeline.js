// For a GM: scrub back, preview what would change, and confirm.

import { fill, h } from "./dom.js";

const CHANGES_SHOWN = 12;

/** @typedef {{path: string, was?: unknown, value?: unknown}} Change */

/**
 * @typedef {object} CheckoutReady
 * @property {string} candidate
 * @property {string} to
 * @property {Change[]} diff Between the GM's own two views.
 * @property {number} changes
 */

/** @param {string} at A GM's, which is never a token. */
function parsePosition(at) {
  const [branch, seq] = at.split("@");
  return { branch, seq };
}

/** @param {unknown} value */
function abbreviate(value) {
  const text = JSON.stringify(value) ?? "nothing";
  return text.replace(/^(.{60}).+/, "$1…");
}

/** @param {Change} change */
function changeItem({ path, was, value }) {
  const text = `${path}: ${abbreviate(was)} → ${abbreviate(value)}`;
  return h("li", {}, h("code", {}, text));
}

/**
 * @param {HTMLElement} element
 * @param {(message: object) => void} tell
 */
export function createTimeline(element, tell) {
  let branch = "";
  let requestedSeq = Infinity;

  const slider = h("input", {
    type: "range",
    min: 0,
    "aria-label": "Timeline",
  });
  slider.addEventListener("change", requestCheckout);
  slider.addEventListener("keydown", stepFromRequested);
  const preview = h("div", { "aria-live": "polite" });
  fill(element, h("h2", {}, "Rewind"), slider, preview);

  function requestCheckout() {
    requestedSeq = slider.valueAsNumber;
    tell({ type: "checkout", to: `${branch}@${requestedSeq}`, snap: true });
  }

  /**
   * A step back from a commit's end snaps forward again, so the next starts
   * where that one landed.
   * @param {KeyboardEvent} event
   */
  function stepFromRequested({ key }) {
    if (key === "ArrowLeft" || key === "ArrowDown") {
      slider.valueAsNumber = Math.min(requestedSeq, slider.valueAsNumber);
    }
  }

  function reset() {
    slider.value = slider.max;
    requestedSeq = Infinity;
    fill(preview);
  }

  /** @param {CheckoutReady} ready */
  function showPreview({ candidate, to, diff, changes }) {
    slider.value = parsePosition(to).seq;

    const confirm = () => tell({ type: "confirm", candidate });
    const cancel = () => tell({ type: "cancel_checkout" });
    const things = changes === 1 ? "thing" : "things";
    fill(
      preview,
      h("p", {}, `Going back to ${to} changes ${changes} ${things}.`),
      h("ul", {}, diff.slice(0, CHANGES_SHOWN).map(changeItem)),
      h("button", { type: "submit", click: confirm }, "Confirm"),
      " ",
      h("button", { click: cancel }, "Cancel"),
    );
  }

  /** @param {string} at The room's head. */
  function update(at) {
    const head = parsePosition(at);
    const wasAtEnd = slider.value === slider.max;
    const isNewBranch = head.branch !== branch;

    element.hidden = false;
    branch = head.branch;
    slider.max = head.seq;
    if (wasAtEnd || isNewBranch) reset();
  }

  /** @param {any} notice */
  function showNotice(notice) {
    if (notice.code === "CheckoutCancelled") {
      reset();
      return;
    }

    switch (notice.type) {
      case "checkout_preparing":
        fill(preview, "Preparing…");
        break;
      case "checkout_ready":
        showPreview(notice);
        break;
      case "checkout_dropped":
      case "refused": {
        const reason = notice.message ?? notice.detail;
        fill(preview, h("p", { class: "muted" }, reason));
        break;
      }
    }
  }

  return { update, showNotice };
}
