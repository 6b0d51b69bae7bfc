//! Made-up campaigns, for `roomlog demo` and for tests.

mod campaign;
mod content;
mod exploration;
mod fight;
mod generator;
mod history;

pub use campaign::Campaign;
pub use generator::Play;
pub use history::write_campaigns;
