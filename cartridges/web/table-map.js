// The map, its fog and its tokens.

import { svg } from "./dom.js";

/** @typedef {{x: number, y: number}} Cell */

/**
 * @typedef {object} Creature
 * @property {string} name
 * @property {string} side
 * @property {string | null} player
 * @property {Cell} cell
 * @property {string} health
 * @property {string[]} conditions
 * @property {boolean} [hidden]
 * @property {{hp: number, max_hp: number}} [sheet]
 */

/** The CSS classes for each symbol in a map's rows. */
const SQUARE_CLASSES = {
  ".": "floor",
  "#": "wall",
  ",": "floor remembered",
  "+": "wall remembered",
};
const OPEN_GROUND = Array(16).fill(".".repeat(24));

/**
 * One path for all the squares that have this symbol.
 * @param {string[]} rows
 * @param {string} symbol
 */
function outlineOf(rows, symbol) {
  let path = "";
  for (const [y, row] of rows.entries()) {
    for (const [x, square] of [...row].entries()) {
      if (square === symbol) path += `M${x} ${y}h1v1h-1z`;
    }
  }
  return path;
}

/**
 * @param {Creature} creature
 * @param {boolean} isChosen
 */
function creatureToken({ name, side, cell, health, hidden }, isChosen) {
  const classes = ["token", side, health];
  if (hidden) classes.push("unseen");
  if (isChosen) classes.push("chosen");

  const transform = `translate(${cell.x + 0.5} ${cell.y + 0.5})`;
  const initial = [...name][0];
  return svg(
    "g",
    { class: classes.join(" "), transform },
    svg("title", {}, `${name} at ${cell.x},${cell.y}`),
    svg("circle", { r: 0.42 }),
    svg("text", {}, health === "dead" ? "×" : initial),
  );
}

/**
 * @param {string[] | undefined} rows
 * @param {[string, Creature][]} creatures
 * @param {string | undefined} chosen
 * @param {(cell: Cell) => void} pick
 */
export function drawMap(rows = OPEN_GROUND, creatures, chosen, pick) {
  const width = rows[0].length;
  const height = rows.length;
  const squares = Object.entries(SQUARE_CLASSES).map(([symbol, classes]) =>
    svg("path", { class: classes, d: outlineOf(rows, symbol) }),
  );
  const tokens = creatures.map(([id, creature]) =>
    creatureToken(creature, id === chosen),
  );

  const attributes = {
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": "The map",
  };
  const map = svg("svg", attributes, squares, tokens);
  map.addEventListener("click", ({ clientX, clientY }) => {
    const box = map.getBoundingClientRect();
    const x = Math.floor(((clientX - box.x) / box.width) * width);
    const y = Math.floor(((clientY - box.y) / box.height) * height);
    pick({ x, y });
  });
  return map;
}
