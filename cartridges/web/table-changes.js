// What differs between two of a GM's views, in the game's own words.

import { count } from "./controls.js";
import { own, personName } from "./table-state.js";
import {
  describeDeed,
  describeItems,
  describeRoll,
  quote,
  squareName,
} from "./table-words.js";

/** @import { Creature, Ground, LogLine, View } from "./table-state.js" */

/**
 * What one commit did.
 * @param {View | null} before
 * @param {View} after
 */
export function describeCommit(before, after) {
  const lines = after.story.lines - (before?.story.lines ?? 0);
  // Deeds leave from the front, and a finishing blow comes with no new line.
  const start = after.story.lines - lines;
  const known =
    before?.story.deeds.filter((deed) => deed.after === start) ?? [];
  const deeds = after.story.deeds
    .filter((deed) => deed.after >= start)
    .slice(known.length);
  if (deeds.length > 0) return deeds.map(describeDeed);

  const changes = [
    ...describeChanges(before, after),
    ...describeLasting(before, after),
  ];
  if (changes.length > 0) return changes;
  return after.log
    .slice(after.log.length - lines)
    .map((line) => describeLine(line, after));
}

/**
 * @param {LogLine} line
 * @param {View} view
 */
function describeLine(line, view) {
  if ("rolled" in line) return describeRoll(line.rolled, view);
  const { by, text } = line.said;
  return `${personName(by, view)} says ${quote(text ?? "")}.`;
}

/**
 * What differs between two views, of the things that a rewind takes back.
 * @param {View | null} before
 * @param {View} after
 */
export function describeChanges(before, after) {
  const changes = describeMap(before?.map ?? null, after.map);
  for (const [id, creature] of Object.entries(after.creatures)) {
    const was = own(before?.creatures, id);
    if (was) {
      changes.push(...describeCreature(was, creature, after));
    } else {
      changes.push(
        `${creature.name} comes onto the table${creature.health === "dead" ? ", dead" : ""}.`,
      );
    }
  }
  for (const [id, { name }] of Object.entries(before?.creatures ?? {})) {
    if (!own(after.creatures, id)) changes.push(`${name} leaves the table.`);
  }

  const { round, active } = after.turns;
  const wasFighting = Boolean(before?.turns.round);
  if (wasFighting !== round > 0) {
    changes.push(wasFighting ? "The fight is off." : "The fight is on.");
  }
  if (
    active &&
    (round !== before?.turns.round || active !== before.turns.active)
  ) {
    changes.push(
      `It is the turn of ${after.creatures[active].name}, in round ${round}.`,
    );
  }
  return changes;
}

/**
 * @param {Creature} was
 * @param {Creature} now
 * @param {View} view
 */
function describeCreature(was, now, view) {
  const { name } = now;
  /** @param {(creature: Creature) => unknown} part */
  const differs = (part) =>
    JSON.stringify(part(was)) !== JSON.stringify(part(now));
  const hitPoints = count(now.sheet?.hp ?? 0, "hit point");
  const changes = [];

  if (now.health === "dead" && was.health !== "dead") {
    changes.push(`${name} is dead.`);
  } else if (was.health === "dead" && now.health !== "dead") {
    changes.push(`${name} is alive again, with ${hitPoints}.`);
  } else if (differs(({ sheet }) => sheet?.hp)) {
    changes.push(`${name} has ${hitPoints}, not ${was.sheet?.hp}.`);
  }

  if (differs(({ cell }) => cell)) {
    changes.push(`${name} moves to ${squareName(now.cell)}.`);
  }
  if (differs(({ hidden }) => hidden)) {
    changes.push(`${name} is ${now.hidden ? "hidden" : "revealed"}.`);
  }
  if (differs(({ senses }) => senses)) {
    changes.push(`The senses of ${name} change.`);
  }
  if (differs(({ sheet }) => sheet?.inventory)) {
    changes.push(`${name} carries ${describeItems(now)}.`);
  }
  if (differs(({ conditions }) => conditions)) {
    changes.push(
      `${name} is ${now.conditions.join(" and ") || `no longer ${was.conditions.join(" or ")}`}.`,
    );
  }
  if (differs(({ player }) => player)) {
    changes.push(
      `${name} is played by ${now.player ? personName(now.player, view) : "the GM"}.`,
    );
  }
  return changes;
}

/**
 * @param {Ground | null} was
 * @param {Ground | null} now
 */
function describeMap(was, now) {
  if (!now) return was ? ["There is no map."] : [];
  if (
    was?.scene !== now.scene ||
    was.rows.join().length !== now.rows.join().length
  ) {
    return [
      `The map is ${was ? "another" : "a new"} one, of ${now.rows[0].length} by ${now.rows.length}.`,
    ];
  }

  const changes = [];
  const doors = new Set(now.doors.map(squareName));
  const oldDoors = new Set(was.doors.map(squareName));
  let squares = 0;
  for (const [y, row] of now.rows.entries()) {
    for (const [x, symbol] of [...row].entries()) {
      const place = squareName({ x, y });
      if (doors.has(place) !== oldDoors.has(place)) {
        changes.push(
          `There is ${doors.has(place) ? "a" : "no"} door at ${place}.`,
        );
      } else if (symbol !== was.rows[y][x] && doors.has(place)) {
        changes.push(
          `The door at ${place} ${symbol === "#" ? "closes" : "opens"}.`,
        );
      } else if (symbol !== was.rows[y][x]) {
        squares += 1;
      }
    }
  }

  if (squares > 0) {
    changes.push(`The walls change in ${count(squares, "square")}.`);
  }
  if (JSON.stringify(was.lights) !== JSON.stringify(now.lights)) {
    changes.push("The lights change.");
  }
  if (was.daylight !== now.daylight) {
    changes.push(now.daylight ? "It is day." : "It is dark.");
  }
  return changes;
}

/**
 * What differs of the things that outlive a rewind.
 * @param {View | null} before
 * @param {View} after
 */
function describeLasting(before, after) {
  const changes = [];
  if (after.title !== (before?.title ?? "")) {
    changes.push(`The campaign is called ${quote(after.title)}.`);
  }
  for (const title of Object.keys({ ...before?.notes, ...after.notes })) {
    const text = own(after.notes, title);
    if (text !== own(before?.notes, title)) {
      changes.push(
        `The note ${quote(title)} is ${text ? "written" : "removed"}.`,
      );
    }
  }
  for (const actor of Object.keys({ ...after.seats, ...after.names })) {
    const seat = own(after.seats, actor);
    if (seat !== own(before?.seats, actor)) {
      changes.push(
        `${personName(actor, after)} ${seat ? "joins" : "is dismissed"}.`,
      );
    } else if (own(after.names, actor) !== own(before?.names, actor)) {
      changes.push(`${personName(actor, after)} takes that name.`);
    }
  }
  return changes;
}
