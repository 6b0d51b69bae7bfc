//! Live rooms. [`machine`] is one room as a state machine, with no I/O and time passed in; [`Host`]
//! drives one task for each. Knows nothing of HTTP or SQL.

mod access;
mod frame;
mod host;
pub mod machine;
mod messages;
mod options;
mod premise;
mod submitted;
pub mod testing;
mod view;

pub use frame::Frame;
pub use host::{Connection, Hold, Host, NoPeers, Onlooker, Peers, Update, Wakefulness};
pub use messages::{
    Acknowledged, Destination, Intent, IntentResult, Notice, Preview, Rejection, Seen,
};
pub use options::HostOptions;
pub use premise::Premise;
pub use view::View;
