// From pointers on the map to taps, drags, strokes, pans and pinches.

/** @import { Camera } from "./table-camera.js" */

/** A pointer that stays within this many pixels taps. */
const SLOP = 6;
/** A second tap on the same spot within this time is part of the first. */
const DOUBLE_TAP_MS = 400;
/** Turning the wheel by this many pixels doubles or halves the scale. */
const WHEEL_PIXELS_TO_DOUBLE = 400;
/** For a wheel that counts in lines. */
const PIXELS_A_LINE = 30;

/**
 * What one press does.
 * @typedef {object} Gesture
 * @property {(event: PointerEvent) => void} [move] Without it, the map pans.
 * @property {(wasTap: boolean) => void} end
 * @property {() => void} cancel
 */

/**
 * @param {PointerEvent} one
 * @param {PointerEvent} other
 */
function distance(one, other) {
  return Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
}

/**
 * @param {PointerEvent} first
 * @param {PointerEvent} second
 */
function isDoubleTap(first, second) {
  const isSoon = second.timeStamp - first.timeStamp < DOUBLE_TAP_MS;
  return isSoon && distance(first, second) < SLOP;
}

/**
 * @param {HTMLElement} element
 * @param {Camera} camera
 * @param {(event: PointerEvent) => Gesture} begin
 * @param {() => void} redraw
 */
export function watchPointers(element, camera, begin, redraw) {
  /** @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  /** @type {{gesture: Gesture, start: PointerEvent, hasMoved: boolean} | undefined} */
  let press;
  /** @type {PointerEvent | undefined} */
  let lastTap;

  function cancel() {
    press?.gesture.cancel();
    press = undefined;
  }

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    cancel();
    // Two fingers, or another button, only move the camera.
    if (pointers.size === 1 && event.button === 0) {
      press = { gesture: begin(event), start: event, hasMoved: false };
    }
    redraw();
  });

  element.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    if (press && !press.hasMoved && distance(press.start, event) < SLOP) return;
    pointers.set(event.pointerId, event);
    if (press) press.hasMoved = true;

    const other = [...pointers.values()].find((one) => one !== event);
    if (other) {
      const factor =
        distance(event, other) / Math.max(1, distance(last, other));
      camera.zoom(factor, camera.pointAt(other));
    }
    if (press?.gesture.move) {
      press.gesture.move(event);
    } else {
      const share = 1 / pointers.size;
      camera.pan(
        (event.clientX - last.clientX) * share,
        (event.clientY - last.clientY) * share,
      );
    }
    redraw();
  });

  element.addEventListener("pointerup", (event) => {
    pointers.delete(event.pointerId);
    if (!press) return;
    const wasTap = !press.hasMoved;
    if (wasTap && lastTap && isDoubleTap(lastTap, event)) {
      cancel();
    } else {
      press.gesture.end(wasTap);
      press = undefined;
      lastTap = wasTap ? event : undefined;
    }
    redraw();
  });

  element.addEventListener("pointercancel", (event) => {
    pointers.delete(event.pointerId);
    cancel();
    redraw();
  });

  /** @param {WheelEvent} event */
  function zoom(event) {
    event.preventDefault();
    const pixels =
      event.deltaMode === WheelEvent.DOM_DELTA_PIXEL
        ? event.deltaY
        : event.deltaY * PIXELS_A_LINE;
    camera.zoom(2 ** (-pixels / WHEEL_PIXELS_TO_DOUBLE), camera.pointAt(event));
    redraw();
  }
  element.addEventListener("wheel", zoom, { passive: false });
}
