//! Everything that crosses the machine's edge.

use std::sync::Arc;
use std::time::Duration;

use roomlog_core::{Append, At, Head, Receipt, Result, RoomState, Texts};
use roomlog_event_store::{Appended, Blob};
use roomlog_snapshotter::Hydrated;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{Blueprint, Candidate};
use crate::{
    Applied, Destination, Frame, Intent, IntentResult, Notice, Premise, Preview, Rejection, Seen,
};
use roomlog_core::Batch;
use roomlog_core::Caller;

/// Names a request until it is answered. A join's or a hold's goes on naming it until it leaves.
pub type Ticket = u64;

/// Names an operation until it is done.
pub type Op = u64;

/// Something that happens to a room.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant is described")]
pub enum Input {
    /// Someone asks for something. `connected` is whether they do so over a connection that has joined.
    Request {
        ticket: Ticket,
        request: Request,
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
#[expect(missing_docs, reason = "each variant is described")]
pub enum Request {
    /// Decide and store a command. Answered with [`Answer::At`].
    Command {
        caller: Caller,
        id: SmolStr,
        command: Box<RawValue>,
    },
    /// The same for a command that names the view that it was made on, from the client that joined under this ticket.
    /// Answered with [`Answer::Applied`] if it is stored now, and else with [`Answer::At`].
    CommandFromView {
        caller: Caller,
        id: SmolStr,
        command: Box<RawValue>,
        client: Ticket,
        seen: Seen,
    },
    /// Apply commands that were made offline, with the room last seen at `at`. Answered with [`Answer::Intents`].
    Intents {
        caller: Caller,
        at: At,
        intents: Vec<Intent>,
    },
    /// Apply events that were decided outside the room. Answered with [`Answer::At`].
    Effect {
        actor: SmolStr,
        id: SmolStr,
        premise: Premise,
        batch: Batch,
    },
    /// Answered with [`Answer::View`].
    View(Caller),
    /// Answered with [`Answer::State`].
    Read,
    /// Build a checkout candidate. Answered with [`Answer::Preview`].
    Prepare {
        caller: Caller,
        to: Destination,
        reason: Option<SmolStr>,
    },
    /// Commit a candidate. Answered with [`Answer::At`].
    Confirm { caller: Caller, candidate: SmolStr },
    /// Drop the candidate. Answered with [`Answer::Done`].
    Cancel(Caller),
    /// Start receiving frames. Answered with [`Answer::Done`] once the room is loaded.
    Join { viewer: Caller, visible: bool },
    /// Count as pending work until it leaves. Answered with [`Answer::Done`] once the room is loaded.
    Hold,
}

/// What a request came to.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the requests describe them")]
pub enum Answer {
    At(At),
    Applied(Applied),
    Intents(Vec<IntentResult>),
    View(Arc<Frame>),
    State(At, Arc<RoomState>),
    Preview(Arc<Preview>),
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
    /// The outcome of a load or a build is no longer wanted.
    Cancel(Op),
    /// Count and log something.
    Note(Note),
    /// Free these elsewhere: a large state takes milliseconds to drop.
    Discard(Box<dyn Send + std::any::Any>),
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
    /// Hydrate a checkout's target, and [build](Blueprint::build) its candidate.
    Build(Box<Blueprint>),
    /// Store a snapshot.
    Snapshot(Head, Arc<RoomState>),
    /// Store what players have explored, and then go on with this, if anything.
    Remember(Head, Vec<Blob>, Option<Box<Operation>>),
    /// Store a snapshot if one is given, and then disown the room.
    Unload(Head, Option<Arc<RoomState>>),
}

/// How an [`Operation`] ended.
#[derive(Debug)]
#[expect(missing_docs, reason = "the operations describe them")]
pub enum Outcome {
    Loaded(Result<Load>),
    Appended(Result<Appended>),
    Probed(Result<(Head, Vec<(SmolStr, Receipt)>)>),
    Built(Result<Box<Candidate>>),
    Saved,
    Remembered(Result<()>),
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
    /// What its players have explored.
    pub explored: Vec<Blob>,
}

/// Whether a room is ticking, resting or gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// It has a foreground client, pending work, or time left in its grace period.
    Active,
    /// It is loaded, and all its clients are hidden. It does not tick.
    Dormant,
    /// It has no client, and is let go.
    Deactivated,
    /// It could not be loaded. This is none of the other three.
    Abandoned,
}

/// Something worth counting or logging.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant is described")]
pub enum Note {
    /// The liveness changed, for a reason from a small fixed set.
    Became(Liveness, &'static str),
    /// A load succeeded.
    Loaded {
        snapshot: Option<At>,
        replayed: u64,
        ignored: Vec<roomlog_snapshotter::Ignored>,
        took: Duration,
    },
    /// A load, an append, a timer or the cartridge failed, or the room is being loaded again.
    Trouble(&'static str, String),
    /// A tick ran, this long after it was due.
    Ticked(Duration),
    /// An append ended, after this long, in a way from a small fixed set.
    Appended(&'static str, Duration),
    /// An effect batch was void.
    EffectStale,
    /// A candidate took this long to build.
    Prepared(Duration),
    /// A candidate was stale when it was confirmed.
    Invalidated,
    /// The room went to this rung of the visibility ladder.
    Climbed(roomlog_core::disclosure::Rung),
    /// It passed over the second rung, because only subtractive deltas were left.
    CollapseSkipped,
    /// A checkout was swapped in.
    Swapped,
}
