// Drawing the ground: its floor, walls, doors, lights and fog. One unit is one
// square.

import { svg } from "./dom.js";
import { isWallSymbol } from "./table-state.js";
import { squareName } from "./table-words.js";

/** @import { Cell, Ground } from "./table-state.js" */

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
    const isRemembered = [",", "+"].includes(rows[y]?.[x]);
    if (!isRemembered) known.delete(name);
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
  const liesAcross =
    isWallSymbol(rows[y][x - 1]) || isWallSymbol(rows[y][x + 1]);
  const isClosed = isWallSymbol(rows[y][x]);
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
