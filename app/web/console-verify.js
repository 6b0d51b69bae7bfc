import { get } from "./api.js";
import {
  attempt,
  count,
  form,
  notice,
  problems,
  table,
} from "./console-parts.js";
import { h } from "./dom.js";

/**
 * @typedef {{intact: boolean, rooms: number, records: number, problem_count: number, caveat: string | null,
 *   problems: import("./console-parts.js").RoomProblem[], unchecked: string[]}} Verdict
 */

/** @param {Verdict} verdict */
function headline({ intact, rooms, records, problem_count, unchecked }) {
  const checked = `Checked ${count(records, "record")} in ${count(rooms, "room")}.`;
  if (intact) return notice("good", h("strong", {}, "Intact. "), checked);
  if (problem_count)
    return notice("bad", h("strong", {}, "Not intact. "), checked);
  return notice(
    "bad",
    h("strong", {}, "Incomplete. "),
    checked,
    ` ${count(unchecked.length, "archived room")} could not be checked here: run `,
    h("code", {}, "audit verify --archives DIR"),
    " where the files are.",
  );
}

/** @param {Verdict} verdict */
const details = ({ caveat, problems: found, problem_count, unchecked }) => [
  caveat && notice("warn", caveat),
  problem_count > found.length &&
    h(
      "p",
      { class: "muted" },
      `The first ${found.length} of ${count(problem_count, "problem")}.`,
    ),
  problems(found),
  table(
    ["Archived, and not checked"],
    unchecked.map((room) => [room]),
  ),
];

/** @param {string | undefined} room @param {AbortSignal} signal */
async function report(room, signal) {
  /** @type {Verdict} */
  const verdict = await get("verify", { room }, signal);
  return [headline(verdict), ...details(verdict)];
}

/** @type {import("./console-parts.js").View} */
export async function verify({ room, run }, signal) {
  return [
    h(
      "p",
      { class: "muted" },
      `Reads every record of ${room ? "this room" : "every room"}, and checks sequence, commits, hashes and lineage.`,
    ),
    // It may take minutes, so opening the tab does not start it.
    form("verify", { room, run: "true" }, run ? "Verify again" : "Verify now"),
    ...(run ? await attempt(() => report(room, signal)) : []),
  ];
}
