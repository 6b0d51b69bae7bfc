// Builds elements. Strings only ever become text nodes, so nothing that a user
// wrote can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {(event: Event) => void} Handler */
/** @typedef {string | number | boolean | undefined | Handler} Attribute */
/** @typedef {Record<string, Attribute>} Attributes */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * Replaces an element's children. Empty ones are left out, so
 * `condition && child` is an optional child.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child instanceof Node) fragment.append(child);
    else if (child || child === 0) fragment.append(String(child));
  }
  element.replaceChildren(fragment);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * An HTML element. An attribute that is a function listens for the event of
 * that name.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  return build(element, attributes, children);
}
