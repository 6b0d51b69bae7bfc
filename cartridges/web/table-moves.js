// Moving creatures. A token is shown where it was sent until the room agrees or
// not, so that quick steps add up over a slow link.

import { once } from "./controls.js";
import { announce } from "./outcomes.js";
import { creatureOf, isSameCell, isWall, table } from "./table-state.js";
import { squareName } from "./table-words.js";

/** @import { Cell } from "./table-state.js" */

/** An answer can come before the view that shows it, but not by this much. */
const VIEW_WITHIN_MS = 500;

/** @type {Map<string, Cell>} */
const destinations = new Map();

/** @param {string} id */
export function cellOf(id) {
  return destinations.get(id) ?? table.view.creatures[id].cell;
}

/**
 * @param {string} id
 * @param {Cell} to
 */
export async function move(id, to) {
  if (!creatureOf(id) || isSameCell(cellOf(id), to)) return;
  const destination = { ...to };
  destinations.set(id, destination);
  table.redraw();

  const wasApplied = await table.act({ type: "Move", creature: id, to });
  function forget() {
    if (destinations.get(id) !== destination) return;
    destinations.delete(id);
    const creature = creatureOf(id);
    if (wasApplied && creature && !isSameCell(creature.cell, to)) {
      announce(`${creature.name} got as far as ${squareName(creature.cell)}.`);
    }
    table.redraw();
  }
  setTimeout(forget, wasApplied ? VIEW_WITHIN_MS : 0);
}

/** @param {Cell} cell */
export function toggleDoor(cell) {
  const by = table.view.you.gm ? null : table.acting;
  const command = { type: "OpenDoor", by, cell, open: isWall(cell) };
  return once(`door ${cell.x},${cell.y}`, () => table.act(command));
}
