// A room's state at one position, and the difference between two.

import { get } from "./api.js";
import {
  badge,
  checkbox,
  field,
  form,
  inlineJson,
  jsonBlock,
  link,
  orFailure,
  previous,
  roomPath,
  seqOf,
  table,
} from "./console-parts.js";
import { h } from "./dom.js";

/** @import { View } from "./console-parts.js" */

/**
 * @typedef {object} Change
 * @property {string} op
 * @property {string} path
 * @property {unknown} [value]
 * @property {unknown} [was]
 */

/** @type {Record<string, string>} */
const CHANGE_TONES = { add: "good", remove: "bad", replace: "warn" };

/**
 * @param {string | undefined} room
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
async function headOf(room, signal) {
  if (!room) throw new Error("Name a room.");
  const { rooms } = await get("rooms", { room }, signal);
  return rooms[0].at;
}

/**
 * @param {string | undefined} room
 * @param {string} at
 */
function positionLinks(room, at) {
  return h(
    "p",
    { class: "row" },
    link("state", { room, at: previous(at) }, "One event earlier"),
    link("explain", { room, at }, "Explain the last event"),
    link("diff", { room, from: at }, "Diff with current"),
  );
}

/**
 * @param {string | undefined} room
 * @param {string} at
 * @param {{as?: string, role?: string}} viewer Whose view to show, if anyone's.
 * @param {AbortSignal} signal
 */
async function stateReport(room, at, viewer, signal) {
  const query = { at, ...viewer };
  const roomState = await get(roomPath(room, "state"), query, signal);
  return [seqOf(at) > 0 && positionLinks(room, at), jsonBlock(roomState)];
}

/** @type {View} */
export async function state(parameters, signal) {
  const { room } = parameters;
  const at = parameters.at || (await headOf(room, signal));
  const role = parameters.gm === "true" ? "gm" : "player";
  const viewer = parameters.as ? { as: parameters.as, role } : {};
  const content = await orFailure(stateReport(room, at, viewer, signal));

  const fields = [
    field("Position", "at", at, "branch@seq"),
    field("As seen by", "as", parameters.as, "actor"),
    checkbox("As a GM", "gm", parameters.gm),
  ];
  return [form("state", { room }, "Show", ...fields), ...content];
}

/** @param {Change} change */
export function changeRow({ op, path, value, was }) {
  return [
    badge(op, CHANGE_TONES[op]),
    h("code", {}, path),
    op !== "add" && inlineJson(was),
    op !== "remove" && inlineJson(value),
  ];
}

/**
 * @param {string | undefined} room
 * @param {string} from
 * @param {string} to
 * @param {AbortSignal} signal
 */
async function diffReport(room, from, to, signal) {
  /** @type {{changes: Change[]}} */
  const { changes } = await get(roomPath(room, "diff"), { from, to }, signal);
  const headings = ["Change", "Path", `At ${from}`, `At ${to}`];
  const rows = changes.map(changeRow);
  return [table(headings, rows, "The two states are the same.")];
}

/** @type {View} */
export async function diff(parameters, signal) {
  const { room } = parameters;
  const to = parameters.to || (await headOf(room, signal));
  const from = parameters.from || previous(to);
  const content = await orFailure(diffReport(room, from, to, signal));

  const fromField = field("From", "from", from, "branch@seq");
  const toField = field("To", "to", to, "branch@seq");
  return [form("diff", { room }, "Compare", fromField, toField), ...content];
}
