// Stepping through a room by commits, and the difference between two positions.

import { get } from "./api.js";
import { eventLink } from "./console-history.js";
import {
  badge,
  checkbox,
  field,
  form,
  link,
  muted,
  notice,
  orFailure,
  roomPath,
  seqOf,
  table,
  time,
} from "./console-parts.js";
import { inlineJson, jsonBlock, sideOfChange } from "./console-values.js";
import { h } from "./dom.js";

/** @import { Match } from "./console-history.js" */
/** @import { View, ViewParameters } from "./console-parts.js" */

/**
 * @typedef {object} Change
 * @property {string} op
 * @property {string} path
 * @property {unknown} [value]
 * @property {unknown} [was]
 */

/**
 * @typedef {object} Commit
 * @property {string} end
 * @property {string | null} previous
 * @property {string | null} next
 * @property {Match[]} events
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
 * @param {AbortSignal} signal
 * @returns {Promise<Commit>}
 */
export function commitAt(room, at, signal) {
  return get(roomPath(room, "commit"), { at }, signal);
}

/**
 * Each keeps the viewer.
 * @param {ViewParameters} parameters
 * @param {Commit} commit
 */
function stepLinks(parameters, { end, previous, next }) {
  const { room } = parameters;
  /** @type {(at: string | null, label: string) => HTMLElement} */
  const step = (at, label) =>
    at ? link("state", { ...parameters, at }, label) : muted(label);
  return h(
    "p",
    { class: "row" },
    step(previous, "Previous commit"),
    step(next, "Next commit"),
    previous &&
      link(
        "diff",
        { room, from: previous, to: end },
        "What this commit changed",
      ),
    link("diff", { room, from: end }, "Diff with current"),
  );
}

/** @param {Commit} commit */
function commitTable({ events }) {
  const rows = events.map((event) => [
    eventLink(event),
    time(event.time),
    event.actor,
    inlineJson(event.data),
  ]);
  const headings = ["Event", "Time", "Actor", "Data"];
  return table(
    headings,
    rows,
    "This is the start of the room, before any event.",
  );
}

/**
 * @param {ViewParameters} parameters
 * @param {string} at
 * @param {AbortSignal} signal
 */
async function stateReport(parameters, at, signal) {
  const { room, as, gm } = parameters;
  const viewer = as ? { as, role: gm === "true" ? "gm" : "player" } : {};
  const commit = await commitAt(room, at, signal);
  const shown = await get(
    roomPath(room, "state"),
    { at, inside: "true", ...viewer },
    signal,
  );

  const isInside = seqOf(at) < seqOf(commit.end);
  return [
    stepLinks(parameters, commit),
    isInside &&
      notice(
        "warn",
        "This is inside a commit, so nobody saw it. The commit ends at ",
        link("state", { ...parameters, at: commit.end }, commit.end),
        ".",
      ),
    commitTable(commit),
    h("h2", {}, as ? `What ${as} sees` : "The state"),
    jsonBlock(shown),
  ];
}

/** @type {View} */
export async function state(parameters, signal) {
  const { room } = parameters;
  const at = parameters.at || (await headOf(room, signal));
  const content = await orFailure(stateReport(parameters, at, signal));

  const fields = [
    field("Position", "at", at, "branch@seq"),
    field("As seen by", "as", parameters.as, "actor"),
    checkbox("As a GM", "gm", parameters.gm),
  ];
  return [form("state", { room }, "Show", ...fields), ...content];
}

/** @param {Change} change */
export function changeRow({ op, path, value, was }) {
  const before = op === "add" ? undefined : (was ?? null);
  const after = op === "remove" ? undefined : (value ?? null);
  return [
    badge(op, CHANGE_TONES[op]),
    h("code", {}, path),
    before !== undefined && sideOfChange(before, after),
    after !== undefined && sideOfChange(after, before),
  ];
}

/**
 * @param {ViewParameters} parameters
 * @param {string} to
 * @param {AbortSignal} signal
 */
async function diffReport({ room, from }, to, signal) {
  from ||= (await commitAt(room, to, signal)).previous ?? to;
  /** @type {{changes: Change[]}} */
  const { changes } = await get(
    roomPath(room, "diff"),
    { from, to, inside: "true" },
    signal,
  );
  const headings = ["Change", "Path", `At ${from}`, `At ${to}`];
  return [
    table(headings, changes.map(changeRow), "The two states are the same."),
  ];
}

/** @type {View} */
export async function diff(parameters, signal) {
  const { room, from } = parameters;
  const to = parameters.to || (await headOf(room, signal));
  const content = await orFailure(diffReport(parameters, to, signal));

  const fromField = field("From", "from", from, "the commit before");
  const toField = field("To", "to", to, "branch@seq");
  return [form("diff", { room }, "Compare", fromField, toField), ...content];
}
