// Releases' progress and controls, and the gate's verdict.

import { get, post } from "./api.js";
import {
  attempt,
  badge,
  count,
  duration,
  facts,
  failure,
  field,
  form,
  link,
  notice,
  number,
  problems,
  refresh,
  time,
} from "./console-parts.js";
import { fill, h } from "./dom.js";

/** @import { RoomProblem, View } from "./console-parts.js" */
/**
 * @typedef {{rooms: number, done: number, failed: number, pending: number, events_left: number}} Counts
 * @typedef {Counts & {partition: number, holder: string | null}} Partition
 * @typedef {Counts & {release: string, state: string, rate: number | null, not_before: string, active_since: string | null,
 *   workers: number, events_a_second: number | null, seconds_left: number | null, failures: RoomProblem[],
 *   partitions: Partition[]}} Release
 * @typedef {{go: boolean, reasons: string[], rooms: number, ready: number, will_replay: number, unloadable: number,
 *   untried: number, sampled: number, mismatched: number, problems: RoomProblem[]}} Gate
 */

/** @param {Counts} counts @param {string} label */
const bar = ({ rooms, done }, label) =>
  h("progress", { max: rooms || 1, value: done, "aria-label": label });

/** @param {Partition} one */
const partition = (one) =>
  h(
    "li",
    {},
    `Partition ${one.partition}`,
    bar(one, `Partition ${one.partition}`),
    h(
      "span",
      { class: "muted" },
      one.rooms ? `${number(one.done)} of ${number(one.rooms)}` : "No rooms",
    ),
    one.holder && h("span", { class: "muted" }, one.holder),
    one.failed > 0 && badge(`${number(one.failed)} failed`, "bad"),
  );

/** @param {Release} release */
function controls({ release, state, rate }) {
  const outcome = h("div");
  /** @param {string} action @param {unknown} [body] */
  const steer = (action, body) =>
    post(`releases/${encodeURIComponent(release)}/${action}`, body).then(
      refresh,
      (error) => fill(outcome, failure(error)),
    );
  const input = h("input", {
    type: "number",
    min: 1,
    max: 2 ** 32 - 1,
    value: rate ?? undefined,
    placeholder: "no limit",
  });
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    steer("throttle", { rate: input.value ? Number(input.value) : null });
  };
  const cancel = () =>
    confirm(`Cancel ${release}? It cannot be resumed, only scheduled again.`) &&
    steer("cancel");
  const paused = state === "paused";
  return [
    h(
      "form",
      { class: "row", submit },
      h("label", {}, "Events a second (operators only)", input),
      h("button", {}, "Throttle"),
      h(
        "button",
        { type: "button", click: () => steer(paused ? "resume" : "pause") },
        paused ? "Resume" : "Pause",
      ),
      h("button", { type: "button", click: cancel }, "Cancel release"),
    ),
    outcome,
  ];
}

/** @param {Release} one */
const card = (one) =>
  h(
    "section",
    { class: "card" },
    h(
      "h2",
      {},
      one.release,
      " ",
      badge(one.state, { running: "good", paused: "warn" }[one.state]),
    ),
    facts({
      Done: `${number(one.done)} of ${count(one.rooms, "room")}`,
      Failed: number(one.failed),
      "Events left": number(one.events_left),
      Workers: one.workers,
      Speed:
        one.events_a_second !== null &&
        `${number(one.events_a_second)} events a second`,
      "Time left":
        one.pending > 0 &&
        one.seconds_left !== null &&
        duration(one.seconds_left),
      Start: time(one.not_before),
      "Rooms active since": time(one.active_since),
      Gate: link(
        "gate",
        { active_since: one.active_since, run: "true" },
        "Get the verdict",
      ),
    }),
    h("p", {}, bar(one, "All partitions")),
    h("ul", { class: "partitions" }, one.partitions.map(partition)),
    problems(one.failures),
    ["running", "paused"].includes(one.state) && controls(one),
  );

/** @type {View} */
export async function releases(_, signal) {
  /** @type {{releases: Release[]}} */
  const { releases: all } = await get("releases", {}, signal);
  return [
    form("releases", {}, "Refresh"),
    all.length
      ? all.map(card)
      : h(
          "p",
          { class: "card muted" },
          "No release is declared. Use ",
          h("code", {}, "snapshots schedule"),
          ".",
        ),
  ];
}

/** @param {Gate} found */
const verdict = (found) => [
  notice(
    found.go ? "good" : "bad",
    h("strong", {}, found.go ? "Go. " : "No-go. "),
    found.go
      ? "This binary can load every room in scope."
      : h(
          "ul",
          {},
          found.reasons.map((reason) => h("li", {}, reason)),
        ),
  ),
  h(
    "div",
    { class: "card" },
    facts({
      Rooms: number(found.rooms),
      Ready: number(found.ready),
      "Will replay": number(found.will_replay),
      Unloadable: number(found.unloadable),
      Untried: number(found.untried),
      "Compared with replay": number(found.sampled),
      Mismatched: number(found.mismatched),
    }),
  ),
  problems(found.problems),
];

/** @type {View} */
export async function gate({ run, ...asked }, signal) {
  return [
    h(
      "p",
      { class: "muted" },
      "Loads every room in scope as a host would, and writes nothing. The verdict is on the binary that serves this page.",
    ),
    form(
      "gate",
      { run: "true" },
      "Run the gate",
      field(
        "Rooms active since",
        "active_since",
        asked.active_since,
        "any time",
      ),
      field(
        "Longest ready tail, in events",
        "max_tail",
        asked.max_tail,
        "1000",
      ),
      field(
        "Least share ready, in percent",
        "min_ready",
        asked.min_ready,
        "100",
      ),
    ),
    ...(run
      ? await attempt(async () => verdict(await get("gate", asked, signal)))
      : []),
  ];
}
