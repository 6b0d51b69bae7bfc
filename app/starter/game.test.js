const seated = [
  { type: "Joined", player: "ann" },
  { type: "Joined", player: "bob" },
];

export default {
  "two guests find a table, and a third finds it full"({ given }) {
    const room = given();
    room.whenCreating("ann", { type: "Join" }).accepted();
    room.whenJoining("bob", { type: "Join" }).then([seated[1]]);
    room.whenJoining("cy", { type: "Join" }).refused("NotOpen");
  },

  "players take turns"({ given }) {
    const room = given(seated);
    room.when("bob", { type: "Roll" }).refused("NotYourTurn");
    room.when("ann", { type: "Roll" }).accepted();
    room.when("bob", { type: "Roll" }).accepted();
  },

  "the first to reach the target wins"({ given, equal }) {
    const room = given([
      ...seated,
      { type: "Rolled", player: "ann", pips: 20 },
    ]);
    equal(room.view("bob").winner, "ann");
    room.when("bob", { type: "Roll" }).refused("Over");
  },

  // The two rooms differ only in a secret, so Bob must get the same from both.
  "Bob cannot tell what Ann rolled"({ twins }) {
    const rolled = (pips) => [
      ...seated,
      { type: "Rolled", player: "ann", pips },
    ];
    const both = twins("bob", rolled(1), rolled(6));
    both.when("bob", { type: "Roll" }).accepted();
  },
};
