// A room's branches, as a picture and as a table.

import { get } from "./api.js";
import {
  badge,
  branchOf,
  count,
  hint,
  href,
  link,
  roomPath,
  seqOf,
  table,
  time,
} from "./console-parts.js";
import { h, svg } from "./dom.js";

/** @import { View } from "./console-parts.js" */

/**
 * @typedef {object} Branch
 * @property {number} branch
 * @property {string | null} parent
 * @property {string} head
 * @property {boolean} current
 * @property {string | null} actor
 * @property {string | null} time
 * @property {string | null} reason
 */

const ROW_HEIGHT = 36;
const LEFT_MARGIN = 70;
const TREE_WIDTH = 780;
const LABEL_WIDTH = 330;
const BEND_RADIUS = 10;
/** How far a line runs on past its branch's head. */
const TIP_LENGTH = 28;

/**
 * The parent's number, or 0 for the first branch.
 * @param {Branch} branch
 */
function parentOf({ parent }) {
  return parent ? branchOf(parent) : 0;
}

/** @param {Branch} branch */
function forkSeqOf({ parent }) {
  return parent ? seqOf(parent) : 0;
}

/**
 * The branch whose checkout last took an event off the history in force.
 * @param {Branch[]} all By number.
 * @param {string} at The event's own address.
 */
export function branchThatAbandoned(all, at) {
  /** @param {Branch} from */
  function hasEvent(from) {
    let last = Infinity;
    let branch = from;
    while (branch.branch > branchOf(at)) {
      last = Math.min(last, forkSeqOf(branch));
      branch = all[parentOf(branch) - 1];
    }
    return branch.branch === branchOf(at) && seqOf(at) <= last;
  }
  return all[all.findLastIndex(hasEvent) + 1];
}

/**
 * Depth first, the latest fork nearest its parent, so that no lines cross.
 * @param {Branch[]} all
 */
function inDrawingOrder(all) {
  /** @type {Map<number, Branch[]>} */
  const children = new Map();
  children.set(0, []);
  for (const { branch } of all) children.set(branch, []);

  const byFork = [...all].sort(
    (a, b) => forkSeqOf(a) - forkSeqOf(b) || b.branch - a.branch,
  );
  for (const branch of byFork) children.get(parentOf(branch))?.push(branch);

  const ordered = [];
  const stack = children.get(0) ?? [];
  while (stack.length > 0) {
    const next = /** @type {Branch} */ (stack.pop());
    ordered.push(next);
    stack.push(...(children.get(next.branch) ?? []));
  }
  return ordered;
}

/**
 * Where things go in the picture: a row for each branch, and a column for each
 * fork or head.
 */
class Layout {
  #rows;
  #columns;

  /** @param {Branch[]} all */
  constructor(all) {
    this.branches = inDrawingOrder(all);
    this.#rows = new Map(this.branches.map(({ branch }, row) => [branch, row]));

    // By rank, not to scale: a three-event branch must show beside a
    // million-event one.
    const seqs = all.flatMap((branch) => [
      forkSeqOf(branch),
      seqOf(branch.head),
    ]);
    const distinct = [...new Set(seqs)].sort((a, b) => a - b);
    this.#columns = new Map(distinct.map((seq, column) => [seq, column]));
  }

  /** @param {number} branchNumber */
  find(branchNumber) {
    const row = this.#rows.get(branchNumber);
    return row === undefined ? undefined : this.branches[row];
  }

  /** @param {number} seq */
  x(seq) {
    const column = this.#columns.get(seq) ?? 0;
    const gaps = Math.max(this.#columns.size - 1, 1);
    return LEFT_MARGIN + (column * TREE_WIDTH) / gaps;
  }

  /** @param {number} branchNumber */
  y(branchNumber) {
    const row = this.#rows.get(branchNumber) ?? 0;
    return (row + 1) * ROW_HEIGHT;
  }

  /**
   * Where a branch's line reaches `seq`, which is never within its bend.
   * @param {Branch} branch
   * @param {number} seq
   */
  endX(branch, seq) {
    return Math.max(this.x(seq), this.x(forkSeqOf(branch)) + BEND_RADIUS);
  }

  /**
   * An SVG path from a branch's fork to `seq`, and `extra` pixels on.
   * @param {Branch} branch
   * @param {number} seq
   * @param {number} extra
   */
  path(branch, seq, extra) {
    const forkX = this.x(forkSeqOf(branch));
    const y = this.y(branch.branch);
    const across = `H${this.endX(branch, seq)}h${extra}`;
    if (!branch.parent) return `M${forkX} ${y}${across}`;

    const down = `M${forkX} ${this.y(parentOf(branch))}V${y - BEND_RADIUS}`;
    const bend = `q0 ${BEND_RADIUS} ${BEND_RADIUS} ${BEND_RADIUS}`;
    return down + bend + across;
  }
}

/**
 * @param {Layout} layout
 * @param {Branch} branch
 */
function branchLine(layout, branch) {
  const d = layout.path(branch, seqOf(branch.head), TIP_LENGTH);
  return svg("path", { d });
}

/**
 * The history in force: the current branch, and each ancestor as far as the
 * fork.
 * @param {Layout} layout
 * @param {Branch} current
 */
function lineageLines(layout, current) {
  const lines = [];
  /** @type {Branch | undefined} */
  let branch = current;
  let seq = seqOf(current.head);
  while (branch) {
    const d = layout.path(branch, seq, branch.current ? TIP_LENGTH : 0);
    lines.push(svg("path", { class: "current", d }));
    seq = forkSeqOf(branch);
    branch = layout.find(parentOf(branch));
  }
  return lines;
}

/**
 * @param {Layout} layout
 * @param {Branch} branch
 * @param {string} room
 */
function branchLabel(layout, branch, room) {
  const { parent, head, current, reason } = branch;
  const name = `Branch ${branch.branch}`;
  const forkX = layout.x(forkSeqOf(branch));
  const tipX = layout.endX(branch, seqOf(head)) + TIP_LENGTH;
  const y = layout.y(branch.branch);

  const tooltip = svg(
    "title",
    {},
    name,
    parent && `, from ${parent}`,
    reason && `: ${reason}`,
  );
  const caption = svg(
    "text",
    { x: tipX + 13, y: y + 4 },
    `${name} · ${head}`,
    current && " · current",
  );
  return svg(
    "a",
    { href: href("state", { room, at: head }), class: current && "current" },
    tooltip,
    parent && svg("text", { class: "fork", x: forkX - 8, y: y - 6 }, parent),
    svg("circle", { cx: tipX, cy: y, r: 5 }),
    caption,
  );
}

/**
 * @param {string} room
 * @param {Branch[]} all
 * @param {Branch | undefined} current
 */
function treePicture(room, all, current) {
  const layout = new Layout(all);
  const lines = layout.branches.map((branch) => branchLine(layout, branch));
  const lineage = current ? lineageLines(layout, current) : [];
  const labels = layout.branches.map((branch) =>
    branchLabel(layout, branch, room),
  );

  const attributes = {
    width: LEFT_MARGIN + TREE_WIDTH + LABEL_WIDTH,
    height: (layout.branches.length + 1) * ROW_HEIGHT,
    role: "group",
    "aria-label": "Branch tree",
  };
  const tree = svg("svg", attributes, lines, lineage, labels);
  const frame = h("div", { class: "card scroll tree" }, tree);

  // Brings the current branch's tip, and most of its label, into view.
  const currentY = layout.y(current?.branch ?? 0);
  requestAnimationFrame(() => {
    const tipX = layout.x(seqOf(current?.head ?? "1@0"));
    frame.scrollTo(
      tipX + LABEL_WIDTH * 0.75 - frame.clientWidth,
      currentY - frame.clientHeight / 2,
    );
  });
  return frame;
}

/**
 * @param {string} room
 * @param {Branch[]} all
 * @param {Branch | undefined} current
 */
function branchTable(room, all, current) {
  const headings = [
    "Branch",
    "Forked at",
    "Head",
    "Checked out by",
    "When",
    "Why",
    "Compare",
  ];
  const rows = all.map((branch) => {
    const { parent, head } = branch;
    const comparison = { room, from: head, to: current?.head };
    return [
      [branch.branch, " ", branch.current && badge("current", "good")],
      parent && link("state", { room, at: parent }, parent),
      link("state", { room, at: head }, head),
      branch.actor,
      time(branch.time),
      branch.reason,
      !branch.current && link("diff", comparison, "Diff with current"),
    ];
  });
  return table(headings, rows);
}

/** @type {View} */
export async function branches({ room }, signal) {
  if (!room) throw new Error("Name a room.");
  /** @type {{branches: Branch[]}} */
  const { branches: all } = await get(roomPath(room, "branches"), {}, signal);
  const current = all.find((branch) => branch.current);

  const total = count(all.length, "branch", "branches");
  return [
    hint(
      `${total}. The bold line is the history in force. ` +
        "Lengths are not to scale.",
    ),
    treePicture(room, all, current),
    branchTable(room, all, current),
  ];
}
