//! The check for leaks, as a game's author uses it.

use roomlog::Viewer;
use roomlog::host::machine::{Answer, Request};
use roomlog::serde_json::json;
use roomlog::testing::{Twin, Twins, WayOut, difference};
use roomlog::{At, Context, Declared, Fold, Refusal, Rules, Snapshot, TestRoom};
use roomlog_core::RoomState;

use super::cards::{Cards, Command, Event, caller, dealt, seated};

fn with_bobs_hand(hand: &[u8]) -> [Event; 2] {
    [seated("dan", &[1]), seated("bob", hand)]
}

#[test]
fn two_histories_differ_only_for_those_who_see_what_differs() {
    let for_viewer = |actor| {
        difference::<Cards>(
            &caller(actor),
            with_bobs_hand(&[2, 3]),
            with_bobs_hand(&[2, 9]),
        )
    };
    assert_eq!(for_viewer("ann"), None);
    assert_eq!(for_viewer("dan"), None);

    let found = for_viewer("bob").unwrap();
    assert_eq!(
        found.to_string(),
        "step 0 (the first view) differs in its view, at \"/seats/bob/hand/1\"\n  left: 3\n right: 9"
    );
}

#[test]
fn a_seated_gm_who_previews_the_start_sees_only_their_own_hand() {
    let mut room = TestRoom::<Cards>::given(with_bobs_hand(&[2, 3]));
    let prepare = Request::Prepare {
        caller: caller("dan"),
        to: At::START.into(),
        reason: None,
    };
    let ticket = room.rig.request(prepare, false);
    room.advance(room.rig.options.checkout_debounce);

    let Ok(Answer::Preview(preview)) = &room.rig.answers[&ticket] else {
        panic!("{:?}", room.rig.answers[&ticket]);
    };
    let hands: Vec<_> = preview
        .diff
        .iter()
        .map(|change| json!(change)["was"]["hand"].take())
        .collect();
    assert_eq!(hands, [json!(2), json!([1])]);
}

#[test]
#[should_panic(
    expected = r#"step 2 (bob sends {"type":"Bet","bet":4} to Right only) differs in its patch, at "/seats/bob/bet""#
)]
fn a_step_in_one_room_that_the_viewer_notices_is_named() {
    let mut twins = Twins::<Cards>::given(&caller("ann"), dealt(), dealt());
    twins
        .only(Twin::Left, &caller("bob"), Command::Rearrange)
        .accepted();
    twins
        .only(Twin::Right, &caller("bob"), Command::Bet { bet: 4 })
        .accepted();
    twins.assert_same();
}

/// Sets a number, unless it has that value already.
#[roomlog::data]
enum Set {
    Set { to: u32 },
}

#[roomlog::state]
#[derive(Default)]
struct SecretDial {
    #[visible(nobody)]
    number: u32,
}

#[roomlog::state(public)]
#[derive(Default)]
struct PublicDial {
    number: u32,
}

macro_rules! dials {
    ($($dial:ident)*) => {$(
        impl Fold for $dial {
            const NAME: &str = "dial";
            type Event = Set;

            fn apply(&mut self, Set::Set { to }: Set) -> Result<(), Refusal> {
                self.number = to;
                Ok(())
            }
        }

        impl Snapshot for $dial {
            const SCHEMA_VERSION: u32 = 1;
        }

        impl Rules for $dial {
            type Command = Set;
            type View = Declared;

            fn decide(&self, Set::Set { to }: Set, _: &mut Context<Self>) -> Result<Vec<Set>, Refusal> {
                Ok(Vec::from_iter((to != self.number).then_some(Set::Set { to })))
            }
        }
    )*};
}

#[roomlog::state]
#[derive(Default)]
struct OwnerlessDial {
    #[visible(owner)]
    number: u32,
}

dials!(SecretDial PublicDial OwnerlessDial);

#[test]
fn an_owner_that_can_be_nobody_is_a_fault_of_the_view() {
    let state = RoomState::new(&roomlog_sdk::cartridge::<OwnerlessDial>().unwrap());
    let fault = state.view(&Viewer::new(&caller("ann"), None)).unwrap_err();
    assert!(fault.message.contains("write `each, owner`"), "{fault}");
}

#[test]
fn whether_a_command_was_stored_counts() {
    let ann = caller("ann");
    let mut twins = Twins::<SecretDial>::given(&ann, [Set::Set { to: 1 }], [Set::Set { to: 2 }]);
    assert_eq!(twins.difference(), None);

    twins.when(&ann, Set::Set { to: 2 }).accepted();
    let found = twins.difference().unwrap();
    assert_eq!((found.step, found.way_out), (1, WayOut::Answer));
    assert_eq!(found.left.unwrap(), r#"{"stored":"B@S"}"#);
    assert_eq!(found.right.unwrap(), r#"{"unchanged":"B@S"}"#);
}

#[test]
#[should_panic(expected = "ann can tell the rooms apart")]
fn twins_that_are_never_compared_fail_as_they_are_dropped() {
    let ann = caller("ann");
    let mut twins = Twins::<SecretDial>::given(&ann, [Set::Set { to: 1 }], [Set::Set { to: 2 }]);
    twins.when(&ann, Set::Set { to: 2 }).accepted();
}

#[test]
fn positions_count_only_for_a_player_of_a_public_cartridge() {
    fn sees_positions<C: Rules<Event = Set, Command = Set>>(actor: &str) -> bool {
        let once = [Set::Set { to: 1 }];
        let twice = [Set::Set { to: 1 }, Set::Set { to: 1 }];
        let mut twins = Twins::<C>::given(&caller(actor), once, twice);
        twins.when(&caller(actor), Set::Set { to: 2 }).accepted();
        twins.difference().is_some()
    }
    assert!(sees_positions::<PublicDial>("ann"));
    assert!(!sees_positions::<PublicDial>("dan"));
    assert!(!sees_positions::<SecretDial>("ann"));
}

#[test]
fn a_secret_choice_is_seen_only_by_whoever_may_see_it() {
    fn shows_the_choice<C: Rules<Event = Set, Command = Set>>() -> bool {
        let mut twins = Twins::<C>::given(&caller("ann"), [], []);
        let choice = twins.when_each(&caller("bob"), Set::Set { to: 1 }, Set::Set { to: 2 });
        choice.left.then([Set::Set { to: 1 }]);
        choice.right.then([Set::Set { to: 2 }]);
        twins.difference().is_some()
    }
    assert!(!shows_the_choice::<SecretDial>());
    assert!(shows_the_choice::<PublicDial>());
}

#[test]
#[should_panic(expected = "write `each, owner`")]
fn twins_whose_views_both_fail_do_not_pass() {
    Twins::<OwnerlessDial>::given(&caller("ann"), [], []).assert_same();
}
