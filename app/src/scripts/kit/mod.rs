//! The Rust side of the test kit for JavaScript. It keeps one test's rooms, and carries out the
//! [`requests`] that the test makes of them.

mod requests;

use std::collections::BTreeSet;
use std::time::Duration;

use roomlog_core::{Admission, Caller, Cartridge, PersonalText, Refusal, RoomState, Salt};
use roomlog_projections::testing::json_rows;
use roomlog_room_host::machine::{Note, Trouble};
use roomlog_room_host::testing::{Client, Offline, TestRoom, Then, ThenBoth, Twin, Twins, Untyped};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use self::requests::{Entrance, Event, GivenEvent, Request, RoomStep, Side, TwinsStep, Who};
use super::ScriptModel;

type Room = TestRoom<Untyped>;

/// JSON, or why the test fails.
type Reply = Result<String, String>;

/// Someone whom no test has named, to ask `admit` about.
const STRANGER: &str = "a-stranger";

pub(crate) struct Kit<'a> {
    cartridge: Cartridge,
    models: &'a [ScriptModel],
    rooms: Vec<Room>,
    twins: Vec<Twins<Untyped>>,
    /// The refusals that the test has not yet said that it expects.
    refusals: Vec<String>,
    /// Everyone who has acted or looked.
    actors: BTreeSet<String>,
    texts: Vec<PersonalText>,
}

#[derive(Serialize)]
struct Outcome {
    events: Vec<Event>,
    refused: Option<serde_json::Value>,
}

fn reply(value: impl Serialize) -> Reply {
    serde_json::to_string(&value).map_err(|error| error.to_string())
}

/// The rooms panic where a test should fail.
fn failing_on_panic<T>(run: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    let caught = Refusal::catch_panic(|| Ok(run()));
    caught.map_err(|panic| panic.message.replacen("panicked: ", "", 1))?
}

impl<'a> Kit<'a> {
    pub fn new(cartridge: &Cartridge, models: &'a [ScriptModel]) -> Self {
        Self {
            cartridge: cartridge.cross_checked(),
            models,
            rooms: Vec::new(),
            twins: Vec::new(),
            refusals: Vec::new(),
            actors: BTreeSet::new(),
            texts: Vec::new(),
        }
    }

    pub fn answer(&mut self, request: &str) -> Reply {
        let request = serde_json::from_str(request).map_err(|misfit| misfit.to_string())?;
        let answer = failing_on_panic(|| self.carry_out(request));
        self.check_script()?;
        answer
    }

    /// Makes the checks that a test need not ask for.
    pub fn finish(mut self) -> Result<(), String> {
        // Twins that are dropped uncompared would panic, so each is compared before any is.
        let compare = |twins: &mut Twins<_>| failing_on_panic(|| assert_same(twins));
        let compared: Vec<_> = self.twins.iter_mut().map(compare).collect();
        let tried = self.try_hooks();
        self.check_script()?;
        tried?;
        for comparison in compared {
            comparison?;
        }

        match self.refusals.first() {
            Some(refusal) => Err(format!(
                "a command was refused as {refusal}; if it should be, say so with refused(code)"
            )),
            None => Ok(()),
        }
    }

    /// Calls the functions that a test may never reach, on the state that each room has ended in.
    fn try_hooks(&self) -> Result<(), String> {
        for room in self.all_rooms() {
            let state = state_of(room)?;
            state.on_presence().map_err(|fault| fault.message)?;
            state.admit(&Caller::player(STRANGER));
            for actor in &self.actors {
                let caller = Caller::player(actor);
                state.admit(&caller);
                state.review(&caller).map_err(|fault| fault.message)?;
            }
        }
        Ok(())
    }

    fn all_rooms(&self) -> Vec<&Room> {
        let mut rooms: Vec<&Room> = self.rooms.iter().collect();
        for twins in &self.twins {
            rooms.push(twins.room(Twin::Left));
            rooms.push(twins.room(Twin::Right));
        }
        rooms
    }

    /// Fails with the cause of any failure of the script, which a room keeps from its players.
    fn check_script(&self) -> Result<(), String> {
        for (_, note) in self.all_rooms().iter().flat_map(|room| &room.rig.notes) {
            if let Note::Trouble(Trouble::ScriptFailed | Trouble::ViewFailed, cause) = note {
                return Err(cause.clone());
            }
        }
        if let Some(fault) = self.cartridge.fault_taken_for_no() {
            return Err(fault);
        }
        match self.cartridge.impurity() {
            Some(impurity) => Err(impurity),
            None => Ok(()),
        }
    }

    fn carry_out(&mut self, request: Request) -> Reply {
        match request {
            Request::Given { events, seed } => {
                let mut room = self.room(events, seed);
                // A test's take-backs follow each other faster than any player's.
                room.rig.options.checkouts_a_minute = u32::MAX;
                self.rooms.push(room);
                reply(self.rooms.len() - 1)
            }
            Request::Twins {
                viewer,
                left,
                right,
            } => {
                self.note_caller_of_twins(&viewer)?;
                let [left, right] = [left, right].map(|events| self.room(events, 0));
                self.twins.push(Twins::of(&viewer.into(), left, right));
                reply(self.twins.len() - 1)
            }
            Request::Rows { name, rooms } => self.rows(&name, &rooms),
            Request::Personal { subject, value } => self.personal(&subject, &value),
            Request::Expected {} => reply(self.refusals.pop()),
            Request::Room(id, step) => self.play(id, step),
            Request::Both(id, step) => self.play_both(id, step),
        }
    }

    fn room(&self, events: Vec<GivenEvent>, seed: u64) -> Room {
        let events = events
            .into_iter()
            .map(|(kind, data, version)| ((kind, data), version));
        Room::of(self.cartridge.clone(), seed).and_stored(events, &self.texts)
    }

    fn personal(&mut self, subject: &str, value: &RawValue) -> Reply {
        // As in play, two texts that are the same get different commitments.
        let number = self.texts.len().to_le_bytes();
        let mut salt = Salt(Default::default());
        salt.0[..number.len()].copy_from_slice(&number);

        let text = PersonalText::seal(subject, value.get(), salt).map_err(|why| why.message)?;
        let field = json!({ "$personal": text.commitment.to_string() });
        self.texts.push(text);
        reply(field)
    }

    fn note_caller_of_twins(&mut self, who: &Who) -> Result<(), String> {
        // One whom both rooms keep out would get the same from both, whatever they leak.
        if who.is_visitor() {
            return Err("twins take no visitor: give a player's name".into());
        }
        self.actors.insert(who.actor().into());
        Ok(())
    }

    fn rows(&self, name: &str, ids: &[usize]) -> Reply {
        let model = self.models.iter().find(|model| model.name == name);
        let model = model.ok_or_else(|| format!("the script has no read model {name}"))?;

        let names: Vec<_> = (1..=ids.len()).map(|nth| format!("room-{nth}")).collect();
        let journals = ids.iter().map(|id| self.rooms[*id].records());
        let rooms: Vec<_> = names.iter().map(String::as_str).zip(journals).collect();
        reply(json_rows(&model.definition, &rooms).map_err(|fault| fault.message)?)
    }

    fn play(&mut self, id: usize, step: RoomStep) -> Reply {
        let room = &mut self.rooms[id];
        if let Some(who) = step.caller() {
            room.set_visitor(who.actor(), who.is_visitor());
            self.actors.insert(who.actor().into());
        }

        match step {
            RoomStep::When {
                caller,
                command,
                entrance,
            } => {
                let send = match entrance {
                    None => Room::when,
                    Some(Entrance::Create) => Room::when_creating,
                    Some(Entrance::Listed) => Room::when_joining,
                    Some(Entrance::Invited) => Room::when_invited,
                };
                let then = send(room, &caller.into(), command);
                reply(self.outcome(then))
            }
            RoomStep::Outcome { ticket } => {
                let then = room.outcome(ticket);
                reply(self.outcome(then))
            }
            RoomStep::SendIntents {
                caller,
                at,
                commands,
            } => {
                let caller = caller.into();
                let all = room.send_all_intents(&Offline { caller, at }, &commands);
                let outcomes: Vec<_> = all.into_iter().map(|then| self.outcome(then)).collect();
                reply(outcomes)
            }
            RoomStep::Send { caller, command } => reply(room.send(&caller.into(), command)),
            RoomStep::GoOffline { caller } => reply(room.go_offline(&caller.into()).at),
            RoomStep::Connect { caller } => reply(room.connect(&caller.into()).0),
            RoomStep::At {} => reply(room.at()),
            RoomStep::Checkout { at } => reply(room.checkout(at)),
            RoomStep::Events {} => reply(room.events()),
            RoomStep::View { caller } => {
                let view = room.view_once(&caller.into());
                view.map_err(|why| why.to_string())
            }
            RoomStep::State {} => reply(state_of(room)?.to_json().map_err(|why| why.message)?),
            RoomStep::Listing {} => reply(state_of(room)?.listing().map_err(|why| why.message)?),
            RoomStep::Admit { caller } => reply(match state_of(room)?.admit(&caller.into()) {
                Admission::Play => "play",
                Admission::Watch => "watch",
                Admission::No => "no",
            }),
            RoomStep::Review { caller } => {
                let review = state_of(room)?.review(&caller.into());
                reply(review.map_err(|why| why.message)?)
            }
            RoomStep::RefusedInBackground {} => reply(refused_in_background(room)),
            RoomStep::Disconnect { client } => {
                room.disconnect(Client(client));
                reply(())
            }
            RoomStep::Advance { ms } => {
                room.advance(Duration::from_millis(ms));
                reply(())
            }
            RoomStep::Restart {} => {
                room.crash_and_reload();
                reply(())
            }
            RoomStep::AssertNeverReceived { actor, text } => {
                room.assert_never_received(&actor, &text);
                reply(())
            }
        }
    }

    fn play_both(&mut self, id: usize, step: TwinsStep) -> Reply {
        if let Some(who) = step.caller() {
            self.note_caller_of_twins(who)?;
        }
        // Both may refuse a command, so a mistyped one would test nothing.
        for command in step.commands_for_both() {
            let read = self.cartridge.read_command(command.get());
            read.map_err(|misfit| misfit.message)?;
        }

        let twins = &mut self.twins[id];
        match step {
            TwinsStep::Only {
                twin,
                caller,
                command,
            } => {
                let twin = match twin {
                    Side::Left => Twin::Left,
                    Side::Right => Twin::Right,
                };
                let then = twins.only(twin, &caller.into(), command);
                return reply(self.outcome(then));
            }
            TwinsStep::When { caller, command } => {
                let both = twins.when(&caller.into(), command);
                return reply(self.outcomes(both));
            }
            TwinsStep::WhenEach {
                caller,
                commands: [left, right],
            } => {
                let both = twins.when_each(&caller.into(), left, right);
                return reply(self.outcomes(both));
            }
            TwinsStep::GoOffline {} => twins.go_offline(),
            TwinsStep::ComeBack { commands } => twins.come_back(commands),
            TwinsStep::Advance { ms } => twins.advance(Duration::from_millis(ms)),
            TwinsStep::Restart {} => twins.crash_and_reload(),
            TwinsStep::AssertSame {} => assert_same(twins)?,
        }
        reply(())
    }

    fn outcomes(&mut self, both: ThenBoth<Untyped>) -> [Outcome; 2] {
        [self.outcome(both.left), self.outcome(both.right)]
    }

    fn outcome(&mut self, then: Then<Untyped>) -> Outcome {
        let panic_cause = then.panic_cause().map(String::from);
        match then.into_outcome() {
            Ok(events) => Outcome {
                events,
                refused: None,
            },
            Err(rejection) => {
                let code = rejection.code();
                let message = panic_cause.unwrap_or_else(|| rejection.to_string());
                self.refusals.push(format!("{code}: {message}"));
                Outcome {
                    events: Vec::new(),
                    refused: Some(json!({ "code": code, "message": message })),
                }
            }
        }
    }
}

fn assert_same(twins: &mut Twins<Untyped>) -> Result<(), String> {
    match twins.difference() {
        Some(difference) => Err(format!("the viewer can tell the rooms apart: {difference}")),
        None => Ok(()),
    }
}

fn state_of(room: &Room) -> Result<RoomState, String> {
    let state = room.rig.journal.state_at(room.at());
    state.map_err(|why| why.to_string())
}

/// Why the rules refused commands of timers and of presence, which have no sender to tell.
fn refused_in_background(room: &Room) -> Vec<&str> {
    let mut messages = Vec::new();
    for (_, note) in &room.rig.notes {
        if let Note::Trouble(Trouble::TimerRefused | Trouble::PresenceRefused, message) = note {
            messages.push(message.as_str());
        }
    }
    messages
}
