// The squares that a gesture covers.

import { stepsBetween } from "./table-state.js";

/** @import { Cell, Tool } from "./table-state.js" */

/**
 * @param {Cell} one
 * @param {Cell} other
 */
export function rectangle(one, other) {
  const cells = [];
  for (let y = Math.min(one.y, other.y); y <= Math.max(one.y, other.y); y++) {
    for (let x = Math.min(one.x, other.x); x <= Math.max(one.x, other.x); x++) {
      cells.push({ x, y });
    }
  }
  return cells;
}

/**
 * @param {Cell} from
 * @param {Cell} to
 */
export function line(from, to) {
  const steps = stepsBetween(from, to);
  return Array.from({ length: steps + 1 }, (_, step) => ({
    x: Math.round(from.x + ((to.x - from.x) * step) / (steps || 1)),
    y: Math.round(from.y + ((to.y - from.y) * step) / (steps || 1)),
  }));
}

/**
 * What a tool marks between two squares.
 * @param {Tool["shape"]} shape
 * @param {Cell} from
 * @param {Cell} to
 */
export function stretch(shape, from, to) {
  if (shape === "stroke") return line(from, to);
  if (shape !== "outline") return [to];
  const isOnEdge = (/** @type {Cell} */ { x, y }) =>
    [from.x, to.x].includes(x) || [from.y, to.y].includes(y);
  return rectangle(from, to).filter(isOnEdge);
}
