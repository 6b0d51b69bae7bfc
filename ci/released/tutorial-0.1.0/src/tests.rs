use roomlog::{At, Caller, TestRoom};

use crate::game::{Command, Game};

#[test]
fn the_game_ends_at_100_unless_it_is_undone() {
    let (mut room, ann) = (TestRoom::<Game>::with_seed(1), Caller::player("ann"));
    while room.state().scores.get("ann") < Some(&100) {
        room.when(&ann, Command::Roll).accepted();
    }
    room.when(&ann, Command::Roll).refused("Finished");
    room.checkout(At::START);
    room.when(&ann, Command::Roll).accepted();
}
