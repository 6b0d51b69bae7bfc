// The five seconds before a round. It is a function of the host's time, so a
// reload never restarts it, and a late answer joins it part of the way in.

import { capitalise } from "./controls.js";
import { fill, h, render } from "./dom.js";
import { byId } from "./seat.js";

/** @import { Round } from "./route-standings.js" */

export const COUNTDOWN_MS = 5000;

/** Its steps, by the CSS variable that goes from 0 to 1 in each. */
const PHASES = {
  "--cards": { beforeStart: 3800, length: 600 },
  "--spread": { beforeStart: 2000, length: 1550 },
  "--fade": { beforeStart: 450, length: 450 },
};

/** Setting up WebGL takes a moment, which must not fall near the start. */
const LEAST_FOR_SCENE_MS = 1500;

let showing = new AbortController();

/**
 * @param {Round} round
 * @param {string | null} artwork
 * @param {() => number} timeLeft In milliseconds.
 * @param {(text: string) => void} speak
 * @param {() => void} started
 */
export function introduce(round, artwork, timeLeft, speak, started) {
  showing.abort();
  if (timeLeft() <= 0) return;
  showing = new AbortController();
  const { signal } = showing;

  const { category, difficulty, start, goal } = round;
  const element = byId("introduction");
  const countdown = h("p", { id: "countdown", "aria-hidden": "true" });
  fill(
    element,
    h("img", { class: "artwork", src: artwork ?? undefined, alt: "" }),
    h("h2", {}, `${capitalise(category)} · ${capitalise(difficulty)}`),
    h(
      "div",
      { class: "endpoints" },
      endpointCard("start", start),
      endpointCard("goal", goal),
    ),
    countdown,
  );
  show(true);
  scrollTo(0, 0);
  const wait = Math.ceil(timeLeft() / 1000);
  speak(
    `${capitalise(category)}, ${difficulty}. From ${capitalise(start)} to ${capitalise(goal)}, in ${wait} seconds.`,
  );

  /** Draws the present moment, and tells whether there is more to come. */
  function step() {
    if (signal.aborted) return false;
    const left = timeLeft();
    if (left <= 0) {
      showing.abort();
      started();
      return false;
    }
    render(countdown, Math.ceil(left / 1000));
    for (const [name, { beforeStart, length }] of Object.entries(PHASES)) {
      const share = Math.min(1, Math.max(0, (beforeStart - left) / length));
      element.style.setProperty(name, String(share));
    }
    return true;
  }
  function animate() {
    if (step()) requestAnimationFrame(animate);
  }
  // A hidden tab gets no frames, and a busy one few.
  function awaitStart() {
    if (step()) setTimeout(awaitStart, timeLeft());
  }

  signal.addEventListener("abort", () => show(false));
  animate();
  awaitStart();
  decorate(element, timeLeft, signal);
}

/** @param {boolean} isShown */
function show(isShown) {
  byId("introduction").hidden = !isShown;
  byId("play").inert = isShown;
}

/**
 * @param {string} role
 * @param {string} place
 */
function endpointCard(role, place) {
  return h(
    "div",
    { class: `card ${role}` },
    h("span", { class: "muted" }, capitalise(role)),
    h("strong", {}, capitalise(place)),
  );
}

/**
 * Adds the scene behind it, if that can be had in time.
 * @param {HTMLElement} element
 * @param {() => number} timeLeft
 * @param {AbortSignal} signal
 */
async function decorate(element, timeLeft, signal) {
  const stillness = matchMedia("(prefers-reduced-motion: reduce)");
  const isWanted = () =>
    !signal.aborted &&
    !stillness.matches &&
    !document.hidden &&
    timeLeft() > LEAST_FOR_SCENE_MS;
  if (!isWanted() || !globalThis.WebGLRenderingContext) return;

  try {
    const { playScene } = await import("./route-scene.js");
    if (isWanted()) {
      playScene(element, () => (COUNTDOWN_MS - timeLeft()) / 1000, signal);
    }
  } catch {
    // The introduction is whole without it.
  }
}
