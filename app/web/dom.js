// Builds elements, and updates those on the page in place. Strings only ever
// become text nodes, so nothing that a user wrote can become markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {(event: any) => unknown} Handler */
/** @typedef {string | number | boolean | undefined | Handler} Attribute */
/** @typedef {Record<string, Attribute>} Attributes */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** The person or the page's own code sets these, and a redraw leaves them. */
const LEFT_ALONE = ["open", "style"];

/** @type {WeakMap<Node, string>} */
const keys = new WeakMap();
/** @type {WeakMap<Node, Map<string, Handler>>} */
const handlers = new WeakMap();
/**
 * For each node that was given to `render`, the one on the page that it updated.
 * @type {WeakMap<Node, Node>}
 */
const counterparts = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  const element = /** @type {Node} */ (event.currentTarget);
  handlers.get(element)?.get(event.type)?.(event);
}

/**
 * @param {Node} element
 * @param {Map<string, Handler>} byType
 */
function listen(element, byType) {
  handlers.set(element, byType);
  for (const type of byType.keys()) element.addEventListener(type, dispatch);
}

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
  const byType = new Map();
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined) continue;
    if (name === "key") keys.set(element, String(value));
    else if (typeof value === "function") byType.set(name, value);
    else if (value === true) element.setAttribute(name, "");
    else element.setAttribute(name, String(value));
  }
  listen(element, byType);
  fill(element, ...children);
  return element;
}

/**
 * An HTML element. An attribute that is a function listens for the event of
 * that name, and `key` tells it from its siblings in `render`.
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

/**
 * Like `fill`, but an element that is there already stays, and is updated. So
 * it keeps its focus, its scroll position and what has been typed in it.
 * @param {Element} element
 * @param {Child[]} children
 */
export function render(element, ...children) {
  updateChildren(element, h("div", {}, ...children));
}

/**
 * The element on the page that `render` updated from this one, or else itself.
 * @template {Node} N
 * @param {N} draft
 */
export function shown(draft) {
  return /** @type {N} */ (counterparts.get(draft) ?? draft);
}

/**
 * `render` reuses a node only for one of the same identity. A control's has its
 * name, so that it never turns into another control as it is being pressed.
 * @param {Node} node
 */
function identityOf(node) {
  let key = keys.get(node);
  if (key === undefined && node instanceof Element) {
    key = node.id || node.getAttribute("name") || node.ariaLabel || "";
    if (!key && node.matches("a, button")) key = node.textContent ?? "";
  }
  return `${node.nodeName} ${key ?? ""}`;
}

/**
 * @param {Element} element
 * @param {Element} draft
 */
function updateChildren(element, draft) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const node of [...element.childNodes].reverse()) {
    const alike = unused.get(identityOf(node)) ?? [];
    unused.set(identityOf(node), alike);
    alike.push(node);
  }

  const wanted = [...draft.childNodes].map((drafted) => {
    const node = unused.get(identityOf(drafted))?.pop();
    if (node) update(node, drafted);
    return node ?? drafted;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  arrange(element, wanted);
}

/**
 * @param {Element} element
 * @param {ChildNode[]} wanted
 */
function arrange(element, wanted) {
  /** @type {ChildNode | null} */
  let next = element.firstChild;
  for (const node of wanted) {
    // Moving it would take its focus, so those in its way move instead.
    if (node === next || node.contains(document.activeElement)) {
      next = node.nextSibling;
    } else {
      element.insertBefore(node, next);
    }
  }
}

/**
 * @param {Node} node
 * @param {Node} draft
 */
function update(node, draft) {
  counterparts.set(draft, node);
  if (!(node instanceof Element && draft instanceof Element)) {
    if (node.nodeValue !== draft.nodeValue) node.nodeValue = draft.nodeValue;
    return;
  }

  const names = [...node.getAttributeNames(), ...draft.getAttributeNames()];
  for (const name of names) {
    const value = draft.getAttribute(name);
    if (LEFT_ALONE.includes(name) || value === node.getAttribute(name)) {
      continue;
    }
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  listen(node, handlers.get(draft) ?? new Map());
  updateChildren(node, draft);
}

/**
 * While a control is being pressed, the redraws that wait for that to end.
 * @type {Set<() => void> | undefined}
 */
let heldBack;

addEventListener("pointerdown", ({ target }) => {
  const control = "a, button, summary, label, input, [data-control]";
  if (target instanceof Element && target.closest(control)) {
    heldBack ??= new Set();
  }
});
for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
  // The click comes just after.
  addEventListener(type, () => setTimeout(releaseRedraws));
}

function releaseRedraws() {
  const redraws = heldBack ?? [];
  heldBack = undefined;
  for (const redraw of redraws) redraw();
}

/**
 * Redraws now, or if a control is being pressed, when it is let go. It could
 * else move away from under the pointer.
 * @param {() => void} redraw
 */
export function unlessPressed(redraw) {
  if (heldBack) heldBack.add(redraw);
  else redraw();
}
