// The story so far, and the forms for chat and dice.

import { button, field, form, submitButton } from "./controls.js";
import { h, render } from "./dom.js";
import { byId } from "./seat.js";
import { personName, table } from "./table-state.js";
import {
  DICE_PATTERN,
  describeDeed,
  describeRoll,
  diceOf,
  parseDice,
  totalOf,
} from "./table-words.js";

/** @import { Deed, LogLine } from "./table-state.js" */

/** Someone who has scrolled up by this many pixels is reading, and is left there. */
const READING_PIXELS = 24;

export function startChat() {
  const log = byId("log");
  new ResizeObserver(() => (log.scrollTop = log.scrollHeight)).observe(log);

  /** @param {SubmitEvent} event */
  async function say(event) {
    event.preventDefault();
    const text = message.value;
    message.value = "";
    const wasApplied = await table.act({ type: "Say", text });
    // Refused words come back, unless newer ones are being typed.
    if (!wasApplied && !message.value) message.value = text;
  }

  /** @param {Record<string, string>} values */
  function roll({ dice, purpose }) {
    table.act({ type: "Roll", dice: parseDice(dice), purpose: purpose.trim() });
  }

  const message = h("input", {
    "aria-label": "Message",
    placeholder: "Say something",
    autocomplete: "off",
    required: true,
  });
  const dice = field("Dice", "dice", {
    value: "2d6",
    pattern: DICE_PATTERN,
    title: "Like 2d6+1",
    required: true,
  });
  const purpose = field("What for", "purpose", {
    value: "luck",
    required: true,
  });
  render(
    byId("chat"),
    h("form", { submit: say }, message, submitButton("Say")),
    h(
      "div",
      { class: "dice" },
      button("Roll d20", () => roll({ dice: "d20", purpose: "a check" })),
      h(
        "details",
        {},
        h("summary", {}, "Other dice"),
        form("roll", roll, dice, purpose, submitButton("Roll")),
      ),
    ),
  );
}

export function drawLog() {
  const element = byId("log");
  const { scrollHeight, scrollTop, clientHeight } = element;
  const wasAtEnd = scrollHeight - scrollTop - clientHeight < READING_PIXELS;
  render(element, storyLines());
  if (wasAtEnd) element.scrollTop = element.scrollHeight;
}

/**
 * How many of the lines before a deed are its own rolls.
 * @param {Deed} deed
 */
function rollCountOf({ kind, targets }) {
  if (kind === "finish") return 0;
  return kind === "attack" && targets[0].amount !== null ? 2 : 1;
}

/** The log and the deeds in one order. A deed takes the place of its rolls. */
function storyLines() {
  const { log, story } = table.view;
  const first = story.lines - log.length;
  const entries = log.map((line, nth) => ({
    place: first + nth,
    element: logLine(line, first + nth),
  }));

  const shownWithDeed = new Set();
  for (const [nth, deed] of story.deeds.entries()) {
    const start = deed.after - rollCountOf(deed);
    for (let place = start; place < deed.after; place++) {
      shownWithDeed.add(place);
    }

    const rolls = log.slice(Math.max(0, start - first), deed.after - first);
    const sameBefore = story.deeds
      .slice(0, nth)
      .filter(({ after }) => after === deed.after);
    const element = deedLine(
      deed,
      rolls,
      `deed ${deed.after} ${sameBefore.length}`,
    );
    // Between the last of its rolls and the next line.
    entries.push({ place: deed.after - 0.5, element });
  }

  return entries
    .filter(({ place }) => !shownWithDeed.has(place))
    .sort((one, other) => one.place - other.place)
    .map(({ element }) => element);
}

/**
 * @param {LogLine} line
 * @param {number} key
 */
function logLine(line, key) {
  if ("rolled" in line) {
    return h(
      "p",
      { key, class: "muted" },
      describeRoll(line.rolled, table.view),
    );
  }
  const { by, text } = line.said;
  return h(
    "p",
    { key, class: "said" },
    h("strong", {}, personName(by)),
    ` ${text ?? "(erased)"}`,
  );
}

/**
 * @param {Deed} deed
 * @param {LogLine[]} lines
 * @param {string} key
 */
function deedLine(deed, lines, key) {
  const rolls = lines.flatMap((line) => ("rolled" in line ? line.rolled : []));
  const dice = rolls.map(
    (rolled) => `${totalOf(rolled)} on ${diceOf(rolled)} for ${rolled.purpose}`,
  );
  const isDeadly = deed.targets.some(({ dies }) => dies);
  const isMiss = deed.kind === "attack" && deed.targets[0].amount === null;
  const classes = ["deed", deed.kind, isDeadly && "deadly", isMiss && "miss"];
  return h(
    "p",
    { key, class: classes.filter(Boolean).join(" ") },
    describeDeed(deed),
    " ",
    h("small", {}, dice.join(", ")),
  );
}
