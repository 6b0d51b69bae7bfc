// Searching the events of one room or of all.

import { get } from "./api.js";
import {
  badge,
  checkbox,
  count,
  field,
  form,
  inlineJson,
  link,
  notice,
  orFailure,
  pager,
  roomLink,
  table,
  time,
} from "./console-parts.js";

/** @import { View, ViewParameters } from "./console-parts.js" */

/**
 * @typedef {object} Match
 * @property {string} room
 * @property {string} at
 * @property {number} position
 * @property {string} time
 * @property {string} actor
 * @property {string} type
 * @property {number} version
 * @property {unknown} data
 * @property {string} command
 * @property {string | null} cause
 * @property {string[]} entities
 * @property {boolean} abandoned
 */

/**
 * @typedef {object} Page
 * @property {Match[]} matches
 * @property {number} abandoned
 * @property {number} archived_rooms
 * @property {string | null} next
 */

/**
 * @param {Match} match
 * @param {boolean} showsRoom
 */
function matchRow(match, showsRoom) {
  const { room, at, type } = match;
  // A checkout has the address of the event that it went back to, so explaining
  // it would mislead.
  const view = type === "roomlog.Checkout" ? "branches" : "explain";
  const event = [
    link(view, { room, at }, at),
    " ",
    match.abandoned && badge("abandoned", "warn"),
  ];

  const cells = [
    event,
    time(match.time),
    match.actor,
    type,
    inlineJson(match.data),
  ];
  return showsRoom ? [roomLink(room), ...cells] : cells;
}

/**
 * @param {ViewParameters} parameters
 * @param {Page} page
 */
function matchTable(parameters, page) {
  const showsRoom = !parameters.room;
  const headings = ["Event", "Time", "Actor", "Type", "Data"];
  if (showsRoom) headings.unshift("Room");

  const rows = page.matches.map((match) => matchRow(match, showsRoom));
  const ifEmpty = page.next
    ? "Nothing matches so far; there is more to search."
    : "Nothing matches.";
  return table(headings, rows, ifEmpty);
}

/**
 * @param {ViewParameters} parameters
 * @param {Page} page
 */
function abandonedNotice(parameters, page) {
  const matchesLie = count(
    page.abandoned,
    "more match lies",
    "more matches lie",
  );
  const hasOtherPages = page.next || parameters.after;
  const scope = hasOtherPages ? ", within this page’s range" : "";
  const widened = { ...parameters, after: null, all_branches: "true" };
  return notice(
    "warn",
    `${matchesLie} in abandoned history${scope}. `,
    link("history", widened, "Show all branches"),
  );
}

/** @param {number} rooms */
function archivedNotice(rooms) {
  const roomsAre = count(rooms, "archived room is", "archived rooms are");
  return notice("warn", `${roomsAre} not searched.`);
}

/**
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function results(parameters, signal) {
  /** @type {Page} */
  const page = await get("history", { limit: 50, ...parameters }, signal);
  const hidesMatches = page.abandoned > 0 && parameters.all_branches !== "true";
  return [
    hidesMatches && abandonedNotice(parameters, page),
    page.archived_rooms > 0 && archivedNotice(page.archived_rooms),
    matchTable(parameters, page),
    pager("history", parameters, page.next),
  ];
}

/** @param {ViewParameters} parameters */
function searchForm(parameters) {
  return form(
    "history",
    { limit: parameters.limit },
    "Search",
    field("Room", "room", parameters.room, "every room"),
    field("Actor", "actor", parameters.actor),
    field("Entity", "entity", parameters.entity),
    field("Type", "type", parameters.type),
    field("Since", "since", parameters.since, "YYYY-MM-DD"),
    field("Until", "until", parameters.until, "YYYY-MM-DD"),
    field("Payload field", "field", parameters.field, "path=value"),
    checkbox("All branches", "all_branches", parameters.all_branches),
    checkbox("As stored", "raw", parameters.raw),
  );
}

/** @type {View} */
export async function history(parameters, signal) {
  const content = await orFailure(results(parameters, signal));
  return [searchForm(parameters), ...content];
}
