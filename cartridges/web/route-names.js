// What to call racers, days and times.

const MANNERS = [
  "Amber",
  "Bold",
  "Brisk",
  "Calm",
  "Clever",
  "Dapper",
  "Eager",
  "Fair",
  "Gallant",
  "Hardy",
  "Jolly",
  "Keen",
  "Lucky",
  "Merry",
  "Nimble",
  "Plucky",
  "Quiet",
  "Rosy",
  "Salty",
  "Swift",
];
const BEASTS = [
  "Albatross",
  "Auk",
  "Crab",
  "Curlew",
  "Dolphin",
  "Eel",
  "Gannet",
  "Gull",
  "Heron",
  "Lobster",
  "Narwhal",
  "Otter",
  "Pelican",
  "Petrel",
  "Puffin",
  "Seal",
  "Tern",
  "Turtle",
  "Walrus",
  "Whale",
];

/**
 * A guest's id is no name, so each gets one that follows from it.
 * @param {string} actor
 */
export function racerName(actor) {
  if (!actor.startsWith("guest:")) return actor;
  let hash = 0;
  for (const character of actor) {
    hash = (hash * 31 + character.charCodeAt(0)) >>> 0;
  }

  const manner = MANNERS[hash % MANNERS.length];
  const rest = Math.floor(hash / MANNERS.length);
  const beast = BEASTS[rest % BEASTS.length];
  const twoDigits = 10 + (Math.floor(rest / BEASTS.length) % 90);
  return `${manner} ${beast} ${twoDigits}`;
}

/** @param {number} milliseconds */
export function seconds(milliseconds) {
  return `${(Math.max(0, milliseconds) / 1000).toFixed(1)} s`;
}

/**
 * Dailies go by UTC.
 * @param {number} time
 */
export function dayName(time) {
  return new Date(time).toLocaleDateString("en-GB", {
    dateStyle: "long",
    timeZone: "UTC",
  });
}
