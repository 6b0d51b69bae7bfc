//! Asking whether another host is alive, before taking over a room that it owns.

use futures_util::future::BoxFuture;

/// How a host learns whether another is there.
pub trait Peers: Send + Sync + 'static {
    /// Whether the host that published this address is serving. If not, its rooms are taken over.
    fn answers<'a>(&'a self, address: &'a str) -> BoxFuture<'a, bool>;
}

/// For a database with one host: any other is taken to be gone.
#[derive(Debug)]
pub struct NoPeers;

impl Peers for NoPeers {
    fn answers<'a>(&'a self, _: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
}
