// The bounds that the table's forms keep to. The rules enforce them, in
// cartridges/src/tabletop.

export const MOST = {
  armour: 1000,
  blastRadius: 20,
  conditionSeconds: 3600,
  hitPoints: 1_000_000,
  itemsGiven: 1_000_000,
  mapSide: 100,
  /** Of a creature that a player tries to finish. */
  playerFinishHitPoints: 10,
  /** Of a light, a torch or darkvision, in squares. */
  reach: 20,
};
