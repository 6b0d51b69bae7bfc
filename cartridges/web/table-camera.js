// Which part of the map is on the screen.

/** @import { Cell } from "./table-state.js" */

/** In pixels a square. A map that would need smaller ones starts zoomed in. */
const LEAST_AT_FIRST = 24;
const ZOOMED_IN_AT_FIRST = 30;
const LARGEST = 96;

export class Camera {
  /** The point of the map in the middle, in squares. */
  #centre = { x: 0, y: 0 };
  #scale = LEAST_AT_FIRST;
  #ground = { width: 1, height: 1 };
  #element;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  get viewBox() {
    const width = this.#element.clientWidth / this.#scale;
    const height = this.#element.clientHeight / this.#scale;
    const { x, y } = this.#centre;
    return `${x - width / 2} ${y - height / 2} ${width} ${height}`;
  }

  /** The scale at which all of the map just fits. */
  get #fitting() {
    const { clientWidth, clientHeight } = this.#element;
    const { width, height } = this.#ground;
    return Math.min(
      clientWidth / (width + 0.5),
      clientHeight / (height + 0.5),
      LARGEST,
    );
  }

  /**
   * @param {{width: number, height: number}} ground
   * @param {Cell | undefined} focus What must be in view if not all can be.
   */
  startOn(ground, focus) {
    this.#ground = ground;
    this.fit();
    if (this.#scale >= LEAST_AT_FIRST) return;
    this.#scale = ZOOMED_IN_AT_FIRST;
    if (focus) this.#moveTo(focus.x + 0.5, focus.y + 0.5);
  }

  fit() {
    this.#scale = this.#fitting;
    this.#moveTo(this.#ground.width / 2, this.#ground.height / 2);
  }

  /**
   * The point of the map at a point of the window.
   * @param {{clientX: number, clientY: number}} pointer
   */
  pointAt({ clientX, clientY }) {
    const box = this.#element.getBoundingClientRect();
    return {
      x: this.#centre.x + (clientX - box.x - box.width / 2) / this.#scale,
      y: this.#centre.y + (clientY - box.y - box.height / 2) / this.#scale,
    };
  }

  /**
   * @param {number} factor
   * @param {Cell} fixed The point that stays where it is.
   */
  zoom(factor, fixed = this.#centre) {
    const least = Math.min(this.#fitting, LEAST_AT_FIRST);
    const scale = Math.min(LARGEST, Math.max(least, this.#scale * factor));
    const share = this.#scale / scale;
    this.#scale = scale;
    const { x, y } = this.#centre;
    this.#moveTo(
      fixed.x + (x - fixed.x) * share,
      fixed.y + (y - fixed.y) * share,
    );
  }

  /**
   * @param {number} right In pixels.
   * @param {number} down
   */
  pan(right, down) {
    const { x, y } = this.#centre;
    this.#moveTo(x - right / this.#scale, y - down / this.#scale);
  }

  /**
   * Moves as little as brings a square and its neighbours into view.
   * @param {Cell} cell
   */
  reveal(cell) {
    const { clientWidth, clientHeight } = this.#element;
    const across = Math.max(0, clientWidth / this.#scale / 2 - 1.5);
    const down = Math.max(0, clientHeight / this.#scale / 2 - 1.5);
    this.#moveTo(
      clamp(this.#centre.x, cell.x + 0.5 - across, cell.x + 0.5 + across),
      clamp(this.#centre.y, cell.y + 0.5 - down, cell.y + 0.5 + down),
    );
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #moveTo(x, y) {
    const { clientWidth, clientHeight } = this.#element;
    this.#centre = {
      x: keepInView(x, this.#ground.width, clientWidth / this.#scale),
      y: keepInView(y, this.#ground.height, clientHeight / this.#scale),
    };
  }
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(most, Math.max(least, value));
}

/**
 * A centre that shows little beyond the map's edges.
 * @param {number} centre
 * @param {number} length The map's, in squares.
 * @param {number} shown
 */
function keepInView(centre, length, shown) {
  if (shown >= length) return length / 2;
  return clamp(centre, shown / 2 - 1, length - shown / 2 + 1);
}
