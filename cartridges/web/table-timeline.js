// For a GM: the commits of each branch, and going back to one.

import { button, choice, once } from "./controls.js";
import { h } from "./dom.js";
import { announce, sentence } from "./outcomes.js";
import { explain } from "./seat.js";
import { describeChanges, describeCommit } from "./table-changes.js";
import { table } from "./table-state.js";

/** @import { Timeline } from "./client.js" */
/** @import { View } from "./table-state.js" */

/** @typedef {{at: string, time: string, view: View, words: string}} Commit */

/**
 * @typedef {object} Rewind
 * @property {Commit} target
 * @property {{candidate: string, from: string}} [ready]
 * @property {boolean} [wasOvertaken] Whether play has moved on under it.
 * @property {boolean} [isConfirmed]
 * @property {string} [failure]
 */

/** While people play, it is read again no more often than this. */
const REFRESH_MS = 700;
const CHANGES_SHOWN = 20;
const SENTENCES_A_COMMIT = 3;
const KEPT = "The GM rewinds. Notes, chat and seats are kept.";

/** @type {Timeline<View>["branches"]} */
let branches = [];
/**
 * Newest first.
 * @type {Commit[]}
 */
let commits = [];
/**
 * Where they begin, unless that is the room's start.
 * @type {string | undefined}
 */
let earlier;
/** The head of the abandoned branch that is shown; empty for the current one. */
let shownHead = "";
/** What `commits` was read for. */
let readFor = "";
let failure = "";
/** @type {Rewind | undefined} */
let rewind;

// ---- Reading ----

/**
 * Takes note of a new view, or of the tab being opened or closed.
 * @param {{isOpen: boolean}} tab
 */
export function followTimeline({ isOpen }) {
  warnIfOvertaken();
  if (isOpen) once("timeline", keepCurrent);
}

async function keepCurrent() {
  while (readFor !== `${shownHead} ${table.at}`) {
    readFor = `${shownHead} ${table.at}`;
    await readLatest();
    await new Promise((wake) => setTimeout(wake, REFRESH_MS));
  }
}

function readLatest() {
  return read(shownHead || undefined, (page, found) => {
    // What was read further back stays for as long as it leads up to this.
    const joins = commits.findIndex(({ at }) => at === page.from);
    if (joins >= 0) {
      commits = [...found, ...commits.slice(joins)];
    } else {
      commits = found;
      earlier = startOf(page);
    }
  });
}

function readEarlier() {
  return read(earlier, (page, found) => {
    commits = [...commits, ...found];
    earlier = startOf(page);
  });
}

/**
 * @param {string | undefined} to
 * @param {(page: Timeline<View>, found: Commit[]) => void} keep
 */
async function read(to, keep) {
  const askedFor = shownHead;
  try {
    const page = await table.room.timeline(to);
    if (askedFor !== shownHead) return;
    keep(page, commitsOf(page));
    branches = page.branches;
    failure = "";
  } catch (error) {
    failure = explain(error);
  }
  table.redraw();
}

/** @param {Timeline<View>} page */
function startOf(page) {
  return page.view === null ? undefined : page.from;
}

/**
 * Newest first, each put in words.
 * @param {Timeline<View>} page
 */
function commitsOf(page) {
  const found = page.commits.map((commit, nth) => {
    const before = page.commits[nth - 1]?.view ?? page.view;
    const sentences = describeCommit(before, commit.view);
    // What a rewind carries over is stored with it, and is nobody's new deed.
    const isRewind = page.branches.some(
      ({ parent, time }) => parent && time === commit.time,
    );
    return { ...commit, words: isRewind ? KEPT : summarise(sentences) };
  });
  return found.reverse();
}

/** @param {string[]} sentences */
function summarise(sentences) {
  const text = sentences.slice(0, SENTENCES_A_COMMIT).join(" ");
  if (sentences.length > SENTENCES_A_COMMIT) return `${text} …`;
  return text || "Something small changes.";
}

// ---- Rewinding ----

function warnIfOvertaken() {
  if (!rewind?.ready || rewind.isConfirmed || rewind.wasOvertaken) return;
  if (rewind.ready.from === table.at) return;
  rewind.wasOvertaken = true;
  announce("Play has moved on since you began to rewind.");
}

/** @param {Commit} target */
function prepare(target) {
  const wasOvertaken = rewind?.target.at === target.at && rewind.wasOvertaken;
  rewind = { target, wasOvertaken };
  table.room.tell({ type: "checkout", to: target.at });
  table.redraw();
  setTimeout(() => document.getElementById("preview-title")?.focus());
}

function confirmRewind() {
  if (!rewind?.ready || rewind.isConfirmed) return;
  rewind.isConfirmed = true;
  table.room.tell({ type: "confirm", candidate: rewind.ready.candidate });
  table.redraw();
}

function cancelRewind() {
  rewind = undefined;
  table.room.tell({ type: "cancel_checkout" });
  table.redraw();
}

/** @param {any} notice */
export function hearOfCheckout(notice) {
  if (!rewind) return;
  const { type, code } = notice;
  if (type === "checkout_ready") {
    const isOwn = isSamePlace(notice.to, rewind.target.at);
    rewind.ready = isOwn ? notice : undefined;
    rewind.failure = isOwn ? undefined : "Another GM is rewinding.";
    rewind.isConfirmed = false;
    warnIfOvertaken();
  } else if (type === "ack") {
    rewind = undefined;
    shownHead = "";
    followTimeline({ isOpen: true });
    document.getElementById("map")?.focus();
  } else if (type === "refused" && code === "CheckoutCandidateInvalidated") {
    // The host builds it again, unless it has expired.
    rewind = {
      target: rewind.target,
      wasOvertaken: true,
      failure: "Nothing was rewound.",
    };
  } else if (
    type === "refused" &&
    !["CheckoutSuperseded", "CheckoutCancelled"].includes(code)
  ) {
    rewind = {
      ...rewind,
      ready: undefined,
      isConfirmed: false,
      failure: sentence(notice.detail),
    };
  }
  table.redraw();
}

// ---- Drawing ----

/** @param {string} time */
function clock(time) {
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: "short" });
}

export function timelinePanel() {
  const more = () => once("earlier", readEarlier);
  return [
    rewind && preview(rewind),
    branches.length > 1 && branchChoice(),
    failure &&
      h(
        "p",
        { class: "notice bad" },
        failure,
        " ",
        button("Try again", readLatest),
      ),
    h(
      "ol",
      { "aria-label": "What has happened, the latest first" },
      commits.map(commitRow),
    ),
    earlier !== undefined && button("Show earlier", more),
  ];
}

function branchChoice() {
  // Each was abandoned when the next one was opened.
  const abandoned = branches
    .slice(0, -1)
    .map(({ head }, nth) => [
      head,
      `Branch ${nth + 1}, left at ${clock(branches[nth + 1].time ?? "")}`,
    ]);
  /** @param {{target: HTMLSelectElement}} event */
  function change({ target }) {
    shownHead = target.value;
    commits = [];
    readLatest();
  }
  const choices = [
    ["", `Branch ${branches.length}, in play`],
    ...abandoned.reverse(),
  ];
  return choice("Timeline", "branch", choices, {
    key: branches.length,
    value: shownHead,
    change,
  });
}

/** @param {Commit} commit */
function commitRow(commit) {
  const { at, time, words } = commit;
  const seq = at.split("@")[1];
  const forks = branches.flatMap(({ parent }, nth) =>
    parent && isSamePlace(parent, at) ? `Branch ${nth + 1} starts here` : [],
  );
  const isNow = at === table.at;
  return h(
    "li",
    { key: seq, "aria-current": rewind?.target.at === at && "true" },
    h(
      "span",
      {},
      h("time", {}, clock(time)),
      " ",
      words,
      forks.map((fork) => h("span", { class: "badge" }, fork)),
    ),
    isNow
      ? h("span", { class: "badge good" }, "Now")
      : button("Go here", () => prepare(commit), {
          "aria-label": `Go here: ${words}`,
        }),
  );
}

/**
 * The address of a place on the branch that first had it.
 * @param {string} at
 * @returns {string}
 */
function firstAddress(at) {
  const [branch, seq] = at.split("@").map(Number);
  const parent = branches[branch - 1]?.parent;
  if (!parent || seq > Number(parent.split("@")[1])) return at;
  return firstAddress(`${parent.split("@")[0]}@${seq}`);
}

/**
 * @param {string} one
 * @param {string} other
 */
function isSamePlace(one, other) {
  return firstAddress(one) === firstAddress(other);
}

/** @param {Commit} target */
function changeItems(target) {
  const changes = describeChanges(table.view, target.view);
  const lines = changes.slice(0, CHANGES_SHOWN);
  if (changes.length > CHANGES_SHOWN) {
    lines.push(`And ${changes.length - CHANGES_SHOWN} more.`);
  }
  if (changes.length === 0) lines.push("Nothing on the table changes.");
  return lines.map((line) => h("li", {}, line));
}

/** @param {Rewind} rewind */
function nextStepButton({ target, ready, isConfirmed, failure }) {
  const again = () => prepare(target);
  if (failure || (ready && ready.from !== table.at)) {
    return button("Prepare again", again, { key: "prepare" });
  }
  if (!ready) return button("Preparing…", again, { key: "prepare" });
  const label = isConfirmed ? "Rewinding…" : "Confirm";
  return button(label, confirmRewind, { key: "confirm", class: "primary" });
}

/** @param {Rewind} rewind */
function preview(rewind) {
  const { target, wasOvertaken, failure } = rewind;
  const warning =
    "Someone acted after you began, and that would be taken back too. The list is up to date.";
  return h(
    "section",
    { id: "preview", "aria-labelledby": "preview-title" },
    h(
      "h2",
      { id: "preview-title", tabindex: -1 },
      "Go back to just after this?",
    ),
    h("p", { class: "muted" }, target.words),
    h("ul", {}, changeItems(target)),
    h(
      "p",
      { class: "muted" },
      "Notes, chat and seats stay. You can come back to this branch.",
    ),
    wasOvertaken &&
      h(
        "p",
        { key: "overtaken", class: "notice warn", role: "alert" },
        warning,
      ),
    failure &&
      h("p", { key: "failure", class: "notice bad", role: "alert" }, failure),
    h(
      "div",
      { class: "row" },
      nextStepButton(rewind),
      button("Cancel", cancelRewind),
    ),
  );
}
