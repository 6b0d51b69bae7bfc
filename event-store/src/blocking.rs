//! Doing long synchronous work without holding up the runtime's other tasks.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs work that may take long. If this is one of the runtime's threads, its other tasks move to
/// another meanwhile.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
