import { get } from "./api.js";
import { attempt, count, form, notice, problems, table } from "./console-parts.js";
import { h } from "./dom.js";

/**
 * @typedef {{intact: boolean, rooms: number, records: number, problem_count: number, caveat: string | null,
 *   problems: import("./console-parts.js").RoomProblem[], unchecked: string[]}} Verdict
 */

/** @param {Verdict} verdict */
const report = ({ intact, rooms, records, caveat, problems: found, problem_count, unchecked }) => [
  notice(intact ? "good" : "bad", h("strong", {}, intact ? "Intact. " : "Not intact. "),
    `Checked ${count(records, "record")} in ${count(rooms, "room")}.`),
  caveat && notice("warn", caveat),
  problem_count > found.length && h("p", { class: "muted" }, `The first ${found.length} of ${count(problem_count, "problem")}.`),
  problems(found),
  table(["Archived, and not checked"], unchecked.map((room) => [room])),
];

/** @type {import("./console-parts.js").View} */
export async function verify({ room, run }, signal) {
  return [
    h("p", { class: "muted" }, `Reads every record of ${room ? "this room" : "every room"}, and checks sequence, commits, hashes and lineage.`),
    // It may take minutes, so opening the tab does not start it.
    form("verify", { room, run: "true" }, run ? "Verify again" : "Verify now"),
    ...(run ? await attempt(async () => report(await get("verify", { room }, signal))) : []),
  ];
}
