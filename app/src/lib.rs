//! An event-sourcing engine for live game rooms.
//!
//! A *cartridge* is your game's rules. [`App`] turns cartridges into a binary with every roomlog command.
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

mod app;
mod cli;
mod cloudevents;
mod describe;
mod fields;
pub mod server;

pub use app::{App, DemoSize, Showcase};
pub use roomlog_derive::{data, state};
pub use roomlog_event_store::{
    At, Entities, Entry, Error, Fold, Named, Origin, Part, Personal, Refusal, Sensitive, Singleton,
    Store, Time, Upcasters, Writer,
};
pub use roomlog_projections::{
    AnyRoom, Delivery, Follows, Projection, Projections, Query, Rows, Subscription,
};
pub use roomlog_room_host::testing::TestRoom;
pub use roomlog_room_host::{Caller, Context, Role, Rules, Viewer, disclosure};
pub use roomlog_snapshotter::Snapshot;
pub use {axum, rkyv, schemars, serde, serde_json};
pub use {
    roomlog_audit as audit, roomlog_event_store as store, roomlog_projections as projections,
    roomlog_room_host as host, roomlog_schemas as schemas, roomlog_snapshotter as snapshots,
};

/// Testing rules and read models with no database.
pub mod testing {
    pub use roomlog_projections::testing::rows;
    pub use roomlog_room_host::testing::*;
}
