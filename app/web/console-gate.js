// The gate's verdict on the binary that serves this page.

import { get } from "./api.js";
import {
  checkbox,
  empty,
  facts,
  field,
  form,
  hint,
  notice,
  number,
  orFailure,
  problemTable,
  readdress,
  roomLink,
  time,
} from "./console-parts.js";
import { keepResult, keptResult } from "./console-session.js";
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { RoomProblem, View, ViewParameters } from "./console-parts.js" */

/**
 * @typedef {object} Verdict
 * @property {boolean} go
 * @property {string[]} reasons
 * @property {string[] | null} one_way
 * @property {string[]} slowest_rooms
 * @property {number} rooms
 * @property {number} ready
 * @property {number} will_replay
 * @property {number} unloadable
 * @property {number} untried
 * @property {number} sampled
 * @property {number} mismatched
 * @property {RoomProblem[]} problems
 */

/** @param {string[]} texts */
function list(texts) {
  return h(
    "ul",
    {},
    texts.map((text) => h("li", {}, text)),
  );
}

/** @param {Verdict} verdict */
function headline({ go, reasons }) {
  if (go) {
    return notice(
      "good",
      h("strong", {}, "Go. "),
      "It can load every room in scope.",
    );
  }
  return notice("bad", h("strong", {}, "No-go. "), list(reasons));
}

/** @param {Verdict} verdict */
function oneWayNotice({ one_way }) {
  if (!one_way) return hint("Whether there is a way back is not known.");
  if (one_way.length === 0) return null;
  return notice(
    "warn",
    h("strong", {}, "One-way. "),
    "It can write what the binary in production cannot read:",
    list(one_way),
  );
}

/**
 * @param {Verdict} verdict
 * @returns {Child[]}
 */
export function verdictReport(verdict) {
  const slowest = verdict.slowest_rooms.map(roomLink);
  return [
    headline(verdict),
    oneWayNotice(verdict),
    facts({
      Rooms: number(verdict.rooms),
      Ready: number(verdict.ready),
      "Will replay": number(verdict.will_replay),
      Unloadable: number(verdict.unloadable),
      Untried: number(verdict.untried),
      "Compared with replay": number(verdict.sampled),
      Mismatched: number(verdict.mismatched),
    }),
    slowest.length > 0 &&
      h("p", { class: "row" }, "The longest replays:", slowest),
    problemTable(verdict.problems),
  ];
}

/** @param {string} name A kept result's. */
function report(name) {
  const verdict = keptResult(name);
  if (!verdict) {
    return [
      empty("That verdict was kept in another tab, or for someone else."),
    ];
  }
  return [
    h(
      "section",
      { class: "card" },
      h("h2", {}, "At ", time(verdict.answeredAt)),
      ...verdictReport(verdict),
    ),
  ];
}

/**
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function runAndReport(parameters, signal) {
  const result = keepResult(await get("gate", parameters, signal));
  if (!signal.aborted) readdress("gate", { ...parameters, result });
  return report(result);
}

/** @param {ViewParameters} parameters */
function gateForm({ active_within, all, cartridge, max_tail, min_ready }) {
  return form(
    "gate",
    { run: "true" },
    "Run the gate",
    field("Rooms active within", "active_within", active_within, "30d"),
    field("Cartridge", "cartridge", cartridge, "every cartridge"),
    field("Longest ready tail, in events", "max_tail", max_tail, "1000"),
    field("Least share ready, in percent", "min_ready", min_ready, "100"),
    checkbox("All rooms", "all", all),
  );
}

/** @type {View} */
export async function gate({ run, result, ...parameters }, signal) {
  /** @type {Child[]} */
  let content = result ? report(result) : [];
  if (run) content = await orFailure(runAndReport(parameters, signal));
  return [
    hint(
      "Loads every room in scope as a host would. The verdict is on the binary that serves this page. " +
        "That on a new binary is under Releases, once it has run snapshots gate.",
    ),
    gateForm(parameters),
    ...content,
  ];
}
