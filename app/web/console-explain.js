// One event: why it happened, and what it changed.

import { get } from "./api.js";
import { branchThatAbandoned } from "./console-branches.js";
import { eventLink, nameOf } from "./console-history.js";
import {
  badge,
  facts,
  link,
  muted,
  notice,
  roomPath,
  table,
  time,
} from "./console-parts.js";
import { changeRow, commitAt } from "./console-state.js";
import { inlineJson, jsonBlock, sideOfChange } from "./console-values.js";
import { h } from "./dom.js";
import { stringify } from "./json.js";

/** @import { Branch } from "./console-branches.js" */
/** @import { Match } from "./console-history.js" */
/** @import { View } from "./console-parts.js" */
/** @import { Change, Commit } from "./console-state.js" */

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
 * @param {Match} event
 * @param {Commit} commit
 */
function stateLinks({ room, at }, { previous, end }) {
  return h(
    "p",
    { class: "row" },
    link("state", { room, at: end }, "State after its commit"),
    link("diff", { room, from: previous, to: end }, "What its commit changed"),
    at !== end && link("state", { room, at }, "State just after this event"),
  );
}

/**
 * @param {Match} event
 * @param {AbortSignal} signal
 */
async function abandonedNotice({ room, at }, signal) {
  /** @type {{branches: Branch[]}} */
  const { branches } = await get(roomPath(room, "branches"), {}, signal);
  const undoing = branchThatAbandoned(branches, at);
  if (!undoing) return null;
  return notice(
    "warn",
    `${undoing.actor} undid it at `,
    time(undoing.time),
    ", by going back to ",
    link("state", { room, at: undoing.parent }, undoing.parent),
    undoing.reason ? `: “${undoing.reason}”` : ", and gave no reason.",
  );
}

/** @param {Explanation} explanation */
function causeList({ event, causes }) {
  if (causes.length === 0) return h("p", {}, `A command from ${event.actor}.`);
  const items = causes.map((cause) =>
    h("li", {}, cause.summary, " ", cause.event && eventLink(cause.event)),
  );
  return h("ol", { class: "causes" }, items);
}

/** @param {Explanation} explanation */
function commitEvents({ event, commit }) {
  const items = commit.map((member) => {
    const isExplained = member.position === event.position;
    return isExplained ? h("strong", {}, nameOf(member)) : eventLink(member);
  });
  return h("p", { class: "row" }, items);
}

/**
 * @param {unknown} value
 * @param {unknown} other
 */
function side(value, other) {
  return value === null
    ? muted("Absent")
    : sideOfChange(value, other ?? undefined);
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
  const { event } = explanation;
  return [
    summaryCard(room, explanation),
    event.abandoned && (await abandonedNotice(event, signal)),
    stateLinks(event, await commitAt(room, event.at, signal)),
    h("h2", {}, "Why it happened"),
    causeList(explanation),
    h("h2", {}, "Its commit"),
    commitEvents(explanation),
    h("h2", {}, "Data"),
    jsonBlock(explanation.event.data),
    h("h2", {}, "Changes"),
    changeTable(explanation),
    h("h2", {}, "Entities"),
    entityTable(room, explanation),
  ];
}
