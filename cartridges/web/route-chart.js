// The part of the archipelago that a racer has found.

import { h, svg } from "./dom.js";

const [WIDTH, LEAST_HEIGHT, ROW_HEIGHT, RADIUS] = [832, 270, 90, 13];
/** Shares of an arc's length, gentlest first. */
const BENDS = [0.13, 0.26, -0.06, 0.4, 0.55];

/** @typedef {{crossings: Record<string, string[]>, trail: string[], targets: string[], goal: string}} Explored */
/** @typedef {{x: number, y: number}} Point */

/** Each place is a column past the one that it was first seen from, so none changes column later. @param {Explored} explored */
function columnsOf({ crossings, trail }) {
  const columns = [[trail[0]]];
  for (const place of trail) {
    const next = columns.findIndex((column) => column.includes(place)) + 1;
    const found = (crossings[place] ?? []).filter(
      (neighbour) => !columns.flat().includes(neighbour),
    );
    if (found.length > 0) (columns[next] ??= []).push(...found);
  }
  return columns;
}

/**
 * An arc, so that the way there and the way back lie apart. It bends further to miss a place between its ends.
 * @param {Point} from @param {Point} to @param {Point[]} all @param {number} height
 */
function arc(from, to, all, height) {
  const bends = BENDS.map((share) => ({
    x: (from.x + to.x) / 2 + (to.y - from.y) * share,
    y: (from.y + to.y) / 2 - (to.x - from.x) * share,
  }));
  /** @param {Point} bend */
  const isClear = (bend) =>
    [0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75].every((t) => {
      const along = (/** @type {"x" | "y"} */ axis) =>
        (1 - t) ** 2 * from[axis] +
        2 * t * (1 - t) * bend[axis] +
        t ** 2 * to[axis];
      return (
        along("y") > 0 &&
        along("y") < height &&
        all.every(
          (it) =>
            it === from ||
            it === to ||
            Math.hypot(it.x - along("x"), it.y - along("y")) > 2 * RADIUS,
        )
      );
    });
  const bend = bends.find(isClear) ?? bends[0];
  /** @param {Point} end */
  function shore({ x, y }) {
    const share = (RADIUS + 6) / Math.hypot(bend.x - x, bend.y - y);
    return `${x + (bend.x - x) * share} ${y + (bend.y - y) * share}`;
  }
  return `M${shore(from)}Q${bend.x} ${bend.y} ${shore(to)}`;
}

/** @param {Explored} explored @param {(place: string) => void} pick */
export function drawChart(explored, pick) {
  const { crossings, trail, targets, goal } = explored;
  const columns = columnsOf(explored);
  const uncharted = !columns.flat().includes(goal);
  if (uncharted) columns.push([goal]);
  const height = Math.max(
    LEAST_HEIGHT,
    ...columns.map((column) => column.length * ROW_HEIGHT),
  );
  const points = Object.fromEntries(
    columns.flatMap((column, across) =>
      column.map((place, down) => [
        place,
        {
          x: (WIDTH * (across + 0.5)) / columns.length,
          y: (height * (down + 0.5)) / column.length - 4,
        },
      ]),
    ),
  );

  const lines = Object.entries(crossings).flatMap(([from, neighbours]) =>
    neighbours.map((to) => {
      const sailed = trail.some(
        (place, step) => place === from && trail[step + 1] === to,
      );
      return svg("path", {
        class: sailed ? "crossing sailed" : "crossing",
        d: arc(points[from], points[to], Object.values(points), height),
      });
    }),
  );
  const places = Object.entries(points).map(([place, { x, y }]) => {
    const looks = {
      visited: trail.includes(place),
      here: place === trail.at(-1),
      target: targets.includes(place),
      uncharted: uncharted && place === goal,
    };
    const classes = Object.entries(looks).flatMap(([look, holds]) =>
      holds ? [look] : [],
    );
    return svg(
      "g",
      {
        class: ["place", ...classes].join(" "),
        transform: `translate(${x} ${y})`,
        click: () => pick(place),
      },
      place === goal &&
        svg("path", { class: "flag", d: "M-1-13v-24l19 7-17 6v11z" }),
      svg("circle", { r: RADIUS }),
      svg("text", { class: "name", y: RADIUS + 18 }, place),
    );
  });
  const arrow = svg(
    "marker",
    {
      id: "arrow",
      markerUnits: "userSpaceOnUse",
      markerWidth: 10,
      markerHeight: 10,
      refX: 7,
      refY: 5,
      orient: "auto",
    },
    svg("path", { d: "M0 0l10 5-10 5z" }),
  );
  return h(
    "div",
    { class: "chart" },
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${height}`,
        role: "img",
        "aria-label": `Your trail: ${trail.join(", ")}`,
      },
      arrow,
      lines,
      places,
    ),
  );
}
