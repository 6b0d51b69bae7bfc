// A room's branches, as a picture and as a table.

import { get } from "./api.js";
import {
  badge,
  count,
  href,
  link,
  roomPath,
  seqOf,
  table,
  time,
} from "./console-parts.js";
import { h, svg } from "./dom.js";

/**
 * @typedef {{branch: number, parent: string | null, head: string, current: boolean,
 *   actor: string | null, time: string | null, reason: string | null}} Branch
 */

const [ROW, MARGIN, SPAN, LABEL, BEND, TIP] = [36, 70, 780, 330, 10, 28];

/** @param {Branch} branch */
const parentOf = ({ parent }) => (parent ? parseInt(parent) : 0);
/** @param {Branch} branch */
const forkOf = ({ parent }) => (parent ? seqOf(parent) : 0);

/** Depth first, the latest fork nearest its parent, so that no lines cross. @param {Branch[]} all */
function inDrawingOrder(all) {
  /** @type {Map<number, Branch[]>} */
  const children = new Map([
    [0, []],
    ...all.map(
      ({ branch }) => /** @type {[number, Branch[]]} */ ([branch, []]),
    ),
  ]);
  for (const one of [...all].sort(
    (a, b) => forkOf(a) - forkOf(b) || b.branch - a.branch,
  ))
    children.get(parentOf(one))?.push(one);
  const [ordered, stack] = [
    /** @type {Branch[]} */ ([]),
    children.get(0) ?? [],
  ];
  for (let next; (next = stack.pop());) {
    ordered.push(next);
    stack.push(...(children.get(next.branch) ?? []));
  }
  return ordered;
}

/** @param {string | undefined} room @param {Branch[]} all */
function picture(room, all) {
  const ordered = inDrawingOrder(all);
  const rows = new Map(ordered.map(({ branch }, row) => [branch, row]));
  // By rank, not to scale: a three-event branch must show beside a million-event one.
  const stops = [
    ...new Set(all.flatMap((one) => [forkOf(one), seqOf(one.head)])),
  ].sort((a, b) => a - b);
  const ranks = new Map(stops.map((seq, rank) => [seq, rank]));
  const x = (/** @type {number} */ seq) =>
    MARGIN + ((ranks.get(seq) ?? 0) * SPAN) / Math.max(stops.length - 1, 1);
  const y = (/** @type {number} */ branch) =>
    ((rows.get(branch) ?? 0) + 1) * ROW;
  const end = (/** @type {Branch} */ one, /** @type {number} */ seq) =>
    Math.max(x(seq), x(forkOf(one)) + BEND);
  /** @param {Branch} one @param {number} seq */
  const line = (one, seq) => {
    const [left, level] = [x(forkOf(one)), y(one.branch)];
    const start = one.parent
      ? `${y(parentOf(one))}V${level - BEND}q0 ${BEND} ${BEND} ${BEND}`
      : level;
    return `M${left} ${start}H${end(one, seq)}`;
  };

  const lineage = [];
  let one = all.find(({ current }) => current);
  for (
    let seq = one ? seqOf(one.head) : 0;
    one;
    one = ordered[rows.get(parentOf(one)) ?? -1]
  ) {
    lineage.push(
      svg("path", {
        class: "current",
        d: `${line(one, seq)}h${one.current ? TIP : 0}`,
      }),
    );
    seq = forkOf(one);
  }
  const labels = ordered.map((one) => {
    const [right, level] = [end(one, seqOf(one.head)) + TIP, y(one.branch)];
    return svg(
      "a",
      {
        href: href("state", { room, at: one.head }),
        class: one.current && "current",
      },
      svg(
        "title",
        {},
        `Branch ${one.branch}`,
        one.parent && `, from ${one.parent}`,
        one.reason && `: ${one.reason}`,
      ),
      one.parent &&
        svg(
          "text",
          { class: "fork", x: x(forkOf(one)) - 8, y: level - 6 },
          one.parent,
        ),
      svg("circle", { cx: right, cy: level, r: 5 }),
      svg(
        "text",
        { x: right + 13, y: level + 4 },
        `Branch ${one.branch} · ${one.head}`,
        one.current && " · current",
      ),
    );
  });
  const size = {
    width: MARGIN + SPAN + LABEL,
    height: (ordered.length + 1) * ROW,
  };
  const lines = ordered.map((one) =>
    svg("path", { d: `${line(one, seqOf(one.head))}h${TIP}` }),
  );
  const frame = h(
    "div",
    { class: "card scroll tree" },
    svg(
      "svg",
      { ...size, role: "group", "aria-label": "Branch tree" },
      lines,
      lineage,
      labels,
    ),
  );
  const current = all.find((one) => one.current)?.branch ?? 0;
  requestAnimationFrame(() =>
    frame.scrollTo(0, y(current) - frame.clientHeight / 2),
  );
  return frame;
}

/** @type {import("./console-parts.js").View} */
export async function branches({ room }, signal) {
  if (!room) throw new Error("Name a room.");
  /** @type {{branches: Branch[]}} */
  const { branches: all } = await get(roomPath(room, "branches"), {}, signal);
  const head = all.find(({ current }) => current)?.head;
  const rows = all.map((one) => [
    [one.branch, " ", one.current && badge("current", "good")],
    one.parent && link("state", { room, at: one.parent }, one.parent),
    link("state", { room, at: one.head }, one.head),
    one.actor,
    time(one.time),
    one.reason,
    !one.current &&
      link("diff", { room, from: one.head, to: head }, "Diff with current"),
  ]);
  return [
    h(
      "p",
      { class: "muted" },
      `${count(all.length, "branch", "branches")}. The bold line is the history in force. Lengths are not to scale.`,
    ),
    picture(room, all),
    table(
      [
        "Branch",
        "Forked at",
        "Head",
        "Checked out by",
        "When",
        "Why",
        "Compare",
      ],
      rows,
    ),
  ];
}
