// Drawing the ground, its fog and the tokens on it. One unit is one square.

import { svg } from "./dom.js";
import { squareName } from "./table-words.js";

/** @import { Cell, Creature, Ground } from "./table-state.js" */

/** For those whose hit points are not known. */
/** @type {Record<string, number>} */
const SHARE_OF_HEALTH = { unhurt: 1, hurt: 0.75, bloodied: 0.35, dead: 0 };

/**
 * The doors that this page has seen, by scene. The view has only those in
 * sight.
 * @type {Map<number, Map<string, Cell>>}
 */
const knownDoors = new Map();

export function definitions() {
  const tile = { patternUnits: "userSpaceOnUse", width: 1, height: 1 };
  return svg(
    "defs",
    {},
    svg(
      "pattern",
      { id: "floor", ...tile },
      svg("rect", { width: 1, height: 1 }),
    ),
    svg(
      "pattern",
      { id: "wall", ...tile },
      svg("rect", { width: 1, height: 1 }),
      svg("path", { d: "M0 0h1M0 .5h1M.5 0v.5M0 .5v.5M1 .5v.5M0 1h1" }),
    ),
    svg(
      "radialGradient",
      { id: "glow" },
      svg("stop", { offset: 0 }),
      svg("stop", { offset: 1 }),
    ),
  );
}

/**
 * One path for all the squares that have any of these symbols.
 * @param {string[]} rows
 * @param {string} symbols
 */
function outlineOf(rows, symbols) {
  const run = new RegExp(`[${symbols}]+`, "g");
  let path = "";
  for (const [y, row] of rows.entries()) {
    for (const { index, 0: squares } of row.matchAll(run)) {
      path += `M${index} ${y}h${squares.length}v1h-${squares.length}z`;
    }
  }
  return path;
}

/** @param {Cell[]} cells */
export function squaresPath(cells) {
  return cells.map(({ x, y }) => `M${x} ${y}h1v1h-1z`).join("");
}

/** @param {Ground} ground */
export function drawGround(ground) {
  const { rows, lights, daylight } = ground;
  return svg(
    "g",
    { key: "ground", class: daylight === false && "night" },
    svg(
      "clipPath",
      { id: "in-sight" },
      svg("path", { d: outlineOf(rows, ".") }),
    ),
    svg("path", { class: "floor", d: outlineOf(rows, ".,#+") }),
    svg("path", { class: "dusk", d: outlineOf(rows, ".") }),
    svg("g", { "clip-path": "url(#in-sight)" }, lights.map(glow)),
    svg("path", { class: "wall", d: outlineOf(rows, "#+") }),
    svg(
      "g",
      {},
      doorsOf(ground).map((cell) => door(cell, rows)),
    ),
    svg("path", { class: "remembered", d: outlineOf(rows, ",+") }),
    svg("g", {}, lights.map(flame)),
  );
}

/** @param {{cell: Cell, radius: number}} light */
function glow({ cell, radius }) {
  return svg("circle", {
    class: "glow",
    cx: cell.x + 0.5,
    cy: cell.y + 0.5,
    r: radius + 0.5,
  });
}

/** @param {{cell: Cell}} light */
function flame({ cell }) {
  const d = "M.5 .18c.2 .22 .2 .3 .2 .42a.2 .2 0 0 1-.4 0c0-.12 .1-.2 .2-.42z";
  return svg("path", {
    class: "flame",
    d,
    transform: `translate(${cell.x} ${cell.y})`,
  });
}

/** @param {Ground} ground */
function doorsOf({ scene, rows, doors }) {
  const known = knownDoors.get(scene) ?? new Map();
  knownDoors.set(scene, known);
  for (const [name, { x, y }] of known) {
    if (![",", "+"].includes(rows[y]?.[x])) known.delete(name);
  }
  for (const cell of doors) known.set(squareName(cell), cell);
  return [...known.values()];
}

/**
 * @param {Cell} cell
 * @param {string[]} rows
 */
function door(cell, rows) {
  const { x, y } = cell;
  const isWall = (/** @type {string} */ symbol) => ["#", "+"].includes(symbol);
  const liesAcross = isWall(rows[y][x - 1]) || isWall(rows[y][x + 1]);
  const isClosed = isWall(rows[y][x]);
  const leaf = isClosed
    ? "M0 .34h1v.32H0z"
    : "M0 .42h.14v.58H0zM.86 .42H1v.58H.86z";
  const transform = `translate(${x} ${y}) rotate(${liesAcross ? 0 : 90} .5 .5)`;
  return svg(
    "g",
    {
      key: squareName(cell),
      class: `door ${isClosed ? "closed" : "open"}`,
      transform,
    },
    svg("rect", { class: "floor", width: 1, height: 1 }),
    svg("path", { d: leaf }),
  );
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
export function drawToken(id, creature, point, { size, marks }) {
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
