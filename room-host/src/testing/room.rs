//! The room that a test of rules plays in, as its players would: by commands and connections.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use roomlog_core::{
    Append, At, Caller, Cartridge, Commit, Event, NewEvent, Origin, PersonalText, Record, Refusal,
    RequestDigest, RoomState, migration,
};
use roomlog_sdk::{Rules, cartridge, game_of};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::journal::MemoryJournal;
use super::messages::Messages;
use super::rig::Rig;
use super::then::Then;
use crate::machine::{Answer, Input, Request, TICK, Ticket};
use crate::messages::{Intent, Rejection};

/// One room of your cartridge, for tests that read as given, when, then. It needs no database,
/// runtime or sleep.
///
/// Its methods panic where a test should fail.
pub struct TestRoom<C> {
    /// The machine underneath.
    pub rig: Rig,
    /// Everything that each actor was sent in answer to a request.
    answered: BTreeMap<String, Vec<String>>,
    /// Each with its actor.
    clients: Vec<(Client, String)>,
    /// How the test ended each connection that it has ended.
    endings: BTreeMap<Ticket, Ending>,
    /// The actors whom the rules must let in.
    visitors: BTreeSet<String>,
    commands: u64,
    /// Each command's sender and id.
    sent: BTreeMap<Ticket, (Caller, String)>,
    cartridge: PhantomData<fn() -> C>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Disconnected,
    Crashed,
}

/// A connection to a [`TestRoom`]. Its ticket is its key in the [`Rig`]'s frames and notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client(pub Ticket);

/// Someone who has lost their connection to a [`TestRoom`], and plays on by their last view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offline {
    /// Who it is.
    pub caller: Caller,
    /// Where they last saw the room.
    pub at: At,
}

impl<C: Rules> Default for TestRoom<C> {
    fn default() -> Self {
        Self::with_seed(0)
    }
}

impl<C: Rules> TestRoom<C> {
    /// An empty room whose dice follow from `seed`.
    pub fn with_seed(seed: u64) -> Self {
        Self::of(cartridge::<C>().expect("a sound cartridge"), seed)
    }

    /// A room in which these events have happened, as one commit.
    pub fn given(events: impl IntoIterator<Item = C::Event>) -> Self {
        Self::default().and(events)
    }

    /// The state, by replaying what is stored.
    pub fn state(&self) -> C {
        let journal = &self.rig.journal;
        let state = journal.state_at(self.at()).expect("the room can be read");
        let game = game_of::<C>(&state).expect("the room is played with this type");
        game.clone()
    }
}

impl<C: Messages> TestRoom<C> {
    /// An empty room of any cartridge that has these messages.
    #[doc(hidden)]
    pub fn of(cartridge: Cartridge, seed: u64) -> Self {
        let journal = MemoryJournal::new(cartridge);
        Self {
            rig: Rig::new(journal, seed),
            answered: BTreeMap::new(),
            clients: Vec::new(),
            endings: BTreeMap::new(),
            visitors: BTreeSet::new(),
            commands: 0,
            sent: BTreeMap::new(),
            cartridge: PhantomData,
        }
    }

    /// The same room after these events too. Use it before any command or connection.
    pub fn and(self, events: impl IntoIterator<Item = C::Event>) -> Self {
        self.and_stored(events.into_iter().map(|event| (event, None)), &[])
    }

    /// The same for events that may each name an older version, and refer to these texts.
    #[doc(hidden)]
    pub fn and_stored(
        mut self,
        events: impl IntoIterator<Item = (C::Event, Option<u32>)>,
        texts: &[PersonalText],
    ) -> Self {
        let journal = &mut self.rig.journal;
        let mut head = journal.take();
        let mut state = journal.state_at(head.at).expect("the room can be read");
        let origin = Origin::new("given", self.rig.now());

        let migration = migration(&head, &mut state, origin.time, self.rig.options.limits);
        if let Some(append) = migration.expect("the room can be migrated") {
            self.append(&append);
            head = append.head().clone();
        }

        let id = self.next_id();
        let mut commit = Commit::new(&id, RequestDigest::default()).expect("a valid id");
        for (event, version) in events {
            let event = C::encode_event(&event);
            if let Err(refusal) =
                add_given(&mut commit, &mut state, &origin, &event, version, texts)
            {
                panic!("a given event is refused as {}: {refusal}", refusal.code);
            }
        }
        let listed = commit.update_listing(&mut state, &origin);
        listed.expect("the rules can list the room");
        if let Ok(append) = commit.after(&head) {
            self.append(&append);
        }
        self
    }

    /// Sends a command, and lets time pass until it is answered.
    pub fn when(&mut self, caller: &Caller, command: C::Command) -> Then<C> {
        let ticket = self.send(caller, command);
        self.outcome(ticket)
    }

    /// Sends a command and does not wait, so that another can be sent within the same tick.
    pub fn send(&mut self, caller: &Caller, command: C::Command) -> Ticket {
        let id = self.next_id();
        self.send_as(&id, caller, C::encode_command(&command))
    }

    pub(super) fn send_as(&mut self, id: &str, caller: &Caller, command: Box<RawValue>) -> Ticket {
        let request = Request::Command {
            caller: caller.clone(),
            id: id.into(),
            command,
        };
        self.send_request(id, caller, request)
    }

    pub(super) fn send_request(&mut self, id: &str, caller: &Caller, request: Request) -> Ticket {
        let ticket = self.request(request, false);
        self.sent.insert(ticket, (caller.clone(), id.into()));
        ticket
    }

    /// Says whether an actor's requests are a visitor's from now on.
    #[doc(hidden)]
    pub fn set_visitor(&mut self, actor: &str, is_visitor: bool) {
        if is_visitor {
            self.visitors.insert(actor.into());
        } else {
            self.visitors.remove(actor);
        }
    }

    fn request(&mut self, mut request: Request, connected: bool) -> Ticket {
        let caller = request.caller();
        let is_visitor = caller.is_some_and(|caller| self.visitors.contains(caller.actor.as_str()));
        if is_visitor && !matches!(request, Request::Visiting(_)) {
            request = Request::Visiting(Box::new(request));
        }
        self.rig.request(request, connected)
    }

    /// Lets time pass until a command from [`send`](Self::send) is answered.
    pub fn outcome(&mut self, ticket: Ticket) -> Then<C> {
        let (caller, id) = self.sent[&ticket].clone();
        let outcome = self.wait_for(&caller, ticket).map(drop);
        self.then(ticket, &id, outcome)
    }

    /// Shows someone the room as it is, and then cuts their connections, if they have any.
    ///
    /// ```ignore
    /// let away = room.go_offline(&ann);
    /// room.when(&bob, Command::Take { item: "key".into() }).accepted();
    /// let [taking] = room.send_intents(&away, [Command::Take { item: "key".into() }]);
    /// taking.refused("NoSuchItem");
    /// ```
    pub fn go_offline(&mut self, caller: &Caller) -> Offline {
        self.advance(TICK);
        for (client, actor) in self.clients.clone() {
            if caller.actor == actor {
                self.disconnect(client);
            }
        }
        Offline {
            caller: caller.clone(),
            at: self.at(),
        }
    }

    /// Sends the commands that someone made while [offline](Self::go_offline), as one queue, and
    /// lets time pass until it is answered. Gives what each came to.
    pub fn send_intents<const N: usize>(
        &mut self,
        offline: &Offline,
        commands: [C::Command; N],
    ) -> [Then<C>; N] {
        let mut outcomes = self.send_all_intents(offline, &commands).into_iter();
        std::array::from_fn(|_| outcomes.next().expect("each has an outcome"))
    }

    /// The same for any number of them.
    #[doc(hidden)]
    pub fn send_all_intents(&mut self, offline: &Offline, commands: &[C::Command]) -> Vec<Then<C>> {
        let intent = |command| Intent {
            id: self.next_id(),
            command: C::encode_command(command),
        };
        let intents: Vec<_> = commands.iter().map(intent).collect();
        let ticket = self.send_queue(offline, intents.clone());
        let answer = self.wait_for(&offline.caller, ticket);

        let then = |nth: usize| {
            let outcome = match &answer {
                Ok(Answer::Intents(results)) => match &results[nth].refused {
                    Some(refusal) => Err(refusal.clone().into()),
                    None => Ok(()),
                },
                other => other.clone().map(drop),
            };
            self.then(ticket, &intents[nth].id, outcome)
        };
        (0..intents.len()).map(then).collect()
    }

    pub(super) fn send_queue(&mut self, offline: &Offline, intents: Vec<Intent>) -> Ticket {
        let request = Request::Intents {
            caller: offline.caller.clone(),
            at: offline.at,
            intents,
        };
        self.request(request, false)
    }

    /// The room's head.
    pub fn at(&self) -> At {
        self.rig.journal.head().at
    }

    /// The whole journal, as for running a projection over it.
    pub fn records(&self) -> &[Record] {
        self.rig.journal.records()
    }

    /// Every stored event of the cartridge, on all branches.
    pub fn events(&self) -> Vec<C::Event> {
        self.decode(self.records().iter())
    }

    /// Moves the clock on. Timers and effects come due, and clients get their frames.
    pub fn advance(&mut self, duration: Duration) {
        self.rig.advance(duration);
    }

    /// Kills the host, and loads the room again from what is stored. Connections are lost, so
    /// [`connect`](Self::connect) again whoever is to go on watching.
    pub fn crash_and_reload(&mut self) {
        for (client, _) in &self.clients {
            self.endings.entry(client.0).or_insert(Ending::Crashed);
        }
        self.rig.crash();
        self.rig.request(Request::Read, false);
    }

    /// Prepares and confirms a checkout, and returns the new head.
    pub fn checkout(&mut self, to: At) -> At {
        let gm = Caller::gm("gm");
        let prepare = Request::Prepare {
            caller: gm.clone(),
            to: to.into(),
            reason: None,
        };
        let ticket = self.rig.request(prepare, false);
        let Ok(Answer::Preview(preview)) = self.wait_for(&gm, ticket) else {
            panic!("{:?}", self.rig.answers[&ticket])
        };

        let confirm = Request::Confirm {
            caller: gm.clone(),
            candidate: preview.candidate.as_str().into(),
        };
        let ticket = self.rig.request(confirm, false);
        self.wait_for(&gm, ticket)
            .expect("nothing happened meanwhile");
        self.at()
    }

    /// Connects someone, in the foreground.
    pub fn connect(&mut self, viewer: &Caller) -> Client {
        let join = Request::Join {
            viewer: viewer.clone(),
            visible: true,
        };
        let client = Client(self.request(join, true));
        self.clients.push((client, viewer.actor.to_string()));
        client
    }

    /// Sends a client to the background, or brings it back.
    pub fn set_visible(&mut self, client: Client, visible: bool) {
        self.rig.input(Input::Visible(client.0, visible));
    }

    /// Disconnects a client.
    pub fn disconnect(&mut self, client: Client) {
        self.endings.insert(client.0, Ending::Disconnected);
        self.rig.input(Input::Leave(client.0));
    }

    /// The client's view after the next tick, or its last if the test has disconnected it. Fails if
    /// a crash or a panic in the view has cut it off.
    #[track_caller]
    pub fn view(&mut self, client: Client) -> Value {
        self.advance(TICK);
        self.assert_not_cut_off(client, "the client");
        let frames = self.rig.frames.get(&client.0);
        let latest = frames.and_then(|frames| frames.last());
        let frame = latest.expect("the client has had a view");
        frame.view.get().parse().expect("a view is JSON")
    }

    /// Someone's view now, as JSON, with no connection.
    #[doc(hidden)]
    pub fn view_once(&mut self, viewer: &Caller) -> Result<String, Rejection> {
        let ticket = self.request(Request::View(viewer.clone()), false);
        let Answer::View(frame) = self.wait_for(viewer, ticket)? else {
            unreachable!("that request gets a view");
        };
        Ok(frame.view.to_string())
    }

    /// Fails if `text` was in any view, patch, notice or answer that was sent to this actor, up to
    /// the next tick. It also fails if they never connected, or have not connected again since a
    /// crash, as they would then get no view however much it gave away.
    #[track_caller]
    pub fn assert_never_received(&mut self, actor: &str, text: &str) {
        self.advance(TICK);
        let received = self.received_by(actor);
        assert!(
            !received.is_empty(),
            "{actor} was sent nothing at all: connect them first"
        );

        let quoted = Value::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        for message in received {
            let leaks = message.contains(text) || message.contains(escaped);
            assert!(!leaks, "{actor} received {text:?} in {message}");
        }

        let latest = self.clients.iter().rfind(|(_, name)| name == actor);
        let Some((client, _)) = latest else {
            panic!("{actor} never connected, and so was sent no patch: connect them first");
        };
        self.assert_not_cut_off(*client, actor);
    }

    /// A client that has stopped getting views unnoticed would let any check of them pass.
    #[track_caller]
    fn assert_not_cut_off(&self, client: Client, who: &str) {
        if let Some(cause) = self.rig.panic_cause(client.0) {
            panic!("{who} was cut off, since the view failed: {cause}");
        }
        assert!(
            self.endings.get(&client.0) != Some(&Ending::Crashed),
            "{who} was cut off when the host crashed, and has had no view since: connect again"
        );
    }

    fn received_by(&self, actor: &str) -> Vec<String> {
        let mut received = self.answered.get(actor).cloned().unwrap_or_default();
        for (client, connected_as) in &self.clients {
            if connected_as == actor {
                received.extend(self.received_over(*client));
            }
        }
        for (ticket, (caller, _)) in &self.sent {
            if caller.actor == actor
                && let Some(Err(rejection)) = self.rig.answers.get(ticket)
            {
                received.push(rejection.to_string());
            }
        }
        received
    }

    fn received_over(&self, Client(ticket): Client) -> Vec<String> {
        let mut received = Vec::new();
        if let Some(frames) = self.rig.frames.get(&ticket) {
            for frame in frames {
                if let Some((_, patch)) = &frame.patch {
                    received.push(patch.to_string());
                }
                received.push(frame.view.to_string());
            }
        }
        if let Some(notices) = self.rig.notices.get(&ticket) {
            received.extend(notices.iter().map(|notice| json!(notice).to_string()));
        }
        if let Some(why) = self.rig.closed.get(&ticket) {
            received.push(why.to_string());
        }
        received
    }

    fn append(&mut self, append: &Append) {
        let journal = &mut self.rig.journal;
        journal.append(append).expect("the room was just taken");
    }

    fn decode<'a>(&self, records: impl Iterator<Item = &'a Record>) -> Vec<C::Event> {
        let mut events = Vec::new();
        for record in records.filter(|record| record.checkout().is_none()) {
            let keep = |kind: &str, data: &str| {
                events.extend(C::decode_event(kind, data)?);
                Ok(())
            };
            let upcast = self.rig.journal.cartridge().upcast(record.event(), keep);
            upcast.expect("a stored event can be read");
        }
        events
    }

    fn then(&self, ticket: Ticket, id: &str, outcome: Result<(), Rejection>) -> Then<C> {
        let records = self.records().iter().filter(|record| record.command == id);
        Then {
            events: self.decode(records),
            outcome,
            panic_cause: self.rig.panic_cause(ticket).map(String::from),
            subject: "the command",
        }
    }

    pub(super) fn wait_for(
        &mut self,
        caller: &Caller,
        ticket: Ticket,
    ) -> Result<Answer, Rejection> {
        while !self.rig.answers.contains_key(&ticket) {
            let due = match self.rig.next_wake() {
                Some(due) if !self.rig.paused => due,
                _ => panic!("the request will be answered"),
            };
            self.advance(due.since(self.rig.now()));
        }

        let answer = self.rig.answers[&ticket].clone();
        let text = match &answer {
            Ok(Answer::Preview(preview)) => json!(preview).to_string(),
            Ok(Answer::Intents(results)) => json!(results).to_string(),
            Ok(Answer::View(frame)) => frame.view.to_string(),
            Ok(_) => String::new(),
            Err(rejection) => format!("{}: {rejection}", rejection.code()),
        };
        self.answered
            .entry(caller.actor.to_string())
            .or_default()
            .push(text);
        answer
    }

    pub(super) fn next_id(&mut self) -> String {
        self.commands += 1;
        format!("test-{}", self.commands)
    }
}

fn add_given(
    commit: &mut Commit,
    state: &mut RoomState,
    origin: &Origin,
    event: &NewEvent,
    version: Option<u32>,
    texts: &[PersonalText],
) -> Result<(), Refusal> {
    match version {
        Some(version) => {
            let stored = Event {
                kind: &event.kind,
                version,
                data: &event.data,
            };
            commit.raw_event(state, origin, stored)?;
        }
        None => commit.add(state, origin, &vec![event.clone()].into())?,
    }
    for text in texts {
        if event.data.contains(&text.commitment.to_string()) {
            commit.attach(text.clone())?;
        }
    }
    Ok(())
}

impl<C: Messages> fmt::Debug for TestRoom<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("TestRoom")
            .field("cartridge", &self.rig.journal.cartridge().name())
            .field("at", &self.at())
            .field("clients", &self.clients)
            .finish_non_exhaustive()
    }
}
