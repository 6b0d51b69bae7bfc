// Releases' progress and controls.

import { get, post } from "./api.js";
import { verdictReport } from "./console-gate.js";
import {
  action,
  badge,
  count,
  duration,
  facts,
  hint,
  link,
  muted,
  notice,
  number,
  problemTable,
  refresh,
  table,
  time,
} from "./console-parts.js";
import { isOperator } from "./console-session.js";
import { h, shown } from "./dom.js";

/** @import { Verdict } from "./console-gate.js" */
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
 * @property {Record<string, {version: number}>} targets
 * @property {Comparison[]} comparisons
 * @property {(Verdict & Judged) | null} verdict
 */

/** @typedef {{time: string, active_since: string | null, cartridge: string | null}} Judged */

/**
 * @typedef {object} Comparison
 * @property {string} cartridge
 * @property {number} version
 * @property {number} old_version
 * @property {string} time
 * @property {string | null} active_since
 * @property {number} rooms
 * @property {number} changed
 * @property {number} failed
 * @property {RoomProblem[]} problems
 * @property {Difference[]} differences
 * @property {Record<string, {actor: string, time: string}>} accepted
 */

/**
 * @typedef {object} Difference
 * @property {string} path
 * @property {number} rooms
 * @property {boolean} accepted
 * @property {{room: string, at: string}} example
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
   * @param {string} verb
   * @param {unknown} [body]
   */
  async function send(verb, body) {
    await post(`releases/${encodeURIComponent(release)}/${verb}`, body);
    refresh();
  }

  const throttle = action("Throttle", outcome, async () => {
    const typed = shown(rateInput);
    if (!typed.reportValidity()) return;
    await send("throttle", {
      rate: typed.value ? Number(typed.value) : null,
    });
  });

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    shown(throttle).click();
  }

  async function cancel() {
    const question = `Cancel ${release}? It cannot be resumed, only scheduled again.`;
    if (confirm(question)) await send("cancel");
  }

  const controlForm = h(
    "form",
    { class: "row", submit },
    h("label", {}, "Events a second", rateInput),
    throttle,
    state === "paused"
      ? action("Resume", outcome, () => send("resume"))
      : action("Pause", outcome, () => send("pause")),
    action("Cancel release", outcome, cancel),
  );
  return [controlForm, outcome];
}

/** @param {string | null} since */
function scopeText(since) {
  return since ? ["rooms active since ", time(since)] : ["all rooms"];
}

/** @param {Release} release */
function releaseFacts(release) {
  const { events_a_second: speed, seconds_left } = release;
  const isRunning = release.state === "running" && release.workers > 0;
  const versions = Object.entries(release.targets).map(
    ([cartridge, { version }]) => `${cartridge} ${version}`,
  );
  return facts({
    "Snapshot versions": versions.join(", "),
    Scope: scopeText(release.active_since),
    Start: time(release.not_before),
    Done: `${number(release.done)} of ${count(release.rooms, "room")}`,
    Failed: number(release.failed),
    "Events left": number(release.events_left),
    Workers: release.workers,
    Speed: isRunning && speed !== null && `${number(speed)} events a second`,
    "Time left":
      isRunning &&
      release.pending > 0 &&
      seconds_left !== null &&
      duration(seconds_left),
  });
}

/** @param {Release} release */
function idleNotice({ state, pending, workers }) {
  if (state !== "running" || pending === 0 || workers > 0) return null;
  return notice(
    "warn",
    "No worker is on it. From its start on, its own binary’s ",
    h("code", {}, "snapshots work"),
    " does the work.",
  );
}

/** @param {Difference} difference */
function differenceRow({ path, rooms, accepted, example }) {
  return [
    h("code", {}, path),
    number(rooms),
    accepted ? badge("accepted", "good") : badge("not accepted", "bad"),
    link("state", example, `${example.room} at ${example.at}`),
  ];
}

/** @param {[string, {actor: string, time: string}]} acceptance */
function acceptanceLine([path, by]) {
  const words = ` was accepted by ${by.actor} at `;
  return h("p", {}, h("code", {}, path), words, time(by.time), ".");
}

/** @param {Comparison} comparison */
function comparisonReport(comparison) {
  const { cartridge, old_version, version, changed, rooms, failed } =
    comparison;
  const rows = comparison.differences.map(differenceRow);
  const acceptances = Object.entries(comparison.accepted).map(acceptanceLine);
  return [
    h(
      "p",
      {},
      `${cartridge}, version ${old_version} to ${version}: ${number(changed)} of ${count(rooms, "room")} changed`,
      failed > 0 && `, and ${number(failed)} could not be compared`,
      ". That was at ",
      time(comparison.time),
      ", for ",
      scopeText(comparison.active_since),
      ".",
    ),
    table(["Path", "Rooms", "Standing", "Example"], rows),
    ...acceptances,
    problemTable(comparison.problems),
  ];
}

/** @param {Release} release */
function lastVerdict({ verdict }) {
  if (!verdict) {
    return [hint("None yet. Run snapshots gate with this release’s binary.")];
  }
  const { cartridge, active_since } = verdict;
  return [
    h(
      "p",
      {},
      "At ",
      time(verdict.time),
      ", for ",
      scopeText(active_since),
      cartridge && ` of ${cartridge}`,
      ".",
    ),
    ...verdictReport(verdict),
  ];
}

/** @param {Release} release */
function releaseCard(release) {
  const { state, comparisons } = release;
  const isUnderWay = state === "running" || state === "paused";
  return h(
    "section",
    { key: release.release, class: "card" },
    h("h2", {}, release.release, " ", badge(state, STATE_TONES[state])),
    releaseFacts(release),
    h("p", {}, progressBar(release, "All partitions")),
    idleNotice(release),
    h(
      "details",
      {},
      h("summary", {}, "By partition"),
      h("ul", { class: "partitions" }, release.partitions.map(partitionItem)),
    ),
    problemTable(release.failures),
    isUnderWay && isOperator() && controls(release),
    h("h3", {}, "Comparison"),
    comparisons.length === 0 && hint("None has been run for these versions."),
    comparisons.flatMap(comparisonReport),
    h("h3", {}, "Last verdict"),
    ...lastVerdict(release),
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
  return [all.length > 0 ? all.map(releaseCard) : noReleases()];
}
