//! The one way into a journal. Hosts, writers and imports all build their records here.

mod append;
mod checkout;
mod draft;
mod migration;
mod origin;
mod receipt;
mod submission;

pub use append::Append;
pub use checkout::PreparedCheckout;
pub use draft::Commit;
pub use migration::migration;
pub use origin::{Cause, Origin};
pub use receipt::Receipt;
pub use submission::Submission;
