//! Accepting connections. axum's own loop has no limit on their number, nor on how long a client
//! may stall.

mod connection;
mod open_files;
mod request_body;

use std::io;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::connection::Connection;
use super::fairness::slots::ConnectionSlots;
use super::limits;
use super::options::ServerOptions;

/// After a failure to accept, so that the loop does not spin while the cause lasts.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Listener {
    socket: TcpListener,
    slots: ConnectionSlots,
}

impl Listener {
    /// Fails if the process may open too few files to serve at all.
    pub fn new(socket: TcpListener, options: &ServerOptions) -> io::Result<Self> {
        let limit = open_files::connection_limit(options)?;
        Ok(Self {
            socket,
            slots: ConnectionSlots::new(limit),
        })
    }

    /// Serves until `closing`, and a little longer for the answers under way.
    pub(super) async fn serve(mut self, router: Router, closing: CancellationToken) {
        let mut connections = JoinSet::new();
        while let Some(accepted) = closing.run_until_cancelled(self.socket.accept()).await {
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    // The rest of the program has used up the file descriptors, most likely.
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };

            let slot = self.slots.acquire().await;
            let is_spare = slot.is_spare;
            let connection = Connection::new(router.clone(), peer, slot);
            let serving = connection.serve(stream, self.slots.crowded(), closing.clone());
            let task = connections.spawn(serving);
            if is_spare {
                self.slots.track_spare(task);
            }

            // The set keeps a finished task until it is joined.
            while connections.try_join_next().is_some() {}
        }

        drop(self.socket);
        let _ = tokio::time::timeout(limits::LAST_ANSWERS_TIME, connections.join_all()).await;
    }
}
