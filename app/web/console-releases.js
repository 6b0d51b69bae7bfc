// Releases' progress and controls.

import { get, post } from "./api.js";
import {
  badge,
  count,
  duration,
  facts,
  failure,
  form,
  link,
  muted,
  number,
  problemTable,
  refresh,
  time,
} from "./console-parts.js";
import { fill, h } from "./dom.js";

/** @import { RoomProblem, View } from "./console-parts.js" */

/**
 * @typedef {object} Counts
 * @property {number} rooms
 * @property {number} done
 * @property {number} failed
 * @property {number} pending
 * @property {number} events_left
 */

/** @typedef {Counts & {partition: number, holder: string | null}} Partition */

/**
 * @typedef {object} ReleaseDetails
 * @property {string} release
 * @property {string} state
 * @property {number | null} rate
 * @property {string} not_before
 * @property {string | null} active_since
 * @property {number} workers
 * @property {number | null} events_a_second
 * @property {number | null} seconds_left
 * @property {RoomProblem[]} failures
 * @property {Partition[]} partitions
 */

/** @typedef {Counts & ReleaseDetails} Release */

/** @type {Record<string, string>} */
const STATE_TONES = { running: "good", paused: "warn" };

/**
 * @param {Counts} counts
 * @param {string} label
 */
function progressBar({ rooms, done }, label) {
  return h("progress", { max: rooms || 1, value: done, "aria-label": label });
}

/** @param {Partition} partition */
function partitionItem(partition) {
  const { rooms, done, failed, holder } = partition;
  const name = `Partition ${partition.partition}`;
  return h(
    "li",
    {},
    name,
    progressBar(partition, name),
    muted(rooms ? `${number(done)} of ${number(rooms)}` : "No rooms"),
    holder && muted(holder),
    failed > 0 && badge(`${number(failed)} failed`, "bad"),
  );
}

/**
 * @param {string} label
 * @param {() => void} click
 */
function button(label, click) {
  return h("button", { type: "button", click }, label);
}

/** @param {Release} release */
function controls({ release, state, rate }) {
  const outcome = h("div");
  const rateInput = h("input", {
    type: "number",
    min: 1,
    max: 2 ** 32 - 1,
    value: rate ?? undefined,
    placeholder: "no limit",
  });

  /**
   * @param {string} action
   * @param {unknown} [body]
   */
  async function send(action, body) {
    try {
      await post(`releases/${encodeURIComponent(release)}/${action}`, body);
      refresh();
    } catch (error) {
      fill(outcome, failure(error));
    }
  }

  /** @param {Event} event */
  function throttle(event) {
    event.preventDefault();
    const newRate = rateInput.value ? Number(rateInput.value) : null;
    send("throttle", { rate: newRate });
  }

  function cancel() {
    const question = `Cancel ${release}? It cannot be resumed, only scheduled again.`;
    if (confirm(question)) send("cancel");
  }

  const pauseOrResume =
    state === "paused"
      ? button("Resume", () => send("resume"))
      : button("Pause", () => send("pause"));
  const controlForm = h(
    "form",
    { class: "row", submit: throttle },
    h("label", {}, "Events a second (operators only)", rateInput),
    h("button", {}, "Throttle"),
    pauseOrResume,
    button("Cancel release", cancel),
  );
  return [controlForm, outcome];
}

/** @param {Release} release */
function releaseFacts(release) {
  const { events_a_second: speed, seconds_left, active_since } = release;
  const hasEstimate = release.pending > 0 && seconds_left !== null;
  return facts({
    Done: `${number(release.done)} of ${count(release.rooms, "room")}`,
    Failed: number(release.failed),
    "Events left": number(release.events_left),
    Workers: release.workers,
    Speed: speed !== null && `${number(speed)} events a second`,
    "Time left": hasEstimate && duration(seconds_left),
    Start: time(release.not_before),
    "Rooms active since": time(active_since),
    Gate: link("gate", { active_since, run: "true" }, "Get the verdict"),
  });
}

/** @param {Release} release */
function releaseCard(release) {
  const { state } = release;
  const isUnderWay = state === "running" || state === "paused";
  return h(
    "section",
    { class: "card" },
    h("h2", {}, release.release, " ", badge(state, STATE_TONES[state])),
    releaseFacts(release),
    h("p", {}, progressBar(release, "All partitions")),
    h("ul", { class: "partitions" }, release.partitions.map(partitionItem)),
    problemTable(release.failures),
    isUnderWay && controls(release),
  );
}

function noReleases() {
  return h(
    "p",
    { class: "card muted" },
    "No release is declared. Use ",
    h("code", {}, "snapshots schedule"),
    ".",
  );
}

/** @type {View} */
export async function releases(_parameters, signal) {
  /** @type {{releases: Release[]}} */
  const { releases: all } = await get("releases", {}, signal);
  return [
    form("releases", {}, "Refresh"),
    all.length > 0 ? all.map(releaseCard) : noReleases(),
  ];
}
