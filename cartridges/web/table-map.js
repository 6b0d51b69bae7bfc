// The map, its fog and its tokens.

import { svg } from "./dom.js";

/** @typedef {{x: number, y: number}} Cell */
/**
 * @typedef {{name: string, side: string, player: string | null, cell: Cell, health: string, conditions: string[],
 *   hidden?: boolean, sheet?: {hp: number, max_hp: number}}} Creature
 */

/** @type {Record<string, string>} */
const SQUARES = {
  ".": "floor",
  "#": "wall",
  ",": "floor remembered",
  "+": "wall remembered",
};
const OPEN_GROUND = Array(16).fill(".".repeat(24));

/**
 * @param {string[] | undefined} rows @param {[string, Creature][]} creatures @param {string | undefined} chosen
 * @param {(cell: Cell) => void} pick
 */
export function drawMap(rows = OPEN_GROUND, creatures, chosen, pick) {
  const squares = Object.entries(SQUARES).map(([mark, look]) => {
    const outlines = rows.flatMap((row, y) =>
      [...row].map((square, x) =>
        square === mark ? `M${x} ${y}h1v1h-1z` : "",
      ),
    );
    return svg("path", { class: look, d: outlines.join("") });
  });
  const tokens = creatures.map(([id, { name, side, cell, health, hidden }]) =>
    svg(
      "g",
      {
        class: `token ${side} ${health}${hidden ? " unseen" : ""}${id === chosen ? " chosen" : ""}`,
        transform: `translate(${cell.x + 0.5} ${cell.y + 0.5})`,
      },
      svg("title", {}, `${name} at ${cell.x},${cell.y}`),
      svg("circle", { r: 0.42 }),
      svg("text", {}, health === "dead" ? "×" : [...name][0]),
    ),
  );
  /** @param {Event} event */
  function click(event) {
    const [{ clientX, clientY }, box] = [
      /** @type {MouseEvent} */ (event),
      map.getBoundingClientRect(),
    ];
    pick({
      x: Math.floor(((clientX - box.x) / box.width) * rows[0].length),
      y: Math.floor(((clientY - box.y) / box.height) * rows.length),
    });
  }
  const map = svg(
    "svg",
    {
      viewBox: `0 0 ${rows[0].length} ${rows.length}`,
      role: "img",
      "aria-label": "The map",
      click,
    },
    squares,
    tokens,
  );
  return map;
}
