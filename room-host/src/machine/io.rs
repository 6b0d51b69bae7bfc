//! Everything that crosses the machine's edge.

use std::any::Any;
use std::sync::Arc;

use roomlog_core::{
    Append, At, Batch, Caller, Entrance, Head, Receipt, Result, RoomState, Texts, Time,
};
use roomlog_event_store::{Appended, Blob};
use roomlog_snapshotter::Hydrated;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::candidate::{Candidate, CandidateBuilder};
use super::note::Note;
use crate::frame::Frame;
use crate::messages::{Destination, Intent, IntentResult, Notice, Preview, Rejection, Seen};
use crate::premise::Premise;

/// Names a request until it is answered. A join's or a hold's goes on naming it until it leaves.
pub type Ticket = u64;

/// Names an operation until it is done.
pub type Op = u64;

/// Something that happens to a room.
#[derive(Debug)]
pub enum Input {
    /// Someone asks for something.
    Request {
        /// What the answer will name.
        ticket: Ticket,
        /// What is asked.
        request: Request,
        /// Whether it comes over a connection that has joined.
        connected: bool,
    },
    /// A client says whether it is in the foreground.
    Visible(Ticket, bool),
    /// A client has gone, or a hold is over.
    Leave(Ticket),
    /// An operation has got this many events further.
    Progress(Op, u64),
    /// An operation has ended.
    Done(Op, Outcome),
    /// The host is shutting down.
    Drain,
    /// Time has passed.
    Wake,
}

/// What can be asked of a room.
#[derive(Clone, Debug)]
pub enum Request {
    /// Decide and store a command. Answered with [`Answer::At`], or [`Answer::Unchanged`].
    Command {
        /// Who asks.
        caller: Caller,
        /// The id by which a retry is known.
        id: SmolStr,
        /// The command, as JSON.
        command: Box<RawValue>,
    },
    /// The same for a command that names the view that it was made on, from the client that joined
    /// under this ticket.
    CommandFromView {
        /// Who asks.
        caller: Caller,
        /// The id by which a retry is known.
        id: SmolStr,
        /// The command, as JSON.
        command: Box<RawValue>,
        /// The ticket that its client joined under.
        client: Ticket,
        /// The view that it was made on.
        seen: Seen,
    },
    /// The same for a command that comes through the lobby.
    Enter {
        /// Who asks.
        caller: Caller,
        /// The id by which a retry is known.
        id: SmolStr,
        /// The command, as JSON.
        command: Box<RawValue>,
        /// How it comes.
        entrance: Entrance,
    },
    /// Apply commands that were made offline, with the room last seen at `at`. Answered with
    /// [`Answer::Intents`].
    Intents {
        /// Who asks.
        caller: Caller,
        /// Where the sender last saw the room.
        at: At,
        /// The commands, in the order they were made.
        intents: Vec<Intent>,
    },
    /// The same from a client that has also been answered commands which its view may not show.
    IntentsAfter {
        /// Who asks.
        caller: Caller,
        /// Where the sender last saw the room.
        at: At,
        /// The ids of those commands. What they changed makes no intent stale.
        after: Vec<String>,
        /// The commands, in the order they were made.
        intents: Vec<Intent>,
        /// The ticket that the client joined under.
        client: Ticket,
    },
    /// Apply events that were decided outside the room. Answered with [`Answer::At`].
    Effect {
        /// Whose events they are.
        actor: SmolStr,
        /// The id by which a retry is known.
        id: SmolStr,
        /// What they were decided on.
        premise: Premise,
        /// The events.
        batch: Batch,
    },
    /// Answered with [`Answer::View`].
    View(Caller),
    /// Answered with [`Answer::State`].
    Read,
    /// The same, if this caller may be in the room.
    ReadFor(Caller),
    /// Keep an actor out. Answered with [`Answer::Done`].
    Expel {
        /// Whom.
        actor: SmolStr,
        /// Until when, by the database's clock.
        until: Time,
    },
    /// Build a checkout candidate. Answered with [`Answer::Preview`].
    Prepare {
        /// Who asks.
        caller: Caller,
        /// Where the room should go.
        to: Destination,
        /// Why, for the journal.
        reason: Option<SmolStr>,
    },
    /// Commit a candidate. Answered with [`Answer::At`].
    Confirm {
        /// Who asks.
        caller: Caller,
        /// The id in the candidate's preview.
        candidate: SmolStr,
    },
    /// Drop the candidate. Answered with [`Answer::Done`].
    Cancel(Caller),
    /// Start receiving frames. Answered with [`Answer::Done`] once the room is loaded.
    Join {
        /// Whose view the frames show.
        viewer: Caller,
        /// Whether the client is in the foreground.
        visible: bool,
    },
    /// Count as pending work until it leaves. Answered with [`Answer::Done`] once the room is
    /// loaded.
    Hold,
    /// A request of someone whom the rules must let in.
    Visiting(Box<Request>),
}

impl Request {
    /// What is asked, whether by a visitor or not.
    pub(crate) fn inner(&self) -> &Self {
        match self {
            Self::Visiting(inner) => inner.inner(),
            plain => plain,
        }
    }

    /// None for what only the server's own code can ask.
    pub(crate) fn caller(&self) -> Option<&Caller> {
        match self {
            Self::Command { caller, .. }
            | Self::CommandFromView { caller, .. }
            | Self::Enter { caller, .. }
            | Self::Intents { caller, .. }
            | Self::IntentsAfter { caller, .. }
            | Self::Prepare { caller, .. }
            | Self::Confirm { caller, .. }
            | Self::Join { viewer: caller, .. }
            | Self::View(caller)
            | Self::ReadFor(caller)
            | Self::Cancel(caller) => Some(caller),
            Self::Visiting(inner) => inner.caller(),
            Self::Effect { .. } | Self::Read | Self::Expel { .. } | Self::Hold => None,
        }
    }
}

/// What a request came to.
#[derive(Clone, Debug)]
pub enum Answer {
    /// It is stored, and ends here.
    At(At),
    /// A command led to no event, with the room here.
    Unchanged(At),
    /// What became of each intent, in order.
    Intents(Vec<IntentResult>),
    /// The caller's view.
    View(Arc<Frame>),
    /// The state, and where it stands.
    State(At, Arc<RoomState>),
    /// What a checkout would change.
    Preview(Arc<Preview>),
    /// There is nothing more to say.
    Done,
}

/// What the machine wants done.
#[derive(Debug)]
pub enum Output {
    /// Answer a request. Each gets exactly one.
    Answer(Ticket, Result<Answer, Rejection>),
    /// Show a client its view. It may skip frames.
    Show(Ticket, Arc<Frame>),
    /// Tell a client something.
    Tell(Ticket, Notice),
    /// End a client's connection.
    Close(Ticket, Rejection),
    /// Start an operation, and report back with [`Input::Done`].
    Start(Op, Operation),
    /// The outcome of a load, a build or a recall is no longer wanted.
    Cancel(Op),
    /// Count and log something.
    Note(Note),
    /// Free these elsewhere: a large state takes milliseconds to drop.
    Discard(Box<dyn Any + Send>),
    /// The machine is finished. Operations under way should still run to their end.
    Exit,
}

/// I/O, or work that is too slow for the room's own task.
#[derive(Debug)]
pub enum Operation {
    /// Find out who owns the room, take it if nobody does, and hydrate it.
    Load,
    /// Append.
    Append(Arc<Append>),
    /// Read the room's head, and then the receipts of these commands.
    Probe(Vec<SmolStr>),
    /// Hydrate a checkout's target, and [build](CandidateBuilder::build) its candidate.
    Build(Box<CandidateBuilder>),
    /// Load the states at these seqs of the room's lineage, which are in order.
    Recall(Head, Vec<u64>),
    /// Store a snapshot.
    Snapshot(Head, Arc<RoomState>),
    /// Store what players have explored.
    StoreExplored(Head, Vec<Blob>),
    /// Store what is given, and then disown the room.
    Unload {
        /// Where the room is.
        head: Head,
        /// What players have explored that is not stored yet.
        explored: Vec<Blob>,
        /// The state, if a snapshot is wanted.
        snapshot: Option<Arc<RoomState>>,
    },
}

/// How an [`Operation`] ended.
#[derive(Debug)]
pub enum Outcome {
    /// Of [`Operation::Load`].
    Loaded(Result<Load>),
    /// Of [`Operation::Append`].
    Appended(Result<Appended>),
    /// Of [`Operation::Probe`].
    Probed(Result<(Head, Vec<(SmolStr, Receipt)>)>),
    /// Of [`Operation::Build`].
    Built(Result<Box<Candidate>>),
    /// Of [`Operation::Recall`].
    Recalled(Result<Vec<RoomState>>),
    /// Of [`Operation::Snapshot`] or [`Operation::Unload`], whether or not it worked.
    Saved,
    /// Of [`Operation::StoreExplored`].
    ExploredStored(Result<()>),
}

/// What a load found.
#[derive(Debug)]
pub enum Load {
    /// The room is this host's.
    Here(Box<Loaded>),
    /// A host that answers has it.
    Elsewhere(Arc<str>),
}

/// A room that has been taken and hydrated.
#[derive(Debug)]
pub struct Loaded {
    /// Its head, under the new epoch.
    pub head: Head,
    /// Its state.
    pub hydrated: Hydrated,
    /// The personal texts that its state refers to.
    pub texts: Texts,
    /// What its players have explored, and who is kept out.
    pub blobs: Vec<Blob>,
}
