// What the clients of every peer in JavaScript do: the changes of src/views/units.rs, and their
// answers to src/views/node_peers.rs.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

export const job = JSON.parse(process.argv[2]);

/** A room's nth change, and the seat that makes it. */
export function nthChange(nth, entities) {
  const number = (nth * 7919) % entities;
  const owner = number % job.viewers;
  const value = {
    owner: `player-${owner}`,
    x: 1_000_000 + nth,
    y: 0,
    secret: 2_000_000 + nth,
  };
  return { owner, key: `unit-${number}`, value };
}

export async function play(viewers, changes, paceMs) {
  for (let left = changes; left > 0; left--) {
    await Promise.all([viewers.change(), sleep(paceMs)]);
  }
}

/**
 * Prints "ready" once the viewers have warmed up. Given a line, it makes the changes that are
 * measured, and prints the bytes that they got. The process ends when its input does.
 */
export async function measure(viewers) {
  await play(viewers, job.warmUp, job.paceMs);

  const input = createInterface({ input: process.stdin });
  input.once("line", async () => {
    viewers.bytes = 0;
    await play(viewers, job.changes, job.paceMs);
    console.log(viewers.bytes);
  });
  input.once("close", () => process.exit());
  console.log("ready");
}
