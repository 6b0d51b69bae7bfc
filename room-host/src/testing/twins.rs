//! The check for leaks: two rooms that one viewer must not be able to tell apart.

use std::fmt;
use std::time::Duration;

use roomlog_core::{At, Caller};
use roomlog_sdk::Rules;
use serde_json::value::RawValue;

use super::difference::Difference;
use super::messages::Messages;
use super::received::{Received, WayOut};
use super::room::TestRoom;
use super::side::{Side, Twin};
use super::then::{Then, ThenBoth};
use crate::machine::{Request, TICK, Ticket};
use crate::messages::Intent;

/// Where a viewer can tell two histories apart: by their view, or for a GM also by the preview of a
/// checkout to the start. To go on playing in both rooms, use [`Twins`].
///
/// ```ignore
/// let ace = [Event::Dealt { to: "bob".into(), card: 1 }];
/// let king = [Event::Dealt { to: "bob".into(), card: 13 }];
/// assert_eq!(difference::<Cards>(&Caller::player("ann"), ace, king), None);
/// ```
pub fn difference<C: Rules>(
    viewer: &Caller,
    left: impl IntoIterator<Item = C::Event>,
    right: impl IntoIterator<Item = C::Event>,
) -> Option<Difference> {
    let mut twins = Twins::<C>::given(viewer, left, right);
    if viewer.is_gm() {
        twins.preview(Bookmark::START);
    }
    twins.difference()
}

/// Two rooms that differ only in what one viewer may not see. All that the viewer gets from them
/// must then be the same, and whatever is not is a leak.
///
/// ```ignore
/// let mut twins = Twins::<Cards>::given(&ann, [dealt("bob", 1)], [dealt("bob", 13)]);
/// twins.go_offline();
/// twins.only(Twin::Left, &gm, Command::Shuffle).accepted();
/// twins.come_back([Command::Pass]);
/// twins.when(&ann, Command::Challenge { player: "bob".into() }).accepted();
/// twins.assert_same();
/// ```
///
/// Each method that acts is one *step*, and is played in both rooms, with the same dice and on the
/// same clock. A step of [`only`](Self::only) is one that the viewer should not notice.
///
/// Every [`WayOut`] is compared, byte for byte, apart from times and positions. A player gets an
/// opaque token in place of a position, and a GM may learn positions and counts of events. Only a
/// player of a cartridge that is all public has the positions in their answers compared.
///
/// The kit cannot know what your rules mean to reveal. A step that turns a card face up shows as a
/// difference too. Listings, reviews and lookups are not compared.
///
/// A step fails if a command that it sends to both rooms panics, or if the viewer's view does.
pub struct Twins<C: Messages> {
    viewer: Caller,
    has_positions: bool,
    sides: [Side<C>; 2],
    /// What each step was.
    actions: Vec<String>,
    /// How many of them have been compared.
    compared: usize,
    seed: u64,
    /// Set from a [`send`](Self::send) until time passes.
    is_within_tick: bool,
}

/// One moment of play, which has a position of its own in each room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bookmark([At; 2]);

impl Bookmark {
    /// Before any event.
    pub const START: Self = Self([At::START; 2]);
}

/// From its positions in the left room and in the right.
impl From<[At; 2]> for Bookmark {
    fn from(positions: [At; 2]) -> Self {
        Self(positions)
    }
}

impl<C: Rules> Twins<C> {
    /// Two rooms in which these events have happened, with the viewer connected to both.
    pub fn given(
        viewer: &Caller,
        left: impl IntoIterator<Item = C::Event>,
        right: impl IntoIterator<Item = C::Event>,
    ) -> Self {
        Self::of(viewer, TestRoom::given(left), TestRoom::given(right))
    }
}

impl<C: Messages> Twins<C> {
    /// The same for rooms that you have set up yourself, as with options of the host.
    pub fn of(viewer: &Caller, left: TestRoom<C>, right: TestRoom<C>) -> Self {
        let is_public = left.rig.journal.cartridge().is_public();
        let mut twins = Self {
            viewer: viewer.clone(),
            has_positions: is_public && !viewer.is_gm(),
            sides: [
                Side::new(Twin::Left, left, viewer),
                Side::new(Twin::Right, right, viewer),
            ],
            actions: Vec::new(),
            compared: 0,
            seed: 0,
            is_within_tick: false,
        };
        twins.play("the first view".into(), |_| {});
        twins
    }

    /// The same twins, with other dice from here on.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sends a command to both rooms, and lets time pass until it is answered. Its answer is
    /// compared if the viewer sent it.
    pub fn when(&mut self, caller: &Caller, command: C::Command) -> ThenBoth<C> {
        let command = C::encode_command(&command);
        self.begin_step(format!("{} sends {command}", caller.actor));
        self.send_and_wait(caller, [&command, &command])
    }

    /// The same with a command for each room, as for a secret choice. The viewer may see that it
    /// was made, but should not be able to tell which.
    pub fn when_each(
        &mut self,
        caller: &Caller,
        left: C::Command,
        right: C::Command,
    ) -> ThenBoth<C> {
        let left = C::encode_command(&left);
        let right = C::encode_command(&right);
        let actor = &caller.actor;
        self.begin_step(format!("{actor} sends {left} to Left and {right} to Right"));
        self.send_and_wait(caller, [&left, &right])
    }

    /// Sends a command to both rooms and lets no time pass, so that the next steps come between a
    /// macro's decision and its effect.
    pub fn send(&mut self, caller: &Caller, command: C::Command) {
        let command = C::encode_command(&command);
        self.begin_step(format!("{} sends {command}", caller.actor));
        self.send_to_both(caller, [&command, &command]);
        self.is_within_tick = true;
        self.end_step();
    }

    /// Sends a command to one room only. The viewer should not be able to tell.
    pub fn only(&mut self, twin: Twin, caller: &Caller, command: C::Command) -> Then<C> {
        let command = C::encode_command(&command);
        self.begin_step(format!("{} sends {command} to {twin:?} only", caller.actor));

        let id = self.command_id();
        let room = &mut self.sides[twin as usize].room;
        let ticket = room.send_as(&id, caller, command);
        let then = room.outcome(ticket);

        if self.is_within_tick {
            self.end_step();
        } else {
            self.end_step_after_tick();
        }
        then
    }

    /// Moves the clock on.
    pub fn advance(&mut self, duration: Duration) {
        self.play(format!("{duration:?} pass"), |side| {
            side.room.advance(duration)
        });
    }

    /// Cuts the viewer's connection, once all that was sent has been answered.
    ///
    /// # Panics
    ///
    /// If they are offline already.
    pub fn go_offline(&mut self) {
        assert!(!self.is_offline(), "the viewer is offline already");
        self.finish_requests();

        let viewer = self.viewer.clone();
        self.play("the viewer goes offline".into(), |side| {
            side.go_offline(&viewer)
        });
    }

    /// Connects the viewer again, and sends what they did while offline as a queue of intents.
    ///
    /// # Panics
    ///
    /// If they are not offline.
    pub fn come_back(&mut self, commands: impl IntoIterator<Item = C::Command>) {
        let commands: Vec<_> = commands
            .into_iter()
            .map(|one| C::encode_command(&one))
            .collect();
        let queue = serde_json::to_string(&commands).expect("commands are JSON");
        self.begin_step(format!("the viewer comes back with {queue}"));

        let mut intents = Vec::new();
        for (nth, command) in commands.into_iter().enumerate() {
            let id = format!("{}-{nth}", self.command_id());
            intents.push(Intent { id, command });
        }
        for side in &mut self.sides {
            side.come_back(&intents);
        }
        self.end_step_after_tick();
    }

    /// Whether the viewer has gone offline, and not come back.
    pub fn is_offline(&self) -> bool {
        self.sides[0].is_offline()
    }

    /// Sends the viewer's client to the background, or brings it back.
    pub fn set_visible(&mut self, visible: bool) {
        let action = if visible {
            "the viewer looks again"
        } else {
            "the viewer looks away"
        };
        self.play(action.into(), |side| side.set_visible(visible));
    }

    /// Kills both hosts, once all that was sent has been answered. The viewer reconnects, unless
    /// they are offline.
    pub fn crash_and_reload(&mut self) {
        self.finish_requests();

        let viewer = self.viewer.clone();
        self.play("the host crashes".into(), |side| {
            side.crash_and_reload(&viewer)
        });
    }

    /// The present moment, to preview or check out later.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark(self.sides.each_ref().map(|side| side.room.at()))
    }

    /// The viewer asks for the preview of a checkout, and then cancels it.
    pub fn preview(&mut self, to: Bookmark) {
        let viewer = self.viewer.clone();
        self.play("the viewer previews a checkout".into(), |side| {
            let prepare = Request::Prepare {
                caller: viewer.clone(),
                to: to.0[side.twin as usize].into(),
                reason: None,
            };
            let ticket = side.room.rig.request(prepare, false);
            side.expect(ticket, &viewer, WayOut::Preview);
            side.wait_for_latest();
            // Whether a later request could share its candidate would depend on hidden steps.
            side.room
                .rig
                .request(Request::Cancel(viewer.clone()), false);
        });
    }

    /// A GM checks both rooms out.
    pub fn checkout(&mut self, to: Bookmark) {
        self.play("a checkout".into(), |side| {
            side.room.checkout(to.0[side.twin as usize]);
        });
    }

    /// One of the rooms, to look at.
    pub fn room(&self, twin: Twin) -> &TestRoom<C> {
        &self.sides[twin as usize].room
    }

    /// All that the viewer has got from one room, as to see that a test reaches what it means to.
    pub fn received(&self, twin: Twin) -> &[Received] {
        &self.sides[twin as usize].received
    }

    /// The first place where the viewer can tell the rooms apart, once all that was sent has been
    /// answered.
    pub fn difference(&mut self) -> Option<Difference> {
        self.finish_requests();
        self.compared = self.actions.len();
        let [left, right] = &self.sides;
        Difference::first(&left.received, &right.received, &self.actions)
    }

    /// Fails if there is a [`difference`](Self::difference), and says where.
    #[track_caller]
    pub fn assert_same(&mut self) {
        if let Some(difference) = self.difference() {
            panic!(
                "{} can tell the rooms apart: {difference}",
                self.viewer.actor
            );
        }
    }

    fn send_to_both(&mut self, caller: &Caller, commands: [&RawValue; 2]) -> [Ticket; 2] {
        let id = self.command_id();
        self.sides.each_mut().map(|side| {
            let command = commands[side.twin as usize].to_owned();
            let ticket = side.room.send_as(&id, caller, command);
            side.expect(ticket, caller, WayOut::Answer);
            ticket
        })
    }

    /// Plays the rest of a step that has begun.
    fn send_and_wait(&mut self, caller: &Caller, commands: [&RawValue; 2]) -> ThenBoth<C> {
        let tickets = self.send_to_both(caller, commands);
        let sides = self.sides.each_mut();
        let outcomes = sides.map(|side| side.room.outcome(tickets[side.twin as usize]));
        self.end_step_after_tick();
        ThenBoth::new(outcomes)
    }

    fn finish_requests(&mut self) {
        let is_waiting = self.sides.iter().any(Side::is_waiting);
        if is_waiting || self.is_within_tick {
            self.play("what was sent takes effect".into(), Side::wait_for_all);
        }
    }

    fn play(&mut self, action: String, mut act: impl FnMut(&mut Side<C>)) {
        self.begin_step(action);
        for side in &mut self.sides {
            act(side);
        }
        self.end_step_after_tick();
    }

    /// A hidden step may have rolled dice, so each step gets its own.
    fn begin_step(&mut self, action: String) {
        let seed = self.seed.rotate_left(32) ^ self.actions.len() as u64;
        self.actions.push(action);
        for side in &mut self.sides {
            side.room.rig.reseed(seed);
        }
    }

    fn end_step_after_tick(&mut self) {
        self.is_within_tick = false;
        for side in &mut self.sides {
            side.room.advance(TICK);
        }
        self.end_step();
    }

    fn end_step(&mut self) {
        let [left, right] = self.sides.each_ref().map(|side| side.room.rig.now());
        let now = left.max(right);
        let step = self.actions.len() - 1;
        let mut failure = None;
        for side in &mut self.sides {
            side.room.advance(now.since(side.room.rig.now()));
            if let Some(cause) = side.panic_cause() {
                failure.get_or_insert(format!("in the {:?} room: {cause}", side.twin));
            }
            side.write_down(&self.viewer, step, self.has_positions);
        }

        // Rooms that panic alike look alike, so the comparison would pass.
        if let Some(failure) = failure {
            // The test has failed, and dropping the twins need not fail it again.
            self.compared = self.actions.len();
            let action = &self.actions[step];
            panic!("the cartridge failed at step {step} ({action}) {failure}");
        }
    }

    /// The same in both rooms, since a refusal may quote it.
    fn command_id(&self) -> String {
        format!("step-{}", self.actions.len() - 1)
    }
}

/// A test that forgets to compare the rooms must not pass for that.
impl<C: Messages> Drop for Twins<C> {
    fn drop(&mut self) {
        if self.compared < self.actions.len() && !std::thread::panicking() {
            self.assert_same();
        }
    }
}

impl<C: Messages> fmt::Debug for Twins<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Twins")
            .field("viewer", &self.viewer)
            .field("steps", &self.actions)
            .finish_non_exhaustive()
    }
}
