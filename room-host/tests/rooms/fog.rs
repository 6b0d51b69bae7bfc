//! A hosted room with fog of war and a synchronised start.

use std::collections::BTreeSet;
use std::time::Duration;

use roomlog_core::disclosure::Viewer;
use roomlog_core::disclosure::{Delta, Loss, Mask, Rung, Sight};
use roomlog_core::{Caller, wire};
use roomlog_core::{Refusal, Time};
use roomlog_room_host::machine::{Answer, Note, Request};
use roomlog_room_host::testing::{Client, TestRoom};
use roomlog_room_host::{Intent, Notice};
use roomlog_sdk::Fold;
use roomlog_sdk::Snapshot;
use roomlog_sdk::{Context, Rules};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::*;

/// Both command and event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
enum Step {
    Light { x: u16 },
    Darkvision { chunks: u16 },
    Blind,
    Open { micros: i64 },
}

/// The party sees one cell of a corridor. Ann may see more of it, or nothing.
#[derive(
    Clone,
    Debug,
    Default,
    Serialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
    roomlog_schemas::Shape,
)]
struct Corridor {
    lit: u16,
    darkvision: u16,
    blind: bool,
    opens: Option<i64>,
}

impl Fold for Corridor {
    const NAME: &str = "corridor";
    type Event = Step;

    fn apply(&mut self, event: Step) -> Result<(), Refusal> {
        match event {
            Step::Light { x } => self.lit = x,
            Step::Darkvision { chunks } => self.darkvision = chunks,
            Step::Blind => self.blind = true,
            Step::Open { micros } => self.opens = Some(micros),
        }
        Ok(())
    }
}

impl Snapshot for Corridor {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Corridor {
    type Command = Step;
    type View = Value;

    fn decide(&self, step: Step, _: &mut Context<Self>) -> Result<Vec<Step>, Refusal> {
        Ok(vec![step])
    }

    fn view(&self, viewer: &Viewer) -> Value {
        let xs = |mask: &Mask| mask.cells().map(|(x, _)| x).collect::<BTreeSet<_>>();
        json!({ "visible": viewer.visible().map(xs), "explored": viewer.explored().map(xs) })
    }

    fn sight(&self) -> Option<Sight> {
        let group = Mask::from_iter([(self.lit, 0)]);
        let additive = (1..=self.darkvision).map(|chunk| (chunk * 16, 0)).collect();
        let subtractive = if self.blind {
            group.clone()
        } else {
            Mask::default()
        };
        let deltas = [(
            "ann".into(),
            Delta {
                additive,
                subtractive,
            },
        )]
        .into();
        Some(Sight {
            group,
            deltas,
            focus: vec![(self.lit, 0)],
            ..Sight::default()
        })
    }

    fn describe_loss(loss: Option<Loss>) -> &'static str {
        loss.map_or("The mist lifts.", |_| "A mist rises.")
    }

    fn opens_at(&self) -> Option<Time> {
        self.opens.map(Time::from_micros)
    }
}

fn with_budget(bytes: usize, steps: impl IntoIterator<Item = Step>) -> TestRoom<Corridor> {
    let mut room = TestRoom::given(steps);
    room.rig.options.visibility_budget_bytes = bytes;
    room
}

fn told(room: &TestRoom<Corridor>, client: Client) -> Vec<(Option<&str>, &str)> {
    let notices = room.rig.notices.get(&client.0).into_iter().flatten();
    let of_sight = notices.filter_map(|notice| match notice {
        Notice::Sight { actor, message, .. } => Some((actor.as_deref(), message.as_str())),
        _ => None,
    });
    of_sight.collect()
}

#[test]
fn only_the_affected_player_and_the_gm_hear_of_a_loss_and_of_its_end() {
    let mut room = with_budget(200, [Step::Darkvision { chunks: 1 }]);
    let [by_ann, by_bob, by_gm] =
        [ann(), Caller::player("bob"), gm()].map(|caller| room.connect(&caller));
    let seen = |room: &mut TestRoom<Corridor>| {
        [by_ann, by_bob, by_gm].map(|client| room.view(client)["visible"].take())
    };
    assert_eq!(seen(&mut room), [json!([0, 16]), json!([0]), json!(null)]);
    room.when(&gm(), Step::Darkvision { chunks: 40 }).accepted();
    assert_eq!(seen(&mut room), [json!([0]), json!([0]), json!(null)]);
    assert_eq!(
        room.count(|note| matches!(note, Note::Climbed(Rung::NoAdditive))),
        1
    );
    room.when(&gm(), Step::Darkvision { chunks: 1 }).accepted();
    assert_eq!(seen(&mut room)[0], json!([0, 16]));

    let both = vec![
        (Some("ann"), "A mist rises."),
        (Some("ann"), "The mist lifts."),
    ];
    assert_eq!(
        [by_ann, by_bob, by_gm].map(|client| told(&room, client)),
        [both.clone(), Vec::new(), both]
    );
    assert_eq!(room.records().len(), 3, "the ladder stores nothing");
}

#[test]
fn blindness_outlasts_any_budget_and_the_skipped_rung_is_counted() {
    let mut room = with_budget(1, [Step::Blind]);
    let client = room.connect(&ann());
    assert_eq!(room.view(client)["visible"], json!([]));
    assert_eq!(room.count(|note| matches!(note, Note::CollapseSkipped)), 1);
    assert_eq!(
        room.count(|note| matches!(note, Note::Climbed(Rung::Coarse))),
        1
    );
}

#[test]
fn what_a_player_explored_outlasts_a_checkout_and_a_crash() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let client = room.connect(&ann());
    room.view(client);
    room.when(&gm(), Step::Light { x: 2 }).accepted();
    room.view(client);
    room.checkout(at("1@1"));
    assert_eq!(
        room.view(client),
        json!({ "visible": [1], "explored": [1, 2] })
    );
    room.crash_and_reload();
    let clients = [ann(), Caller::player("bob")].map(|caller| room.connect(&caller));
    assert_eq!(
        clients.map(|client| room.view(client)["explored"].take()),
        [json!([1, 2]), json!([1])]
    );
}

#[test]
fn a_view_waits_until_its_new_cells_are_stored_and_holds_up_nobody_else() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let [by_ann, by_gm] = [ann(), gm()].map(|caller| room.connect(&caller));
    room.when(&gm(), Step::Light { x: 2 }).accepted();
    room.rig.paused = true;
    assert_eq!(room.view(by_ann)["explored"], json!([1]));
    let asked = [ann(), gm()].map(|viewer| room.ask(Request::View(viewer)));
    assert_eq!(asked.map(|ticket| room.answer(ticket)), ["waiting", "ok"]);

    // Play goes on behind the slow write, and the later view waits for a write of its own.
    room.send(&gm(), Step::Light { x: 3 });
    room.rig.pending.swap(0, 1);
    room.rig.finish_one();
    room.view(by_gm);
    room.rig.finish_one();
    assert_eq!(room.answer(asked[0]), "ok");
    assert_eq!(room.view(by_ann)["explored"], json!([1, 2]));
    room.rig.finish_one();
    assert_eq!(room.view(by_ann)["explored"], json!([1, 2, 3]));
}

#[test]
fn a_host_that_has_lost_the_room_stores_new_cells_again_before_it_shows_them() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let client = room.connect(&ann());
    room.when(&gm(), Step::Light { x: 2 }).accepted();
    room.rig.paused = true;
    let asked = room.ask(Request::View(ann()));
    room.rig.journal.take();
    room.rig.resume();
    assert_eq!(room.answer(asked), "ok");
    assert_eq!(room.view(client)["explored"], json!([1, 2]));

    room.when(&gm(), Step::Light { x: 3 }).accepted();
    room.crash_and_reload();
    let client = room.connect(&ann());
    assert_eq!(room.view(client)["explored"], json!([1, 2, 3]));
}

#[test]
fn what_is_explored_while_a_checkout_waits_is_kept() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]).and([Step::Light { x: 2 }]);
    let preview = room.preview("1@1");
    let client = room.connect(&ann());
    assert_eq!(room.view(client)["explored"], json!([2]));
    assert_eq!(room.result_of(confirm(&preview)), "2@1");
    assert_eq!(room.view(client)["explored"], json!([1, 2]));
}

#[test]
fn a_write_that_fails_while_a_checkout_waits_is_made_again() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let client = room.connect(&ann());
    room.view(client);
    room.when(&gm(), Step::Light { x: 2 }).accepted();

    // The checkout is prepared while the new cell is being written.
    room.rig.paused = true;
    room.view(client);
    let write = room.rig.pending.pop_front().unwrap();
    room.rig.resume();
    let preview = room.preview("1@1");
    room.rig.paused = true;
    room.rig.pending.push_front(write);
    room.fail(outage());
    room.rig.resume();

    assert_eq!(room.result_of(confirm(&preview)), "2@1");
    room.advance(seconds(1));
    assert_eq!(room.view(client)["explored"], json!([1, 2]));
    room.crash_and_reload();
    let client = room.connect(&ann());
    assert_eq!(room.view(client)["explored"], json!([1, 2]));
}

#[test]
fn what_is_explored_outlasts_a_failed_write_and_a_reload() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let client = room.connect(&ann());
    room.view(client);
    room.when(&gm(), Step::Light { x: 2 }).accepted();
    room.rig.paused = true;
    room.view(client);
    let asked = room.ask(Request::View(ann()));
    room.fail(outage());
    assert_eq!(room.answer(asked), "Unavailable");
    room.rig.resume();
    assert_eq!(room.view(client)["explored"], json!([1]));
    room.advance(seconds(1));
    assert_eq!(room.view(client)["explored"], json!([1, 2]));
    room.when(&gm(), Step::Light { x: 3 }).accepted();
    room.crash_and_reload();
    let client = room.connect(&ann());
    assert_eq!(room.view(client)["explored"], json!([1, 2, 3]));

    room.when(&gm(), Step::Light { x: 4 }).accepted();
    room.view(client);
    room.when(&gm(), Step::Light { x: 5 }).accepted();
    let loads = room.loads();
    room.rig.paused = true;
    room.send(&gm(), Step::Light { x: 5 });
    room.fail(roomlog_core::Error::Fenced("corridor".into()));
    room.rig.resume();
    assert_eq!(
        (room.view(client)["explored"].take(), room.loads()),
        (json!([1, 2, 3, 4, 5]), loads + 1)
    );
}

#[test]
fn a_command_is_refused_a_microsecond_before_the_start_and_accepted_on_it() {
    let mut room = with_budget(1 << 20, [Step::Light { x: 1 }]);
    let start = room.rig.now() + seconds(5);
    room.when(
        &gm(),
        Step::Open {
            micros: start.micros(),
        },
    )
    .accepted();
    room.crash_and_reload();
    let microsecond = Duration::from_micros(1);
    room.advance(start.since(room.rig.now()) - microsecond);
    room.when(&ann(), Step::Blind).refused("NotStarted");
    let intents = vec![Intent {
        id: "early".into(),
        command: wire::encode(&Step::Blind).unwrap(),
    }];
    let ticket = room.ask(Request::Intents {
        caller: ann(),
        at: room.at(),
        intents,
    });
    let Ok(Answer::Intents(results)) = &room.rig.answers[&ticket] else {
        panic!("{}", room.answer(ticket))
    };
    assert_eq!(
        results[0].refused.as_ref().map(|why| &*why.code),
        Some("NotStarted")
    );

    room.advance(microsecond);
    room.when(&ann(), Step::Blind).then([Step::Blind]);
    assert_eq!(room.records().last().unwrap().time, start);
}
