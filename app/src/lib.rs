//! An event-sourcing engine for live game rooms.
//!
//! A *cartridge* is your game's rules. [`App`] turns cartridges into a binary with every roomlog
//! command.
//!
//! ```no_run
//! use roomlog::{App, Context, Fold, Refusal, Rules, Snapshot, Viewer};
//!
//! #[roomlog::state]
//! #[derive(Default)]
//! struct Score {
//!     points: u64,
//! }
//!
//! #[roomlog::data]
//! enum Event {
//!     Scored { points: u32 },
//! }
//!
//! impl Fold for Score {
//!     const NAME: &str = "score";
//!     type Event = Event;
//!
//!     fn apply(&mut self, Event::Scored { points }: Event) -> Result<(), Refusal> {
//!         self.points += u64::from(points);
//!         Ok(())
//!     }
//! }
//!
//! impl Snapshot for Score {
//!     const SCHEMA_VERSION: u32 = 1;
//! }
//!
//! impl Rules for Score {
//!     type Command = Event;
//!     type View = u64;
//!
//!     fn decide(&self, command: Event, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
//!         Ok(vec![command])
//!     }
//!
//!     fn view(&self, _: &Viewer) -> u64 {
//!         self.points
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     App::new().cartridge::<Score>().run()
//! }
//! ```
//!
//! # Where to go next
//!
//! | to | start at |
//! |---|---|
//! | keep a room's state | [`state`], [`Fold`], [`Entities`], [`Singleton`] |
//! | take commands and show views | [`Rules`], [`Context`], [`Refusal`], [`Viewer`] |
//! | hide fields, and write no view | [`Declared`], [`state`] |
//! | run a command later | [`Context::set_timer`] |
//! | let guests in, and start games | [`Rules::admit`], [`Rules::listing`], [`Rules::CREATE_COMMANDS`] |
//! | act when someone leaves | [`Rules::on_presence`], [`Viewer::is_connected`] |
//! | undo by the rules | [`Context::take_back`], [`Rules::carry_over`] |
//! | share notes that merge offline | [`Rules::document`] |
//! | keep text erasable | [`Sensitive`], [`Personal`] |
//! | hide a map | [`disclosure`] |
//! | change a released game | [`Snapshot`], [`Upcasters`], [`CommandUpcasters`], [`Rules::migrate`] |
//! | test rules with no database | [`TestRoom`], [`testing`] |
//! | build a read model | [`Projection`], [`Rows`], [`Projections`], [`Query`] |
//! | act on events elsewhere | [`Subscription`] |
//! | write a room from a tool | [`Store`], [`Writer`] |
//! | host rooms in a server of your own | [`App::routes`], [`App::start`], [`server`], [`host`] |
//!
//! # Cargo features
//!
//! | feature | adds |
//! |---|---|
//! | `app`, on by default | [`App`] and [`server`]: the command line, the routes and the console |
//! | `documents` | shared documents, and `DocumentAccess` to allow them |
//! | `scripts` | rules in JavaScript, with `--rules`, `new` and `test`; it includes `documents` |
//!
//! With none, you can still write and test rules, write rooms, and query read models.
//!
//! Releases, audits and archives are commands of the binary that [`App::run`] makes: try `--help`.
//! The manual is in the repository's `docs` folder; start with `tutorial.md`.

#![deny(missing_docs)]

#[cfg(feature = "app")]
mod app;
#[cfg(feature = "app")]
mod cli;
#[cfg(feature = "app")]
mod cloudevents;
#[cfg(feature = "app")]
mod describe;
#[cfg(feature = "app")]
mod events_csv;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "app")]
mod http_client;
#[cfg(feature = "app")]
mod json_object;
#[cfg(feature = "app")]
mod path_hashers;
#[cfg(feature = "app")]
mod registrations;
#[doc(hidden)]
pub mod room_data;
#[cfg(feature = "app")]
mod scripts;
#[cfg(feature = "app")]
pub mod server;
#[cfg(feature = "app")]
mod viewing;
#[cfg(feature = "app")]
mod webhook;
mod writer;

#[cfg(feature = "app")]
pub use app::App;
#[cfg(feature = "app")]
pub use axum;
#[cfg(feature = "app")]
pub use registrations::{DemoSize, Showcase};
// Rules that allow documents then fail to compile without the feature, and do not just get none.
#[cfg(feature = "documents")]
#[doc(inline)]
pub use roomlog_core::DocumentAccess;
#[doc(inline)]
pub use roomlog_core::disclosure::Viewer;
#[doc(inline)]
pub use roomlog_core::{
    Admission, At, Caller, Code, Entry, Error, OnPresence, Origin, Position, Refusal, Review, Role,
    RulesVersion, Savepoint, Time,
};
#[doc(inline)]
pub use roomlog_event_store::Store;
#[doc(inline)]
pub use roomlog_projections::{
    AnyRoom, Delivery, Follows, OrderedFold, Projection, Projections, Query, RankQuery, Row, Rows,
    Start, Subscription, Total, Totals,
};
#[doc(inline)]
pub use roomlog_room_host::testing::TestRoom;
#[doc(inline)]
pub use roomlog_sdk::{
    CommandUpcasters, Context, Declared, Entities, Fold, Named, Part, Personal, Readable, Rules,
    Sensitive, Singleton, Snapshot, Upcasters, ViewOf, Visible, Watched, data, state,
};
pub use smol_str::SmolStr;
pub use writer::Writer;
pub use {rkyv, schemars, serde, serde_json};

/// What the code that the macros write calls.
#[doc(hidden)]
pub mod __private {
    pub use crate::writer::UntypedWriter;
    pub use roomlog_core::Paths;
    pub use roomlog_sdk::visible::{
        Items, Output, Owners, apply, apply_to_value, owns_key, schema,
    };
    pub use roomlog_sdk::{Keyed, Place};
}

/// Fog of war. [`Rules::sight`] gives a [`Sight`](disclosure::Sight), and [`Rules::view`] goes by
/// its [`Viewer`].
pub mod disclosure {
    #[doc(inline)]
    pub use roomlog_core::disclosure::{Cell, Delta, Loss, Mask, Rung, Sight, Viewer};
}

/// Testing rules and read models with no database. Start at [`TestRoom`] and
/// [`rows`](testing::rows), and look for leaks with [`Twins`](testing::Twins).
pub mod testing {
    #[doc(inline)]
    pub use roomlog_projections::testing::{folded, rows, totals};
    #[doc(inline)]
    pub use roomlog_room_host::testing::{
        Bookmark, Client, Difference, MemoryJournal, Messages, Offline, Received, Rig, TestRoom,
        Then, ThenBoth, Twin, Twins, WayOut, difference,
    };
}

/// What a [`Store`], a [`Writer`] and a [`Subscription`] take and give, and checks for a game's own
/// input.
pub mod store {
    #[doc(inline)]
    pub use roomlog_core::{
        CHECKOUT, Change, Checkout, Hash, Head, Limits, PersonalText, Receipt, Record,
        RequestDigest, Result, Room, Salt, check_name, commitments,
    };
    #[doc(inline)]
    pub use roomlog_event_store::{SealingOptions, StoreOptions, WorkerOptions};

    /// Callers' text in a refusal.
    pub mod text {
        #[doc(inline)]
        pub use roomlog_core::text::excerpt;
    }
}

/// Rooms as a program of your own reaches them, through [`Server::host`](server::Server::host).
pub mod host {
    #[doc(inline)]
    pub use roomlog_core::{Paths, Reads};
    #[doc(inline)]
    pub use roomlog_room_host::{
        Acknowledged, Connection, Destination, Frame, Hold, Host, HostOptions, Intent,
        IntentResult, Notice, Premise, Preview, Rejection, Seen, Update, View,
    };

    /// What a [`Rig`](crate::testing::Rig) takes and gives.
    pub mod machine {
        #[doc(inline)]
        pub use roomlog_core::Batch;
        #[doc(inline)]
        pub use roomlog_room_host::machine::{
            Answer, AppendOutcome, Input, Liveness, LivenessReason, Note, Op, Operation, Outcome,
            Request, TICK, Ticket, Trouble,
        };
    }

    /// Commands as JSON, with the variant's name as the field `type`.
    pub mod wire {
        #[doc(inline)]
        pub use roomlog_core::wire::{decode, encode};
    }
}

/// What [`Projections`] takes and gives, and the stock read models.
pub mod projections {
    #[doc(inline)]
    pub use roomlog_projections::{
        Activity, ActorActivity, ActorTotals, Actors, BuildState, Definition, Found, ParkedRoom,
        RoomSummaries, RoomSummary, Row, Source, Status,
    };
}

/// The shape of a state, which its snapshots are fingerprinted by. [`state`] derives it.
pub mod schemas {
    #[doc(inline)]
    pub use roomlog_schemas::{Layout, Shape};
}

#[cfg(doctest)]
#[doc = include_str!("refused_marks.md")]
struct RefusedMarks;
