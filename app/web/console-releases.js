// Releases' progress and controls, and the gate's verdict.

import { get, post } from "./api.js";
import {
  badge,
  count,
  duration,
  facts,
  failure,
  field,
  form,
  hint,
  link,
  muted,
  notice,
  number,
  orFailure,
  problemTable,
  refresh,
  time,
} from "./console-parts.js";
import { fill, h } from "./dom.js";

/** @import { RoomProblem, View, ViewParameters } from "./console-parts.js" */

// ---- Releases ----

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

// ---- The gate ----

/**
 * @typedef {object} Verdict
 * @property {boolean} go
 * @property {string[]} reasons
 * @property {number} rooms
 * @property {number} ready
 * @property {number} will_replay
 * @property {number} unloadable
 * @property {number} untried
 * @property {number} sampled
 * @property {number} mismatched
 * @property {RoomProblem[]} problems
 */

/** @param {Verdict} verdict */
function headline({ go, reasons }) {
  if (go) {
    return notice(
      "good",
      h("strong", {}, "Go. "),
      "This binary can load every room in scope.",
    );
  }
  const items = reasons.map((reason) => h("li", {}, reason));
  return notice("bad", h("strong", {}, "No-go. "), h("ul", {}, items));
}

/**
 * @param {ViewParameters} parameters
 * @param {AbortSignal} signal
 */
async function gateReport(parameters, signal) {
  /** @type {Verdict} */
  const verdict = await get("gate", parameters, signal);
  const counts = facts({
    Rooms: number(verdict.rooms),
    Ready: number(verdict.ready),
    "Will replay": number(verdict.will_replay),
    Unloadable: number(verdict.unloadable),
    Untried: number(verdict.untried),
    "Compared with replay": number(verdict.sampled),
    Mismatched: number(verdict.mismatched),
  });
  return [
    headline(verdict),
    h("div", { class: "card" }, counts),
    problemTable(verdict.problems),
  ];
}

/** @param {ViewParameters} parameters */
function gateForm({ active_since, max_tail, min_ready }) {
  return form(
    "gate",
    { run: "true" },
    "Run the gate",
    field("Rooms active since", "active_since", active_since, "any time"),
    field("Longest ready tail, in events", "max_tail", max_tail, "1000"),
    field("Least share ready, in percent", "min_ready", min_ready, "100"),
  );
}

/** @type {View} */
export async function gate({ run, ...parameters }, signal) {
  const content = run ? await orFailure(gateReport(parameters, signal)) : [];
  return [
    hint(
      "Loads every room in scope as a host would, and writes nothing. " +
        "The verdict is on the binary that serves this page.",
    ),
    gateForm(parameters),
    ...content,
  ];
}
