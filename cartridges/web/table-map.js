// The map: what is drawn on it, and what pointing and the keys do there.

import { button } from "./controls.js";
import { h, render, svg } from "./dom.js";
import { byId } from "./seat.js";
import { Camera, clamp } from "./table-camera.js";
import { watchPointers } from "./table-gestures.js";
import { definitions, drawGround, squaresPath } from "./table-ground.js";
import { cellOf, move, toggleDoor } from "./table-moves.js";
import { line, rectangle, stretch } from "./table-shapes.js";
import {
  isDoor,
  isSameCell,
  isWall,
  mayControl,
  select,
  stepsBetween,
  table,
  useTool,
  valueAt,
} from "./table-state.js";
import { drawTokens } from "./table-tokens.js";
import { squareName } from "./table-words.js";

/** @import { Gesture } from "./table-gestures.js" */
/** @import { Cell, Ground, Tool } from "./table-state.js" */
/** @import { Dragged } from "./table-tokens.js" */

/** @type {Record<string, Cell>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** With no map, at least this much open ground is drawn. */
const LEAST_GROUND = { width: 24, height: 16 };
/** And no side of it is longer than this. */
const LONGEST_SIDE = 200;
const ZOOM_STEP = 1.4;

/** @type {Camera} */
let camera;
/** Which map the camera was last set up for. */
let framed = "";
/** @type {Dragged | undefined} */
let dragged;
/**
 * The squares of a tool's gesture so far.
 * @type {Cell[]}
 */
let marked = [];
/**
 * Where the keys point a tool, and the corner from which they stretch it.
 * @type {{cell: Cell, corner?: Cell} | undefined}
 */
let cursor;

export function startMap() {
  const element = byId("map");
  camera = new Camera(element);
  watchPointers(element, camera, beginGesture, drawMap);
  addEventListener("keydown", pressKey);

  let width = element.clientWidth;
  const observer = new ResizeObserver(() => {
    // Its height changes with the buttons below it, and that is no new start.
    if (element.clientWidth !== width) framed = "";
    width = element.clientWidth;
    drawMap();
  });
  observer.observe(element);

  /** @type {(label: string, name: string, change: () => void) => HTMLElement} */
  const control = (label, name, change) => {
    const click = () => {
      change();
      drawMap();
    };
    return button(label, click, { "aria-label": name, "data-repeats": true });
  };
  render(
    byId("zoom"),
    control("+", "Zoom in", () => camera.zoom(ZOOM_STEP)),
    control("−", "Zoom out", () => camera.zoom(1 / ZOOM_STEP)),
    control("Fit", "Fit the whole map", () => camera.fit()),
  );
}

/**
 * The map, or with none, open ground with room for everyone.
 * @returns {Ground}
 */
function ground() {
  if (table.view.map) return table.view.map;
  const cells = Object.values(table.view.creatures).map(({ cell }) => cell);
  const width = cells.reduce(
    (most, { x }) => Math.max(most, x + 1),
    LEAST_GROUND.width,
  );
  const height = cells.reduce(
    (most, { y }) => Math.max(most, y + 1),
    LEAST_GROUND.height,
  );
  const row = ".".repeat(Math.min(width, LONGEST_SIDE));
  const rows = Array(Math.min(height, LONGEST_SIDE)).fill(row);
  return { rows, doors: [], lights: [], scene: -1 };
}

function size() {
  const { rows } = ground();
  return { width: rows[0].length, height: rows.length };
}

/** @param {Cell} point */
function nearestSquare({ x, y }) {
  const { width, height } = size();
  return {
    x: clamp(Math.floor(x), 0, width - 1),
    y: clamp(Math.floor(y), 0, height - 1),
  };
}

/** @param {string} id */
export function bringIntoView(id) {
  camera.reveal(cellOf(id));
}

// ---- Drawing ----

export function drawMap() {
  const { acting, view, tool } = table;
  // The camera starts afresh when any of these changes.
  const frame = [
    ground().scene,
    size().width,
    size().height,
    !view.you.gm && Boolean(acting),
  ].join();
  if (frame !== framed) {
    camera.startOn(size(), acting ? cellOf(acting) : undefined);
  }
  framed = frame;
  if (!tool) cursor = undefined;

  const attributes = {
    viewBox: camera.viewBox,
    "aria-hidden": "true",
    class: tool && "with-tool",
  };
  const marks = svg("path", {
    class: "marked",
    d: squaresPath(markedSquares()),
  });
  const picture = svg(
    "svg",
    attributes,
    definitions(),
    drawGround(ground()),
    svg("g", {}, drawTokens(dragged)),
    marks,
  );
  const place = cursor && `Square ${squareName(cursor.cell)}`;
  const spoken = h("p", { class: "spoken", role: "status" }, place);
  render(byId("map"), picture, spoken);
}

/** What the tool would be applied to, if the keys are pointing it. */
function squaresAtCursor() {
  if (!cursor || !table.tool) return undefined;
  return stretch(table.tool.shape, cursor.corner ?? cursor.cell, cursor.cell);
}

function markedSquares() {
  const cells = squaresAtCursor() ?? marked;
  const radius = table.tool?.radius;
  if (!radius || cells.length === 0) return cells;
  const [{ x, y }] = cells;
  return rectangle(
    { x: x - radius, y: y - radius },
    { x: x + radius, y: y + radius },
  );
}

// ---- Pointing ----

/**
 * @param {PointerEvent} event
 * @returns {Gesture}
 */
function beginGesture(event) {
  cursor = undefined;
  const point = camera.pointAt(event);
  const square = nearestSquare(point);
  const pressed = { x: Math.floor(point.x), y: Math.floor(point.y) };
  const isOnMap = isSameCell(square, pressed);
  if (!isOnMap) return { end() {}, cancel() {} };
  if (table.tool) return toolGesture(table.tool, square);

  const token = /** @type {Element} */ (event.target).closest(
    "[data-creature]",
  );
  const id = token?.getAttribute("data-creature");
  if (id) return tokenGesture(id);
  return { end: (wasTap) => wasTap && tapSquare(square), cancel() {} };
}

/**
 * @param {Tool} tool
 * @param {Cell} start
 * @returns {Gesture}
 */
function toolGesture(tool, start) {
  marked = [start];
  let last = start;
  /** @param {PointerEvent} event */
  function extend(event) {
    const square = nearestSquare(camera.pointAt(event));
    const all =
      tool.shape === "stroke"
        ? [...marked, ...line(last, square)]
        : stretch(tool.shape, start, square);
    const distinct = new Map(all.map((cell) => [squareName(cell), cell]));
    marked = [...distinct.values()];
    last = square;
  }

  const isDrawn = tool.shape !== "square";
  return {
    move: isDrawn ? extend : undefined,
    end(wasTap) {
      const cells = marked;
      marked = [];
      if (wasTap || isDrawn) tool.apply(cells);
    },
    cancel: () => (marked = []),
  };
}

/**
 * @param {string} id
 * @returns {Gesture}
 */
function tokenGesture(id) {
  /** @param {PointerEvent} event */
  function drag(event) {
    const { x, y } = camera.pointAt(event);
    dragged = { id, point: { x: x - 0.5, y: y - 0.5 } };
  }

  return {
    move: mayControl(id) ? drag : undefined,
    end(wasTap) {
      const point = dragged?.point;
      dragged = undefined;
      if (wasTap) {
        select(id);
      } else if (point) {
        move(id, nearestSquare({ x: point.x + 0.5, y: point.y + 0.5 }));
      }
    },
    cancel: () => (dragged = undefined),
  };
}

/** @param {Cell} square */
function tapSquare(square) {
  const { acting, view } = table;
  const canReach =
    view.you.gm || (acting && stepsBetween(cellOf(acting), square) === 1);
  const isThere = (/** @type {string} */ id) => isSameCell(cellOf(id), square);
  const occupant = Object.keys(view.creatures).find(isThere);

  if (occupant) select(occupant);
  else if (isDoor(square) && isWall(square) && canReach) toggleDoor(square);
  else if (acting && !(view.you.gm && isWall(square))) move(acting, square);
}

// ---- Keys ----

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const target = /** @type {Element} */ (event.target);
  const hasOwnKeys = target.closest(
    "input:not([type=checkbox]), select, textarea, dialog, #log",
  );
  if (hasOwnKeys || event.altKey || event.ctrlKey || event.metaKey) return;

  const step = valueAt(ARROWS, event.key);
  const { tool, acting } = table;
  const isEnterOnMap = event.key === "Enter" && target === byId("map");
  if (tool && event.key === "Escape") {
    useTool(undefined);
  } else if (tool && step) {
    moveCursor(step, event.shiftKey);
  } else if (tool && cursor && isEnterOnMap) {
    const cells = squaresAtCursor() ?? [];
    cursor.corner = undefined;
    if (!event.repeat) tool.apply(cells);
  } else if (acting && step) {
    walk(acting, step);
  } else {
    return;
  }
  event.preventDefault();
  drawMap();
}

/**
 * @param {Cell} step
 * @param {boolean} stretches
 */
function moveCursor(step, stretches) {
  const start = table.acting
    ? cellOf(table.acting)
    : { x: size().width / 2, y: size().height / 2 };
  const from = cursor?.cell ?? nearestSquare(start);
  const cell = nearestSquare({ x: from.x + step.x, y: from.y + step.y });
  cursor = { cell, corner: stretches ? (cursor?.corner ?? from) : undefined };
  camera.reveal(cell);
  byId("map").focus();
}

/**
 * @param {string} id
 * @param {Cell} step
 */
function walk(id, step) {
  const { x, y } = cellOf(id);
  const to = nearestSquare({ x: x + step.x, y: y + step.y });
  if (!isWall(to)) move(id, to);
  else if (isDoor(to)) toggleDoor(to);
  camera.reveal(cellOf(id));
}
