// Searching the events of one room or of all.

import { get, getText } from "./api.js";
import {
  action,
  badge,
  checkbox,
  count,
  field,
  form,
  link,
  notice,
  orFailure,
  pager,
  problemTable,
  roomLink,
  table,
  time,
} from "./console-parts.js";
import { inlineJson } from "./console-values.js";
import { h } from "./dom.js";

/** @import { RoomProblem, View, ViewParameters } from "./console-parts.js" */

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
 * @property {RoomProblem[]} unreadable
 * @property {string | null} similar_type
 * @property {string | null} next
 */

const CHECKOUT = "roomlog.Checkout";
const DAY_MS = 24 * 3600 * 1000;

const MATCHES_A_PAGE = 50;
const MATCHES_A_CSV_REQUEST = 10_000;
/** With it, a spreadsheet knows that a file is UTF-8. */
const BYTE_ORDER_MARK = "\ufeff";
/** A browser does not say when it has finished saving a file. */
const DOWNLOAD_WITHIN_MS = 60_000;

/** @param {Match} event */
export function nameOf(event) {
  return `${event.type} at ${event.at}`;
}

/** @param {Match} event */
export function eventLink(event, text = nameOf(event)) {
  const { room, at, type } = event;
  // A checkout has the address of the event that it went back to, so explaining
  // it would mislead.
  if (type === CHECKOUT) return link("branches", { room }, text);
  return link("explain", { room, at }, text);
}

/**
 * To a person, "until" a day includes that day. The server's is an instant, and
 * is not included.
 * @param {ViewParameters} parameters
 */
function searchOf(parameters) {
  const { until = "" } = parameters;
  const day = /^\d{4}-\d\d-\d\d$/.test(until) ? Date.parse(until) : NaN;
  if (Number.isNaN(day)) return parameters;
  return { ...parameters, until: new Date(day + DAY_MS).toISOString() };
}

/**
 * @param {Match} match
 * @param {boolean} showsRoom
 */
function matchRow(match, showsRoom) {
  const { room, at, type } = match;
  const event = [
    eventLink(match, at),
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

/** @param {number} rooms */
function unreadableNotice(rooms) {
  const text = `${count(rooms, "room")} could not be searched to the end.`;
  return notice("bad", text);
}

/**
 * A checkout is no event, so a search by its actor does not list it.
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function checkoutsNotice(parameters, signal) {
  const { room, actor, type, entity, field, after, since, until } = parameters;
  if (!actor || type || entity || field || after) return null;
  const wanted = { room, actor, since, until, type: CHECKOUT };

  /** @type {Page} */
  const page = await get("history", { ...searchOf(wanted), limit: 1 }, signal);
  if (page.matches.length === 0) return null;
  return notice(
    "warn",
    `${actor} has undone play. `,
    link("history", wanted, "Show their checkouts"),
  );
}

/**
 * @param {ViewParameters} parameters
 * @param {string} type
 */
function similarNotice(parameters, type) {
  return notice(
    "warn",
    "There is no such type. Did you mean ",
    link("history", { ...parameters, type }, type),
    "?",
  );
}

/**
 * Saves every page of the search as one file.
 * @param {ViewParameters} parameters
 */
async function download(parameters) {
  const parts = [BYTE_ORDER_MARK];
  let unreadable = 0;
  let after = "";
  do {
    const search = {
      ...searchOf(parameters),
      limit: MATCHES_A_CSV_REQUEST,
      after,
    };
    const { text, headers } = await getText("history.csv", search);
    parts.push(text);
    unreadable += Number(headers.get("roomlog-unreadable"));
    after = decodeURIComponent(headers.get("roomlog-next") ?? "");
  } while (after);

  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  h("a", { href, download: "events.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_WITHIN_MS);
  if (unreadable > 0) {
    throw new Error(
      `The file lacks what could not be read of ${count(unreadable, "room")}.`,
    );
  }
}

/** @param {ViewParameters} parameters */
function downloadButton(parameters) {
  const outcome = h("div");
  return [
    action("Download all as CSV", outcome, () => download(parameters)),
    outcome,
  ];
}

/**
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function results(parameters, signal) {
  /** @type {Page} */
  const page = await get(
    "history",
    { limit: MATCHES_A_PAGE, ...searchOf(parameters) },
    signal,
  );
  const hidesMatches = page.abandoned > 0 && parameters.all_branches !== "true";
  return [
    hidesMatches && abandonedNotice(parameters, page),
    page.archived_rooms > 0 && archivedNotice(page.archived_rooms),
    page.similar_type && similarNotice(parameters, page.similar_type),
    await checkoutsNotice(parameters, signal),
    page.unreadable.length > 0 && unreadableNotice(page.unreadable.length),
    problemTable(page.unreadable),
    matchTable(parameters, page),
    pager("history", parameters, page.next),
    page.matches.length > 0 && downloadButton(parameters),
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
    field("Since", "since", parameters.since, "YYYY-MM-DD, in UTC"),
    field("Until", "until", parameters.until, "YYYY-MM-DD, included"),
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
