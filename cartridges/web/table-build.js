// For a GM: a new map, and the tools for its walls, doors and lights.

import {
  ask,
  button,
  checkbox,
  field,
  form,
  numberField,
  once,
  submitButton,
} from "./controls.js";
import { h } from "./dom.js";
import { MOST } from "./table-limits.js";
import { isDoor, isSameCell, table, useTool } from "./table-state.js";

/** @import { Cell, Tool } from "./table-state.js" */

let lightRadius = "4";

const STRETCH = "Shift and the arrows stretch it.";

/** @type {Tool[]} */
const TOOLS = [
  {
    name: "Room",
    help: `Drag from corner to corner. ${STRETCH}`,
    shape: "outline",
    apply: build,
  },
  {
    name: "Wall",
    help: `Drag along it. ${STRETCH}`,
    shape: "stroke",
    apply: build,
  },
  {
    name: "Door",
    help: "Tap its square.",
    shape: "square",
    apply: ([cell]) => table.act({ type: "AddDoor", cell }),
  },
  {
    name: "Light",
    help: "Tap a square to put one up, or to take it down.",
    shape: "square",
    apply: toggleLight,
  },
  {
    name: "Erase",
    help: `Drag over walls and doors. ${STRETCH}`,
    shape: "stroke",
    apply: (cells) => table.act({ type: "SetWalls", cells, wall: false }),
  },
];

/** @param {Cell[]} cells */
function build(cells) {
  const [cell] = cells;
  if (cells.length === 1 && !isDoor(cell)) {
    return table.act({ type: "SetWall", cell, wall: true });
  }
  // A room that shares a wall with another keeps the door between them.
  const walls =
    cells.length === 1 ? cells : cells.filter((one) => !isDoor(one));
  return table.act({ type: "SetWalls", cells: walls, wall: true });
}

/** @param {Cell[]} cells */
function toggleLight([cell]) {
  const isLit = table.view.map?.lights.some((light) =>
    isSameCell(light.cell, cell),
  );
  return table.act({
    type: "SetLight",
    cell,
    radius: isLit ? 0 : Math.trunc(Number(lightRadius)),
  });
}

export function buildPanel() {
  return [
    table.view.map && tools(),
    h("h2", { key: "new" }, "A new map"),
    newMapForm(),
  ];
}

function tools() {
  const toolButtons = TOOLS.map((tool) => {
    const isInUse = table.tool === tool;
    return button(tool.name, () => useTool(isInUse ? undefined : tool), {
      "aria-pressed": String(isInUse),
    });
  });

  const daylight = table.view.map?.daylight === true;
  const toggle = () =>
    once("daylight", () =>
      table.act({ type: "SetDaylight", daylight: !daylight }),
    );
  const radius = field("A new light’s reach", "radius", {
    type: "number",
    min: 1,
    max: MOST.reach,
    value: lightRadius,
    input: ({ target }) => (lightRadius = target.value),
  });
  return h(
    "div",
    {},
    h(
      "div",
      { class: "row", role: "group", "aria-label": "Tools" },
      toolButtons,
    ),
    h(
      "div",
      { class: "fields" },
      radius,
      button("Daylight", toggle, { "aria-pressed": String(daylight) }),
    ),
    h(
      "p",
      { class: "muted" },
      "Without daylight, players see only what lights and torches show.",
    ),
  );
}

function newMapForm() {
  /** @param {Record<string, string>} values */
  async function start({ width, height, daylight }) {
    const question =
      "Replace this map? Its walls, doors and lights go. The creatures stay.";
    if (table.view.map && !(await ask(question, "Replace"))) return;
    const map = {
      width: Number(width),
      height: Number(height),
      daylight: Boolean(daylight),
    };
    if (await table.act({ type: "DrawMap", map })) useTool(TOOLS[0]);
  }
  return form(
    "map",
    start,
    numberField("Squares across", "width", 24, [1, MOST.mapSide]),
    numberField("Squares down", "height", 16, [1, MOST.mapSide]),
    checkbox("In daylight", "daylight", true),
    submitButton("Start a new map"),
  );
}
