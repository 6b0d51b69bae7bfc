// Each projection's lag and workers, and the rooms that it has parked.

import { get, post, query } from "./api.js";
import {
  action,
  badge,
  count,
  duration,
  hint,
  muted,
  number,
  refresh,
  roomLink,
  table,
} from "./console-parts.js";
import { isOperator } from "./console-session.js";
import { h } from "./dom.js";

/** @import { View } from "./console-parts.js" */

/**
 * @typedef {object} Parked
 * @property {string} room
 * @property {string} place
 * @property {string} cause
 * @property {number} attempts
 * @property {number} retry_in_seconds
 */

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {number} version
 * @property {string} state
 * @property {number} lag
 * @property {number} lag_seconds
 * @property {number} parked
 * @property {Record<string, number>} holders
 * @property {Parked[]} parked_rooms
 * @property {number} lacking
 * @property {string[]} lacking_rooms
 * @property {boolean} holds_back_feed
 */

/** @param {Status} status */
function lagText({ lag, lag_seconds }) {
  if (!lag) return "Caught up";
  return `${count(lag, "record")}, ${duration(lag_seconds)}`;
}

/** @param {Status} status */
function workerList({ holders }) {
  const workers = Object.entries(holders);
  if (workers.length === 0) return muted("None at work");
  return workers.map(([worker, partitions]) =>
    h("div", {}, `${worker}: ${count(partitions, "partition")}`),
  );
}

/** @param {Status} status */
function parkedCount({ name, parked }) {
  if (!parked) return 0;
  return [
    badge(number(parked), "bad"),
    " ",
    ...(isOperator() ? retryButton("Retry all", name) : []),
  ];
}

/** @param {Status[]} statuses */
function statusTable(statuses) {
  const headings = [
    "Name",
    "Version",
    "State",
    "Lag",
    "Parked rooms",
    "Workers",
  ];
  const rows = statuses.map((status) => [
    status.name,
    status.version || "subscription",
    badge(status.state, status.state === "live" ? "good" : ""),
    lagText(status),
    parkedCount(status),
    workerList(status),
  ]);
  return table(headings, rows, "There are no projections.");
}

/**
 * @param {string} label
 * @param {string} projection
 * @param {string} [room]
 */
function retryButton(label, projection, room) {
  const outcome = h("div");
  const path = `projections/${encodeURIComponent(projection)}/retry`;
  const retry = () => post(path + query({ room })).then(refresh);
  return [action(label, outcome, retry), outcome];
}

/**
 * @param {string} projection
 * @param {Parked} parked
 */
function parkedRow(projection, parked) {
  return [
    projection,
    // An ordered fold can fail with no one room to blame.
    parked.room && roomLink(parked.room),
    parked.place,
    parked.cause,
    parked.attempts,
    [
      duration(parked.retry_in_seconds),
      " ",
      ...(isOperator()
        ? retryButton("Retry now", projection, parked.room)
        : []),
    ],
  ];
}

/** @param {Status[]} statuses */
function parkedSection(statuses) {
  const rows = [];
  let total = 0;
  for (const status of statuses) {
    total += status.parked;
    for (const parked of status.parked_rooms) {
      rows.push(parkedRow(status.name, parked));
    }
  }

  const headings = [
    "Projection",
    "Room",
    "Place",
    "Cause",
    "Attempts",
    "Next try in",
  ];
  const isPartial = total > rows.length;
  return [
    h("h2", {}, "Parked rooms"),
    isPartial && hint(`The first ${number(rows.length)} of ${number(total)}.`),
    table(headings, rows, "No room is parked."),
  ];
}

/** @param {Status} status */
function notes({ name, version, lacking, lacking_rooms, holds_back_feed }) {
  const build = version ? `${name} version ${version}` : name;
  const more = lacking > lacking_rooms.length ? ", …" : "";
  return [
    lacking > 0 &&
      hint(
        `${build} lacks rows of ${count(lacking, "archived room")}: ${lacking_rooms.join(", ")}${more}`,
      ),
    holds_back_feed &&
      hint(`${build} holds the feed back, and no worker runs it.`),
  ];
}

/** @type {View} */
export async function projections(_parameters, signal) {
  /** @type {{projections: Status[]}} */
  const { projections: statuses } = await get("projections", {}, signal);
  return [
    statusTable(statuses),
    ...statuses.flatMap(notes),
    ...parkedSection(statuses),
  ];
}
