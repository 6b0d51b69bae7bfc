// Checking that the records of one room or of all are intact, and showing a
// record that a check names.

import { get, post, query } from "./api.js";
import {
  action,
  count,
  empty,
  facts,
  field,
  form,
  hint,
  href,
  link,
  notice,
  orFailure,
  problemTable,
  readdress,
  roomPath,
  table,
  time,
} from "./console-parts.js";
import { deletionTable, erasureTable } from "./console-removals.js";
import { keepResult, keptResult, seesAllRooms } from "./console-session.js";
import { jsonBlock } from "./console-values.js";
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Match } from "./console-history.js" */
/** @import { Deletion, Erasure } from "./console-removals.js" */
/** @import { RoomProblem, View } from "./console-parts.js" */

/**
 * @typedef {object} Verification
 * @property {boolean} intact
 * @property {number} rooms
 * @property {number} records
 * @property {number} problem_count
 * @property {string | null} caveat
 * @property {RoomProblem[]} problems
 * @property {string[]} unchecked
 * @property {{created: string} | null} anchor
 * @property {Erasure[]} erasures
 * @property {Deletion[]} deletions
 */

/** @param {Verification} verification */
function headline({ intact, rooms, records, problem_count, unchecked }) {
  const checked = `Checked ${count(records, "record")} in ${count(rooms, "room")}.`;
  if (intact) return notice("good", h("strong", {}, "Intact. "), checked);
  if (problem_count > 0) {
    return notice("bad", h("strong", {}, "Not intact. "), checked);
  }

  const archivedRooms = count(unchecked.length, "archived room");
  return notice(
    "bad",
    h("strong", {}, "Incomplete. "),
    checked,
    ` ${archivedRooms} could not be checked here: run `,
    h("code", {}, "audit verify --archives DIR"),
    " where the files are.",
  );
}

/** @param {string} name A kept result's. */
function report(name) {
  /** @type {(Verification & {answeredAt: string}) | undefined} */
  const verification = keptResult(name);
  if (!verification) {
    return [empty("That result was kept in another tab, or for someone else.")];
  }
  const {
    anchor,
    caveat,
    problems,
    problem_count,
    unchecked,
    erasures,
    deletions,
  } = verification;

  const isPartial = problem_count > problems.length;
  const total = count(problem_count, "problem");
  const uncheckedRows = unchecked.map((name) => [name]);
  return [
    headline(verification),
    h(
      "p",
      {},
      "Verified at ",
      time(verification.answeredAt),
      anchor && ", against the anchor of ",
      time(anchor?.created ?? null),
      ".",
    ),
    caveat && notice("warn", caveat),
    isPartial && hint(`The first ${problems.length} of ${total}.`),
    problemTable(problems),
    table(["Archived, and not checked"], uncheckedRows),
    erasures.length > 0 && h("h2", {}, "Erasures since the anchor"),
    erasureTable(erasures),
    deletions.length > 0 &&
      h("h2", {}, anchor ? "Deletions since the anchor" : "Deletions"),
    deletionTable(deletions),
  ];
}

/**
 * @param {string | undefined} room
 * @param {AbortSignal} signal
 */
async function runAndReport(room, signal) {
  const result = keepResult(await get("verify", { room }, signal));
  if (!signal.aborted) readdress("verify", { room, result });
  return report(result);
}

/** @param {HTMLInputElement} input */
async function textOf(input) {
  const texts = await Promise.all(
    [...(input.files ?? [])].map((file) => file.text()),
  );
  return texts.join("\n");
}

// These are kept over a redraw, so that a receipt can be added to the same anchor.
const anchorInput = h("input", { type: "file" });
const receiptsInput = h("input", { type: "file", multiple: true });
const keyField = field(
  "Signer’s public key",
  "public_key",
  "",
  "if it is signed",
);

/** @param {string | undefined} room */
function anchorCard(room) {
  const outcome = h("div");

  async function run() {
    if (!anchorInput.files?.length) throw new Error("Choose an anchor’s file.");
    const startedAt = location.hash;
    const verification = await post(`verify${query({ room })}`, {
      anchor: await textOf(anchorInput),
      receipts: await textOf(receiptsInput),
      public_key: keyField.querySelector("input")?.value.trim() || null,
    });
    const result = keepResult(verification);
    if (location.hash === startedAt) {
      location.hash = href("verify", { room, result });
    }
  }

  return h(
    "section",
    { class: "card" },
    h("h2", {}, "Against an anchor"),
    h(
      "div",
      { class: "filters" },
      h("label", {}, "Anchor", anchorInput),
      h("label", {}, "Receipts", receiptsInput),
      keyField,
      action("Verify against the anchor", outcome, run),
    ),
    outcome,
    hint(
      "The server checks it. If you do not trust the server, or the anchor is of thousands of rooms, run audit verify yourself.",
    ),
  );
}

/** @type {View} */
export async function verify({ room, run, result }, signal) {
  // It may take minutes, so opening the tab does not start it.
  /** @type {Child[]} */
  let content = result ? report(result) : [];
  if (run) content = await orFailure(runAndReport(room, signal));

  const again = keptResult(result)?.anchor
    ? "Verify with no anchor"
    : "Verify again";
  const scope = room ? "this room" : "every room";
  return [
    hint(
      `Reads every record of ${scope}, and checks sequence, commits, hashes and lineage.`,
    ),
    form("verify", { room, run: "true" }, run || result ? again : "Verify now"),
    ...content,
    seesAllRooms() && anchorCard(room),
  ];
}

/** @type {View} */
export async function record({ room, position }, signal) {
  /** @type {{record: Match | null, hash: string | null, cause: string | null}} */
  const { record, hash, cause } = await get(
    roomPath(room, "record"),
    { position },
    signal,
  );
  const title = h("h2", {}, `Record ${position}, as it is stored`);
  if (!record) return [title, notice("warn", `It cannot be read: ${cause}.`)];

  const details = facts({
    Type: `${record.type}, version ${record.version}`,
    Address: record.at,
    Actor: link("history", { room, actor: record.actor }, record.actor),
    Time: time(record.time),
    Command: h("code", {}, record.command),
    Hash: h("code", {}, hash),
  });
  return [
    h("section", { class: "card" }, title, details),
    jsonBlock(record.data),
  ];
}
