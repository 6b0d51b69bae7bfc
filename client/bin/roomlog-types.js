#!/usr/bin/env node
// Writes a cartridge's view and commands as the TypeScript types
// `CartridgeView` and `CartridgeCommand`:
//
//     roomlog schema export | npx roomlog-types hearts > hearts.d.ts

import { createRequire } from "node:module";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";

/** The client gives a BigInt for one of these that a number cannot hold. */
const WIDE_INTEGERS = ["int", "uint", "int64", "uint64", "int128", "uint128"];

/** @param {string} message */
function fail(message) {
  console.error(`roomlog-types: ${message}`);
  return process.exit(2);
}

/**
 * The project's own, since this package may be a link to somewhere else.
 * @returns {typeof import("json-schema-to-typescript")}
 */
function loadCompiler() {
  try {
    return createRequire(resolve("package.json"))("json-schema-to-typescript");
  } catch {
    return fail("first run `npm install --save-dev json-schema-to-typescript`");
  }
}

/** @returns {Promise<Record<string, any>>} */
async function readCartridges() {
  try {
    // `text` leaves out a byte order mark.
    return { ...JSON.parse(await text(process.stdin)).cartridges };
  } catch {
    return fail("the input is not what `schema export` prints");
  }
}

/**
 * A schema and its own definitions as definitions of one document, in the
 * dialect that the compiler reads.
 * @param {any} schema
 * @param {string} name
 * @param {string} suffix It goes after the names of the schema's own.
 */
function definitions(schema, name, suffix) {
  /** @type {(key: string, value: any) => any} */
  const revise = (key, value) => {
    if (key === "$ref" && typeof value === "string") {
      return value === "#" ? `#/$defs/${name}` : value + suffix;
    }
    if (Array.isArray(value?.prefixItems)) value.items = value.prefixItems;
    if (WIDE_INTEGERS.includes(value?.format)) {
      const orNull = value.type.includes("null") ? " | null" : "";
      value.tsType = `number | bigint${orNull}`;
    }
    return value;
  };
  const { $defs = {}, ...root } = JSON.parse(JSON.stringify(schema), revise);
  delete root.$schema;
  const own = Object.entries($defs).map(([key, value]) => [
    key + suffix,
    // The compiler cannot refer to the schema `true`.
    value === true ? { tsType: "unknown" } : value,
  ]);
  return { ...Object.fromEntries(own), [name]: { ...root, title: name } };
}

/**
 * A view's type and a command's can differ although they have one name.
 * @param {any} views
 * @param {any} commands
 */
function haveClash(views, commands) {
  const theirs = views.$defs ?? {};
  return Object.entries(commands.$defs ?? {}).some(
    ([name, own]) =>
      name in theirs && JSON.stringify(own) !== JSON.stringify(theirs[name]),
  );
}

const [name] = process.argv.slice(2);
if (!name) fail("usage: roomlog schema export | roomlog-types CARTRIDGE");
const { compile } = loadCompiler();
const cartridges = await readCartridges();
if (!Object.hasOwn(cartridges, name)) {
  const known = Object.keys(cartridges).join(", ");
  fail(`there is no cartridge ${name}; there are: ${known}`);
}

const { views, commands } = cartridges[name];
const suffix = haveClash(views, commands) ? "InCommand" : "";
const schema = {
  properties: {
    view: { $ref: "#/$defs/CartridgeView" },
    command: { $ref: "#/$defs/CartridgeCommand" },
  },
  required: ["view", "command"],
  $defs: {
    ...definitions(views, "CartridgeView", ""),
    ...definitions(commands, "CartridgeCommand", suffix),
  },
};
const types = await compile(schema, "Cartridge", {
  additionalProperties: false,
  bannerComment: `// Made by roomlog-types from the schemas of ${name}.`,
});
process.stdout.write(types);
