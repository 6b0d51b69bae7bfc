// The part of the archipelago that a racer has found.

import { h, svg } from "./dom.js";

const WIDTH = 832;
const MIN_HEIGHT = 270;
const ROW_HEIGHT = 90;
const RADIUS = 13;
/** Shares of an arc's length, gentlest first. */
const BENDS = [0.13, 0.26, -0.06, 0.4, 0.55];
/**
 * The shares of the way along an arc at which it must be clear of other places.
 */
const SAMPLES = [0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75];

/**
 * @typedef {object} Explored
 * @property {Record<string, string[]>} crossings
 * @property {string[]} trail
 * @property {string[]} targets
 * @property {string} goal
 */

/**
 * @typedef {object} Layout
 * @property {Record<string, Point>} points
 * @property {number} height
 * @property {boolean} isGoalCharted
 */

/** @typedef {{x: number, y: number}} Point */

/**
 * A quadratic Bézier curve.
 * @typedef {{from: Point, control: Point, to: Point}} Arc
 */

// ---- Placing ----

/**
 * Each place is a column past the one that it was first seen from, so none
 * changes column later.
 * @param {Explored} explored
 */
function columnsOf({ crossings, trail }) {
  const columns = [[trail[0]]];
  for (const place of trail) {
    const placed = columns.flat();
    const neighbours = crossings[place] ?? [];
    const found = neighbours.filter((neighbour) => !placed.includes(neighbour));
    if (found.length === 0) continue;

    const next = columns.findIndex((column) => column.includes(place)) + 1;
    columns[next] ??= [];
    columns[next].push(...found);
  }
  return columns;
}

/**
 * @param {Explored} explored
 * @returns {Layout}
 */
function layOut(explored) {
  const columns = columnsOf(explored);
  const isGoalCharted = columns.flat().includes(explored.goal);
  if (!isGoalCharted) columns.push([explored.goal]);

  const rows = Math.max(...columns.map((column) => column.length));
  const height = Math.max(MIN_HEIGHT, rows * ROW_HEIGHT);

  /** @type {Layout["points"]} */
  const points = {};
  for (const [across, column] of columns.entries()) {
    for (const [down, place] of column.entries()) {
      points[place] = {
        x: (WIDTH * (across + 0.5)) / columns.length,
        y: (height * (down + 0.5)) / column.length - 4,
      };
    }
  }
  return { points, height, isGoalCharted };
}

// ---- Arcs ----

/**
 * @param {Point} one
 * @param {Point} other
 */
function distance(one, other) {
  return Math.hypot(one.x - other.x, one.y - other.y);
}

/**
 * @param {Point} from
 * @param {Point} to
 * @param {number} bend
 * @returns {Arc}
 */
function bentArc(from, to, bend) {
  const control = {
    x: (from.x + to.x) / 2 + (to.y - from.y) * bend,
    y: (from.y + to.y) / 2 - (to.x - from.x) * bend,
  };
  return { from, control, to };
}

/**
 * @param {Arc} arc
 * @param {number} t From 0 to 1.
 */
function pointOn({ from, control, to }, t) {
  return {
    x: (1 - t) ** 2 * from.x + 2 * t * (1 - t) * control.x + t ** 2 * to.x,
    y: (1 - t) ** 2 * from.y + 2 * t * (1 - t) * control.y + t ** 2 * to.y,
  };
}

/**
 * Whether it stays on the chart, and misses every place but its ends.
 * @param {Arc} arc
 * @param {Layout} layout
 */
function isClear(arc, { points, height }) {
  const others = Object.values(points).filter(
    (point) => point !== arc.from && point !== arc.to,
  );
  return SAMPLES.every((t) => {
    const sample = pointOn(arc, t);
    if (sample.y <= 0 || sample.y >= height) return false;
    return others.every((other) => distance(other, sample) > 2 * RADIUS);
  });
}

/**
 * The point just outside a place's circle, on the way to another.
 * @param {Point} centre
 * @param {Point} towards
 */
function besideCircle(centre, towards) {
  const share = (RADIUS + 6) / distance(towards, centre);
  return {
    x: centre.x + (towards.x - centre.x) * share,
    y: centre.y + (towards.y - centre.y) * share,
  };
}

/**
 * An arc, so that the way there and the way back lie apart. It bends further to
 * miss a place between its ends.
 * @param {Point} from
 * @param {Point} to
 * @param {Layout} layout
 */
function arcPath(from, to, layout) {
  const arcs = BENDS.map((bend) => bentArc(from, to, bend));
  const { control } = arcs.find((arc) => isClear(arc, layout)) ?? arcs[0];
  const start = besideCircle(from, control);
  const end = besideCircle(to, control);
  return `M${start.x} ${start.y}Q${control.x} ${control.y} ${end.x} ${end.y}`;
}

// ---- Drawing ----

function arrowMarker() {
  const attributes = {
    id: "arrow",
    markerUnits: "userSpaceOnUse",
    markerWidth: 10,
    markerHeight: 10,
    refX: 7,
    refY: 5,
    orient: "auto",
  };
  return svg("marker", attributes, svg("path", { d: "M0 0l10 5-10 5z" }));
}

/**
 * @param {string[]} trail
 * @param {string} from
 * @param {string} to
 */
function hasSailed(trail, from, to) {
  return trail.some((place, step) => place === from && trail[step + 1] === to);
}

/**
 * @param {Explored} explored
 * @param {Layout} layout
 */
function crossingLines({ crossings, trail }, layout) {
  const lines = [];
  for (const [from, neighbours] of Object.entries(crossings)) {
    for (const to of neighbours) {
      const classes = hasSailed(trail, from, to)
        ? "crossing sailed"
        : "crossing";
      const d = arcPath(layout.points[from], layout.points[to], layout);
      lines.push(svg("path", { class: classes, d }));
    }
  }
  return lines;
}

/**
 * @param {string} place
 * @param {Explored} explored
 * @param {Layout} layout
 * @param {() => void} click
 */
function placeMarker(place, { trail, targets, goal }, layout, click) {
  const classes = ["place"];
  if (trail.includes(place)) classes.push("visited");
  if (place === trail.at(-1)) classes.push("here");
  if (targets.includes(place)) classes.push("target");
  if (place === goal && !layout.isGoalCharted) classes.push("uncharted");

  const { x, y } = layout.points[place];
  return svg(
    "g",
    {
      key: place,
      class: classes.join(" "),
      transform: `translate(${x} ${y})`,
      "data-control": true,
      click,
    },
    place === goal &&
      svg("path", { class: "flag", d: "M-1-13v-24l19 7-17 6v11z" }),
    svg("circle", { r: RADIUS }),
    svg("text", { class: "name", y: RADIUS + 18 }, place),
  );
}

/**
 * @param {Explored} explored
 * @param {(place: string) => void} pick
 */
export function drawChart(explored, pick) {
  const layout = layOut(explored);
  const lines = crossingLines(explored, layout);
  const places = Object.keys(layout.points).map((place) =>
    placeMarker(place, explored, layout, () => pick(place)),
  );

  const attributes = {
    viewBox: `0 0 ${WIDTH} ${layout.height}`,
    role: "img",
    "aria-label": `Your trail: ${explored.trail.join(", ")}`,
  };
  const chart = svg("svg", attributes, arrowMarker(), lines, places);
  return h(
    "div",
    {
      key: "chart",
      class: "chart",
      tabindex: 0,
      role: "group",
      "aria-label": "The chart",
    },
    chart,
  );
}
