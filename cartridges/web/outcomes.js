// What became of each action, in a tray that is always on the screen.

import { capitalise } from "./controls.js";
import { h, render, unlessPressed } from "./dom.js";

/** @import { Outcome } from "./client.js" */

/** An action that is answered sooner is never shown as waiting. */
const PATIENCE_MS = 400;
/** After this long, whoever did it may be looking elsewhere, so a refusal stays. */
const ATTENTION_MS = 5000;
const APPLIED_MS = 3000;
const NOTICE_MS = 10_000;

/**
 * The engine's own words for these are for programmers.
 * @type {Record<string, string>}
 */
const REASONS = {
  IntentStale: "things had changed by the time it arrived",
  IntentForked: "play was taken back before it arrived",
  IntentVoid: "another of your waiting actions was refused",
  "script:stale": "things changed just as it happened",
  NotStarted: "the countdown is still running",
};

/**
 * @typedef {object} Entry
 * @property {number} id
 * @property {string} text
 * @property {string} tone
 * @property {boolean} [isWaiting]
 */

/** @type {Entry[]} */
let entries = [];
let lastId = 0;
/**
 * The last action that was applied at once. The next such takes its place.
 * @type {Entry | undefined}
 */
let lastQuick;

/** @param {string} clause */
export function sentence(clause) {
  const stop = /[.?!]$/.test(clause) ? "" : ".";
  return capitalise(clause) + stop;
}

function draw() {
  const tray = /** @type {HTMLElement} */ (document.getElementById("notices"));
  render(tray, entries.map(entryLine));
  tray.scrollTop = tray.scrollHeight;
}

/** @param {Entry} entry */
function entryLine(entry) {
  const canDismiss = entry.tone !== "good" && !entry.isWaiting;
  return h(
    "p",
    { key: entry.id, class: `notice ${entry.tone}` },
    h("span", {}, entry.text),
    canDismiss && h("button", { click: () => remove(entry) }, "Dismiss"),
  );
}

/** @param {Entry} entry */
function show(entry) {
  if (!entries.includes(entry)) entries.push(entry);
  unlessPressed(draw);
}

/** @param {Entry | undefined} entry */
function remove(entry) {
  entries = entries.filter((other) => other !== entry);
  unlessPressed(draw);
}

/**
 * The wait starts again if the tab is hidden, since nobody could have read it.
 * @param {Entry} entry
 * @param {number} wait
 */
function removeAfter(entry, wait) {
  if (document.hidden) {
    const again = () => removeAfter(entry, wait);
    document.addEventListener("visibilitychange", again, { once: true });
    return;
  }
  setTimeout(() => {
    if (document.hidden) removeAfter(entry, wait);
    else remove(entry);
  }, wait);
}

/**
 * @param {string} text
 * @param {{tone?: string, stays?: boolean}} options
 */
export function announce(text, { tone = "warn", stays = false } = {}) {
  remove(entries.find((entry) => entry.text === text));
  lastId += 1;
  const entry = { id: lastId, text, tone };
  show(entry);
  if (!stays) removeAfter(entry, tone === "good" ? APPLIED_MS : NOTICE_MS);
}

/**
 * Follows an action to its end, and tells whether it was applied.
 * @param {string} words
 * @param {Promise<Outcome>} outcome
 * @param {{hasWaited: boolean, reword?: (reason: string) => string}} options
 */
export async function track(words, outcome, { hasWaited, reword = String }) {
  lastId += 1;
  /** @type {Entry} */
  const entry = {
    id: lastId,
    text: `Waiting: ${words}`,
    tone: "",
    isWaiting: true,
  };
  const timer = setTimeout(() => show(entry), hasWaited ? 0 : PATIENCE_MS);
  const began = performance.now();
  const { refused } = await outcome;
  clearTimeout(timer);
  const wasQuick = !hasWaited && !entries.includes(entry);
  entry.isWaiting = false;

  if (!refused) {
    entry.text = `Done: ${words}`;
    entry.tone = "good";
    if (wasQuick) {
      remove(lastQuick);
      lastQuick = entry;
    }
    show(entry);
    removeAfter(entry, wasQuick ? APPLIED_MS : NOTICE_MS);
    return true;
  }

  const reason = REASONS[refused.code] ?? reword(refused.message);
  const verdict = refused.code === "OutcomeUnknown" ? "Unknown" : "Not applied";
  entry.text = `${verdict}: ${words}. ${sentence(reason)}`;
  entry.tone = "bad";
  const isWatched = !hasWaited && performance.now() - began < ATTENTION_MS;
  if (isWatched) {
    remove(entries.find((one) => one !== entry && one.text === entry.text));
    removeAfter(entry, NOTICE_MS);
  }
  show(entry);
  return false;
}
