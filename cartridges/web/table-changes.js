// What differs between two of a GM's views, in the game's own words.

import { count } from "./controls.js";
import { personName, valueAt } from "./table-state.js";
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
  const oldLines = before?.story.lines ?? 0;
  const newLines = after.story.lines - oldLines;
  // A view has only the latest deeds, so they are told apart by their place in
  // the log. A finishing blow adds no line, so several can have one place.
  const known =
    before?.story.deeds.filter((deed) => deed.after === oldLines) ?? [];
  const deeds = after.story.deeds
    .filter((deed) => deed.after >= oldLines)
    .slice(known.length);
  if (deeds.length > 0) return deeds.map(describeDeed);

  const changes = [
    ...describeChanges(before, after),
    ...describeLasting(before, after),
  ];
  if (changes.length > 0) return changes;
  return after.log
    .slice(after.log.length - newLines)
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
    const was = valueAt(before?.creatures, id);
    if (was) {
      changes.push(...describeCreature(was, creature, after));
    } else {
      const state = creature.health === "dead" ? ", dead" : "";
      changes.push(`${creature.name} comes onto the table${state}.`);
    }
  }
  for (const [id, { name }] of Object.entries(before?.creatures ?? {})) {
    if (!valueAt(after.creatures, id)) {
      changes.push(`${name} leaves the table.`);
    }
  }

  const { round, active } = after.turns;
  const wasFighting = Boolean(before?.turns.round);
  const isFighting = round > 0;
  if (wasFighting !== isFighting) {
    changes.push(isFighting ? "The fight is on." : "The fight is off.");
  }
  const isSameTurn =
    round === before?.turns.round && active === before.turns.active;
  if (active && !isSameTurn) {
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
    const gone = `no longer ${was.conditions.join(" or ")}`;
    changes.push(`${name} is ${now.conditions.join(" and ") || gone}.`);
  }
  if (differs(({ player }) => player)) {
    const player = now.player ? personName(now.player, view) : "the GM";
    changes.push(`${name} is played by ${player}.`);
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
      const isDoor = doors.has(place);
      const hasChanged = symbol !== was.rows[y][x];
      if (isDoor !== oldDoors.has(place)) {
        changes.push(`There is ${isDoor ? "a" : "no"} door at ${place}.`);
      } else if (hasChanged && isDoor) {
        const verb = symbol === "#" ? "closes" : "opens";
        changes.push(`The door at ${place} ${verb}.`);
      } else if (hasChanged) {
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
    const text = valueAt(after.notes, title);
    if (text !== valueAt(before?.notes, title)) {
      changes.push(
        `The note ${quote(title)} is ${text ? "written" : "removed"}.`,
      );
    }
  }
  for (const actor of Object.keys({ ...after.seats, ...after.names })) {
    const seat = valueAt(after.seats, actor);
    if (seat !== valueAt(before?.seats, actor)) {
      changes.push(
        `${personName(actor, after)} ${seat ? "joins" : "is dismissed"}.`,
      );
    } else if (valueAt(after.names, actor) !== valueAt(before?.names, actor)) {
      changes.push(`${personName(actor, after)} takes that name.`);
    }
  }
  return changes;
}
