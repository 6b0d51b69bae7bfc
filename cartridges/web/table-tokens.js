// Drawing the creatures on the map. One unit is one square.

import { svg } from "./dom.js";
import { cellOf } from "./table-moves.js";
import { table } from "./table-state.js";
import { squareName } from "./table-words.js";

/** @import { Cell, Creature } from "./table-state.js" */

/** @typedef {{id: string, point: Cell}} Dragged */

/**
 * For those whose hit points are not known.
 * @type {Record<string, number>}
 */
const SHARE_OF_HEALTH = { unhurt: 1, hurt: 0.75, bloodied: 0.35, dead: 0 };

/** Tokens that share a square are this much wider than their parts of it. */
const OVERLAP = 1.3;

/** @param {Dragged | undefined} dragged */
export function drawTokens(dragged) {
  const plain = [];
  const marked = [];
  for (const ids of idsBySquare()) {
    for (const [nth, id] of ids.entries()) {
      const { resting, size } = placeInSquare(cellOf(id), nth, ids.length);
      const point = dragged?.id === id ? dragged.point : resting;
      const marks = marksOf(id, dragged);
      const creature = table.view.creatures[id];
      const token = drawToken(id, creature, point, { size, marks });
      if (marks.length > 0) marked.push(token);
      else plain.push(token);
    }
  }
  // Those that come last are on top.
  return [...plain, ...marked];
}

function idsBySquare() {
  /** @type {Map<string, string[]>} */
  const bySquare = new Map();
  for (const id of Object.keys(table.view.creatures)) {
    const square = squareName(cellOf(id));
    bySquare.set(square, [...(bySquare.get(square) ?? []), id]);
  }
  return bySquare.values();
}

/**
 * Those that share a square are drawn smaller, in a grid. Two go on its
 * diagonal.
 * @param {Cell} cell
 * @param {number} nth
 * @param {number} sharers
 */
function placeInSquare({ x, y }, nth, sharers) {
  const across = Math.ceil(Math.sqrt(sharers));
  const column = nth % across;
  const row = sharers === 2 ? nth : Math.floor(nth / across);
  const offset = (/** @type {number} */ step) => (step + 0.5) / across - 0.5;
  return {
    resting: { x: x + offset(column), y: y + offset(row) },
    size: across === 1 ? 1 : OVERLAP / across,
  };
}

/**
 * @param {string} id
 * @param {Dragged | undefined} dragged
 */
function marksOf(id, dragged) {
  const marks = [];
  if (id === table.selected) marks.push("selected");
  if (id === table.acting) marks.push("acting");
  if (id === table.view.turns.active) marks.push("active");
  if (id === dragged?.id) marks.push("dragged");
  return marks;
}

/** @param {Creature} creature */
export function shareOfHealth({ sheet, health }) {
  return sheet ? sheet.hp / sheet.max_hp : SHARE_OF_HEALTH[health];
}

/**
 * A letter, and for “Goblin 2” its number too.
 * @param {string} name
 */
export function initialsOf(name) {
  const [number = ""] = /\d{1,2}$/.exec(name) ?? [];
  return [...name][0].toUpperCase() + number;
}

/**
 * @param {string} id
 * @param {Creature} creature
 * @param {Cell} point Where its square's corner is.
 * @param {{size: number, marks: string[]}} look
 */
function drawToken(id, creature, point, { size, marks }) {
  const { name, side, health, hidden, conditions } = creature;
  const classes = ["token", side, health, ...marks, hidden ? "unseen" : ""];
  const transform = `translate(${point.x + 0.5} ${point.y + 0.5}) scale(${size})`;
  const share = shareOfHealth(creature);
  const ring = {
    class: "health",
    r: 0.42,
    pathLength: 1,
    // A dash of the whole length falls short of it.
    "stroke-dasharray": share < 1 && `${share} 1`,
  };
  return svg(
    "g",
    { key: id, "data-creature": id, class: classes.join(" "), transform },
    svg("title", {}, `${name} at ${squareName(creature.cell)}`),
    svg("circle", { class: "halo", r: 0.54 }),
    svg("circle", { class: "body", r: 0.42 }),
    svg("circle", ring),
    svg(
      "text",
      { class: "initials" },
      health === "dead" ? "×" : initialsOf(name),
    ),
    conditions.length > 0 &&
      svg("circle", { class: "condition", cx: 0.33, cy: -0.33, r: 0.13 }),
    marks.length > 0 && svg("text", { class: "label", y: 0.95 }, name),
  );
}
