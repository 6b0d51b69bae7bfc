// The gate's verdict on the binary that serves this page.

import { get } from "./api.js";
import {
  facts,
  field,
  form,
  hint,
  notice,
  number,
  orFailure,
  problemTable,
} from "./console-parts.js";
import { h } from "./dom.js";

/** @import { RoomProblem, View, ViewParameters } from "./console-parts.js" */

/**
 * @typedef {object} Verdict
 * @property {boolean} go
 * @property {string[]} reasons
 * @property {number} rooms
 * @property {number} ready
 * @property {number} will_replay
 * @property {number} unloadable
 * @property {number} untried
 * @property {number} sampled
 * @property {number} mismatched
 * @property {RoomProblem[]} problems
 */

/** @param {Verdict} verdict */
function headline({ go, reasons }) {
  if (go) {
    return notice(
      "good",
      h("strong", {}, "Go. "),
      "This binary can load every room in scope.",
    );
  }
  const items = reasons.map((reason) => h("li", {}, reason));
  return notice("bad", h("strong", {}, "No-go. "), h("ul", {}, items));
}

/**
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function gateReport(parameters, signal) {
  /** @type {Verdict} */
  const verdict = await get("gate", parameters, signal);
  const counts = facts({
    Rooms: number(verdict.rooms),
    Ready: number(verdict.ready),
    "Will replay": number(verdict.will_replay),
    Unloadable: number(verdict.unloadable),
    Untried: number(verdict.untried),
    "Compared with replay": number(verdict.sampled),
    Mismatched: number(verdict.mismatched),
  });
  return [
    headline(verdict),
    h("div", { class: "card" }, counts),
    problemTable(verdict.problems),
  ];
}

/** @param {ViewParameters} parameters */
function gateForm({ active_since, max_tail, min_ready }) {
  return form(
    "gate",
    { run: "true" },
    "Run the gate",
    field("Rooms active since", "active_since", active_since, "any time"),
    field("Longest ready tail, in events", "max_tail", max_tail, "1000"),
    field("Least share ready, in percent", "min_ready", min_ready, "100"),
  );
}

/** @type {View} */
export async function gate({ run, ...parameters }, signal) {
  const content = run ? await orFailure(gateReport(parameters, signal)) : [];
  return [
    hint(
      "Loads every room in scope as a host would, and writes nothing. " +
        "The verdict is on the binary that serves this page.",
    ),
    gateForm(parameters),
    ...content,
  ];
}
