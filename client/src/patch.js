// JSON Patch (RFC 6902), as far as a host uses it.

/** @typedef {{op: string, path: string, value?: unknown}} Operation */

/**
 * Changes `root` in place, and returns it or what has replaced it.
 * @param {any} root
 * @param {Operation[]} patch
 */
export function applyPatch(root, patch) {
  for (const operation of patch) root = applyOperation(root, operation);
  return root;
}

/**
 * @param {any} root
 * @param {Operation} operation
 */
function applyOperation(root, { op, path, value }) {
  const keys = path.split("/").slice(1).map(unescapeKey);
  const lastKey = keys.pop();
  if (lastKey === undefined) return value;

  let parent = root;
  let isInList = false;
  for (const key of keys) {
    // A patch can turn one item of a list into its neighbour. Whoever holds the
    // item must not find that it has become another.
    isInList ||= Array.isArray(parent);
    if (isInList) parent[key] = copyOf(parent[key]);
    parent = parent[key];
  }

  if (Array.isArray(parent)) {
    const index = lastKey === "-" ? parent.length : Number(lastKey);
    if (op === "add") parent.splice(index, 0, value);
    else if (op === "remove") parent.splice(index, 1);
    else parent.splice(index, 1, value);
  } else if (op === "remove") {
    delete parent[lastKey];
  } else {
    // Assigning would take a key of "__proto__" for the prototype.
    Object.defineProperty(parent, lastKey, {
      value,
      writable: true,
      enumerable: true,
      configurable: true,
    });
  }
  return root;
}

/** @param {object} container */
function copyOf(container) {
  return Array.isArray(container) ? [...container] : { ...container };
}

/** @param {string} key One step of a JSON Pointer. */
function unescapeKey(key) {
  return key.replaceAll("~1", "/").replaceAll("~0", "~");
}
