//! A client that applies its patches has the view that would be made afresh.

use std::time::Duration;

use roomlog::host::Frame;
use roomlog::host::machine::{Answer, Request, TICK};
use roomlog::serde_json::{self, Value, json};
use roomlog::testing::Client;
use roomlog::{Caller, Rules, TestRoom, Viewer};
use roomlog_cartridges::tabletop::Tabletop;

use super::cards::{self, Cards, CardsByHand};
use super::random::{Random, Tally};
use super::schema::ViewSchema;
use super::table;

const ROOMS: u64 = 12;
const STEPS: usize = 80;

/// Keeps its view as a connection does: by a patch from its last frame if there is one.
pub struct Follower {
    viewer: Caller,
    client: Client,
    is_visible: bool,
    serial: Option<u64>,
    pub view: Value,
}

impl Follower {
    pub fn connect<C: Rules>(room: &mut TestRoom<C>, viewer: &Caller) -> Self {
        Self {
            viewer: viewer.clone(),
            client: room.connect(viewer),
            is_visible: true,
            serial: None,
            view: Value::Null,
        }
    }

    /// Takes the latest frame, and misses any before it. Says how the view came.
    pub fn catch_up<C: Rules>(&mut self, room: &mut TestRoom<C>) -> &'static str {
        let frames = room.rig.frames.remove(&self.client.0).unwrap_or_default();
        let Some(frame) = frames.last() else {
            return "no frame";
        };
        let base = self.serial.replace(frame.serial);
        let Some(patch) = base.and_then(|serial| frame.patch_from(serial)) else {
            self.view = whole(frame);
            return "whole view";
        };

        let operations: json_patch::Patch = serde_json::from_str(patch.get()).unwrap();
        json_patch::patch(&mut self.view, &operations).expect("the patch fits the last view");
        if frames.len() > 1 {
            "patch over missed frames"
        } else {
            "patch"
        }
    }

    /// By replay and a whole view. Only the host knows what they remember of a map, so with fog it
    /// is the host that is asked.
    #[track_caller]
    pub fn assert_is_fresh<C: Rules>(&self, room: &mut TestRoom<C>) {
        let ticket = room.rig.request(Request::View(self.viewer.clone()), false);
        room.advance(Duration::from_secs(1));
        let Ok(Answer::View(frame)) = &room.rig.answers[&ticket] else {
            panic!("{:?}", room.rig.answers[&ticket]);
        };
        assert_eq!(self.view, whole(frame), "{:?}", self.viewer);

        let state = room.rig.journal.state_at(room.at()).unwrap();
        let fog = state.fog_without_memory(&self.viewer).unwrap();
        let mut texts = roomlog_core::Texts::default();
        texts.extend(
            room.records()
                .iter()
                .flat_map(|record| record.personal.clone()),
        );
        let replayed = state
            .view(&Viewer::new(&self.viewer, fog.as_ref()))
            .unwrap();
        let mut replayed: Value = texts.resolve(replayed.get()).parse().unwrap();
        if fog.is_some() {
            replayed["map"] = self.view["map"].clone();
        }
        assert_eq!(self.view, replayed, "{:?}", self.viewer);
    }
}

fn whole(frame: &Frame) -> Value {
    frame.view.get().parse().unwrap()
}

type Mover<C> = fn(&mut Random) -> (Caller, <C as Rules>::Command);

fn play<C: Rules>(
    start: impl Fn(u64) -> Vec<C::Event>,
    any_move: Mover<C>,
    viewers: &[Caller],
) -> Tally {
    let schema = ViewSchema::of::<C>();
    let mut tally = Tally::default();
    for seed in 0..ROOMS {
        println!("seed {seed}");
        let mut random = Random::new(seed);
        let mut room = TestRoom::<C>::with_seed(seed).and(start(seed));
        room.rig.options.checkouts_a_minute = u32::MAX;
        let mut points = vec![room.at()];
        let mut followers: Vec<_> = viewers
            .iter()
            .map(|one| Follower::connect(&mut room, one))
            .collect();

        for _ in 0..STEPS {
            let chosen = random.below(followers.len() as u32) as usize;
            match random.below(24) {
                0 => points.push(room.at()),
                1 => {
                    room.checkout(random.pick(&points));
                    tally.add("checkout");
                }
                2 => erase(&mut room, &viewers[chosen].actor, &mut tally),
                3..=5 => {
                    let follower = &mut followers[chosen];
                    follower.is_visible = !follower.is_visible;
                    room.set_visible(follower.client, follower.is_visible);
                }
                6 => {
                    room.disconnect(followers[chosen].client);
                    followers[chosen] = Follower::connect(&mut room, &viewers[chosen]);
                }
                _ => {
                    for _ in 0..=random.below(3) {
                        let (caller, command) = any_move(&mut random);
                        room.send(&caller, command);
                    }
                }
            }
            room.advance(TICK);

            if random.one_in(4) {
                // Any timer comes due, so that the room is at rest.
                room.advance(Duration::from_secs(2));
                for follower in followers.iter_mut().filter(|one| one.is_visible) {
                    tally.add(follower.catch_up(&mut room));
                    follower.assert_is_fresh(&mut room);
                    schema.assert_allows(&follower.view);
                }
            }
        }
    }
    tally.assert_reached(&["patch", "whole view", "checkout", "erasure"]);
    tally
}

fn erase<C: Rules>(room: &mut TestRoom<C>, subject: &str, tally: &mut Tally) {
    let mut texts = room.records().iter().flat_map(|record| &record.personal);
    if texts.any(|text| text.subject == subject && text.value.is_some()) {
        tally.add("erasure");
    }
    room.rig.journal.erase(subject);
    // Time for a recheck, which finds that the room was taken.
    room.advance(room.rig.options.recheck_interval);
}

fn card_players() -> Vec<Caller> {
    let actors = cards::SEATS.into_iter().chain(["spectator", "ann"]);
    actors.map(cards::caller).collect()
}

#[test]
fn patches_follow_a_table_through_its_fog() {
    let start = |seed| {
        let mut events = table::party();
        // They never change, so only the fog brings them into a patch.
        for x in 0..10 {
            events.push(table::monster(
                &format!("rat-{x}"),
                1,
                1,
                table::cell(x, x % 3),
            ));
        }
        if seed % 4 != 0 {
            events.push(table::hall(seed % 4 == 1));
        }
        events
    };
    let viewers = [
        table::ann(),
        table::bob(),
        Caller::player("cat"),
        table::gm(),
    ];
    play::<Tabletop>(start, table::any_move, &viewers)
        .assert_reached(&["patch over missed frames"]);
}

#[test]
fn patches_follow_owners_teams_and_plain_fields() {
    let tally = play::<Cards>(|_| cards::dealt(), cards::any_move, &card_players());
    tally.assert_reached(&["patch over missed frames"]);
}

#[test]
fn patches_follow_a_hand_written_view() {
    play::<CardsByHand>(|_| cards::dealt(), cards::any_move, &card_players());
}

#[test]
fn the_first_to_join_after_a_checkout_that_nobody_watched_gets_every_change() {
    let mut room = TestRoom::<Cards>::given(cards::dealt());
    let ann = cards::caller("ann");
    room.checkout(room.at());
    let mut follower = Follower::connect(&mut room, &ann);
    follower.catch_up(&mut room);

    room.when(&ann, cards::Command::Bet { bet: 4 }).accepted();
    room.advance(TICK);
    assert_eq!(follower.catch_up(&mut room), "patch");
    assert_eq!(follower.view["seats"]["ann"]["bet"], 4);
}

#[test]
fn an_erased_text_leaves_a_connected_view() {
    let mut room = TestRoom::<Cards>::given(cards::dealt());
    let ann = cards::caller("ann");
    let client = room.connect(&ann);
    room.when(&ann, cards::say("my address")).accepted();
    assert_eq!(room.view(client)["chat"], json!(["my address"]));

    erase(&mut room, "ann", &mut Tally::default());
    assert_eq!(room.view(client)["chat"], json!([null]));
}
