// One event: why it happened, and what it changed.

import { get } from "./api.js";
import {
  badge,
  facts,
  inlineJson,
  jsonBlock,
  link,
  muted,
  previous,
  roomPath,
  table,
  time,
} from "./console-parts.js";
import { changeRow } from "./console-state.js";
import { h } from "./dom.js";
import { stringify } from "./json.js";

/** @import { Match } from "./console-history.js" */
/** @import { View } from "./console-parts.js" */
/** @import { Change } from "./console-state.js" */

/** @typedef {{cause: string, summary: string, event: Match | null}} Cause */

/**
 * @typedef {object} Explanation
 * @property {Match} event
 * @property {Match[]} commit
 * @property {string} cartridge_version
 * @property {number} stored_version
 * @property {string} hash
 * @property {Cause[]} causes
 * @property {Record<string, {before: unknown, after: unknown}>} entities
 * @property {Change[]} changes
 */

/** @param {Match} event */
function nameOf(event) {
  return `${event.type} at ${event.at}`;
}

/**
 * @param {string | undefined} room
 * @param {Match} event
 */
function eventLink(room, event) {
  return link("explain", { room, at: event.at }, nameOf(event));
}

/**
 * @param {string | undefined} room
 * @param {Explanation} explanation
 */
function summaryCard(room, { event, stored_version, cartridge_version, hash }) {
  const title = h(
    "h2",
    {},
    `${nameOf(event)} `,
    event.abandoned && badge("abandoned", "warn"),
  );
  const details = facts({
    Actor: link("history", { room, actor: event.actor }, event.actor),
    Time: time(event.time),
    Command: h("code", {}, event.command),
    "Journal position": event.position,
    "Event version": `${event.version}, stored as ${stored_version}`,
    "Cartridge version": cartridge_version,
    Hash: h("code", {}, hash),
  });
  return h("section", { class: "card" }, title, details);
}

/**
 * @param {string | undefined} room
 * @param {Match} event
 */
function stateLinks(room, { at }) {
  return h(
    "p",
    { class: "row" },
    link("state", { room, at }, "State after it"),
    link("diff", { room, from: previous(at), to: at }, "What it changed"),
  );
}

/**
 * @param {string | undefined} room
 * @param {Explanation} explanation
 */
function causeList(room, { event, causes }) {
  if (causes.length === 0) return h("p", {}, `A command from ${event.actor}.`);
  const items = causes.map((cause) =>
    h(
      "li",
      {},
      cause.summary,
      " ",
      cause.event && eventLink(room, cause.event),
    ),
  );
  return h("ol", { class: "causes" }, items);
}

/**
 * @param {string | undefined} room
 * @param {Explanation} explanation
 */
function commitEvents(room, { event, commit }) {
  const items = commit.map((member) => {
    const isExplained = member.position === event.position;
    if (isExplained) return h("strong", {}, nameOf(member));
    return eventLink(room, member);
  });
  return h("p", { class: "row" }, items);
}

/**
 * One side of a change, with the lines that the other lacks marked.
 * @param {unknown} value
 * @param {unknown} other
 */
function side(value, other) {
  if (value === null || value === undefined) return muted("Absent");

  const otherLines = new Set(stringify(other, 2).split("\n"));
  const content = [];
  for (const line of stringify(value, 2).split("\n")) {
    content.push(otherLines.has(line) ? line : h("mark", {}, line));
    content.push("\n");
  }
  return h("pre", {}, content);
}

/**
 * @param {string | undefined} room
 * @param {Explanation} explanation
 */
function entityTable(room, { entities }) {
  const rows = Object.entries(entities).map(([entity, { before, after }]) => {
    const name = link("history", { room, entity }, entity);
    if (stringify(before) === stringify(after)) {
      return [name, inlineJson(before), muted("Unchanged")];
    }
    return [name, side(before, after), side(after, before)];
  });
  const headings = ["Entity", "Before", "After"];
  return table(headings, rows, "It touches none.", "sides");
}

/** @param {Explanation} explanation */
function changeTable({ changes }) {
  const headings = ["Change", "Path", "Before", "After"];
  return table(headings, changes.map(changeRow), "It changes nothing.");
}

/** @type {View} */
export async function explain({ room, at }, signal) {
  /** @type {Explanation} */
  const explanation = await get(roomPath(room, "explain"), { at }, signal);
  return [
    summaryCard(room, explanation),
    stateLinks(room, explanation.event),
    h("h2", {}, "Why it happened"),
    causeList(room, explanation),
    h("h2", {}, "Its commit"),
    commitEvents(room, explanation),
    h("h2", {}, "Data"),
    jsonBlock(explanation.event.data),
    h("h2", {}, "Changes"),
    changeTable(explanation),
    h("h2", {}, "Entities"),
    entityTable(room, explanation),
  ];
}
