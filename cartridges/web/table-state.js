// What the table's parts share: the view, and who is selected and acting.

/** @import { Room } from "./client.js" */
/** @import { Act } from "./seat.js" */

/** @typedef {{x: number, y: number}} Cell */
/** @typedef {{count: number, sides: number, bonus: number}} Dice */
/** @typedef {{sides: number, faces: number[], bonus: number}} Roll */
/** @typedef {{by: string, text: string | null}} Said */
/** @typedef {{by: string, purpose: string, roll: Roll}} Rolled */
/** @typedef {{said: Said} | {rolled: Rolled}} LogLine */

/**
 * @typedef {object} Creature
 * @property {string} name
 * @property {string} side
 * @property {string | null} player
 * @property {Cell} cell
 * @property {string} health
 * @property {string[]} conditions
 * @property {boolean} [hidden]
 * @property {Sheet} [sheet]
 * @property {{darkvision: number, torch: number}} [senses]
 */

/**
 * @typedef {object} Sheet
 * @property {number} hp
 * @property {number} max_hp
 * @property {number} armour
 * @property {Record<string, number>} inventory
 */

/**
 * Something that happened to creatures.
 * @typedef {object} Deed
 * @property {number} after How many of the log's lines came before it.
 * @property {"attack" | "blast" | "finish" | "heal"} kind
 * @property {string | null} by
 * @property {{name: string, amount: number | null, dies: boolean}[]} targets
 */

/**
 * @typedef {object} Ground
 * @property {string[]} rows A symbol for each square: `.` for floor and `#` for
 *   wall in sight, `,` and `+` for the same remembered, a space for unexplored.
 * @property {Cell[]} doors
 * @property {{cell: Cell, radius: number}[]} lights
 * @property {boolean} [daylight]
 * @property {number} scene
 */

/**
 * @typedef {object} View
 * @property {{actor: string, gm: boolean}} you
 * @property {string} title
 * @property {Record<string, Creature>} creatures
 * @property {Record<string, string | null>} names
 * @property {Record<string, boolean>} seats
 * @property {LogLine[]} log
 * @property {{lines: number, deeds: Deed[]}} story
 * @property {{order: string[], active: string | null, round: number}} turns
 * @property {Ground | null} map
 * @property {Record<string, string>} [notes]
 */

/**
 * What pointing at the map does, in place of selecting and moving.
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} help
 * @property {"square" | "stroke" | "outline"} shape What a gesture marks.
 * @property {(cells: Cell[]) => unknown} apply
 * @property {number} [radius] Of the area that it will reach.
 */

/**
 * @typedef {object} Table
 * @property {View} view
 * @property {string} at
 * @property {Room<View>} room
 * @property {Act} act
 * @property {() => void} redraw
 * @property {string} [selected] The creature that is looked at.
 * @property {string} [acting] The one that moves and attacks.
 * @property {Tool} [tool]
 */

/** `table.js` fills it in before anything is drawn. */
export const table = /** @type {Table} */ ({});

/** The turn that `acting` last followed. */
let followedTurn = "";

/**
 * @param {View} view
 * @param {string} at
 */
export function followView(view, at) {
  table.view = view;
  table.at = at;
  if (!creatureOf(table.selected)) table.selected = undefined;

  const { active, round } = view.turns;
  const turn = `${round} ${active}`;
  if (turn !== followedTurn && mayAct(active)) {
    table.acting = active ?? undefined;
  }
  followedTurn = turn;

  if (!mayAct(table.acting)) {
    table.acting =
      [active, ...Object.keys(view.creatures)].find(mayAct) ?? undefined;
  }
}

/**
 * Like `record[key]`, but it finds nothing inherited: any text may be an id,
 * `constructor` too.
 * @template T
 * @param {Record<string, T> | undefined} record
 * @param {string | null | undefined} key
 */
export function valueAt(record, key) {
  const has = record && typeof key === "string" && Object.hasOwn(record, key);
  return has ? record[key] : undefined;
}

/** @param {string | null | undefined} id */
export function creatureOf(id) {
  return valueAt(table.view.creatures, id);
}

/** @param {string | null | undefined} id */
export function mayControl(id) {
  const creature = creatureOf(id);
  const { gm, actor } = table.view.you;
  return creature !== undefined && (gm || creature.player === actor);
}

/** @param {string | null | undefined} id */
export function mayAct(id) {
  return mayControl(id) && creatureOf(id)?.health !== "dead";
}

/**
 * In a GM's fight it selects only a target, and the one whose turn it is goes
 * on acting.
 * @param {string} id
 */
export function select(id) {
  table.selected = id;
  const { turns, you } = table.view;
  if (mayAct(id) && !(you.gm && turns.round > 0)) table.acting = id;
  table.redraw();
}

/** @param {Tool} [tool] */
export function useTool(tool) {
  table.tool = tool;
  table.redraw();
}

/**
 * @param {string} actor
 * @param {View} view
 */
export function personName(actor, view = table.view) {
  const fallback = actor.startsWith("guest:") ? "A guest" : actor;
  return valueAt(view.names, actor) ?? fallback;
}

/** Those who have joined, named themselves or been given a creature. */
export function people() {
  const { seats, names, creatures } = table.view;
  const players = Object.values(creatures).flatMap(
    ({ player }) => player ?? [],
  );
  const all = new Set([
    ...Object.keys(seats),
    ...Object.keys(names),
    ...players,
  ]);
  return [...all].filter((actor) => valueAt(seats, actor) !== false);
}

/**
 * @param {Cell} one
 * @param {Cell} other
 */
export function isSameCell(one, other) {
  return one.x === other.x && one.y === other.y;
}

/**
 * @param {Cell} one
 * @param {Cell} other
 */
export function stepsBetween(one, other) {
  return Math.max(Math.abs(one.x - other.x), Math.abs(one.y - other.y));
}

/** @param {string | undefined} symbol None beyond the map's edge. */
export function isWallSymbol(symbol) {
  return symbol === "#" || symbol === "+";
}

/** @param {Cell} cell */
export function isWall({ x, y }) {
  return isWallSymbol(table.view.map?.rows[y]?.[x]);
}

/** @param {Cell} cell */
export function isDoor(cell) {
  const doors = table.view.map?.doors ?? [];
  return doors.some((door) => isSameCell(door, cell));
}
