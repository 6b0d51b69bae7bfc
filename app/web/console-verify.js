// Checking that the records of one room or of all are intact.

import { get } from "./api.js";
import {
  count,
  form,
  hint,
  notice,
  orFailure,
  problemTable,
  table,
} from "./console-parts.js";
import { h } from "./dom.js";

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

/**
 * @param {string | undefined} room
 * @param {AbortSignal} signal
 */
async function report(room, signal) {
  /** @type {Verification} */
  const verification = await get("verify", { room }, signal);
  const { caveat, problems, problem_count, unchecked } = verification;

  const isPartial = problem_count > problems.length;
  const total = count(problem_count, "problem");
  const uncheckedRows = unchecked.map((name) => [name]);
  return [
    headline(verification),
    caveat && notice("warn", caveat),
    isPartial && hint(`The first ${problems.length} of ${total}.`),
    problemTable(problems),
    table(["Archived, and not checked"], uncheckedRows),
  ];
}

/** @type {View} */
export async function verify({ room, run }, signal) {
  // It may take minutes, so opening the tab does not start it.
  const content = run ? await orFailure(report(room, signal)) : [];
  const scope = room ? "this room" : "every room";
  return [
    hint(
      `Reads every record of ${scope}, ` +
        "and checks sequence, commits, hashes and lineage.",
    ),
    form("verify", { room, run: "true" }, run ? "Verify again" : "Verify now"),
    ...content,
  ];
}
