//! Catching the signals that tell the process to stop.

use std::time::Duration;

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

/// How long a stopping process waits for the database.
pub(super) const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Resolves on Ctrl-C or SIGTERM. The latter is caught from this call on, even before the first
/// poll.
pub(super) fn stop_signal() -> impl Future<Output = ()> {
    #[cfg(unix)]
    let terminate = signal(SignalKind::terminate());
    async {
        #[cfg(unix)]
        if let Ok(mut terminate) = terminate {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = tokio::signal::ctrl_c() => return,
            }
        }
        let _ = tokio::signal::ctrl_c().await;
    }
}
