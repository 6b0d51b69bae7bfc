//! Accepting connections. axum's own loop has no limit on their number, nor on how long a request's head may take.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long a connection may take to send a request's head, idle time included.
const HEAD_TIME: Duration = Duration::from_secs(60);

/// Serves until `stop`, and then until the requests under way are answered.
pub(crate) async fn serve(listener: TcpListener, router: Router, most_connections: usize, stop: CancellationToken) {
    let (router, places, open) =
        (router.fallback(super::routes::not_found), Arc::new(Semaphore::new(most_connections)), TaskTracker::new());
    let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stop.run_until_cancelled(accept()).await {
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
        else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        // A WebSocket outlives its HTTP connection, and keeps the place through its request's extensions.
        let service = TowerToHyperService::new(router.clone());
        let (place, stop) = (Place(Arc::new(place)), stop.clone());
        let service = hyper::service::service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(place.clone());
            hyper::service::Service::call(&service, request)
        });
        open.spawn(async move {
            let mut builder = hyper::server::conn::http1::Builder::new();
            let connection = builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIME).max_buf_size(64 << 10);
            let mut connection = Box::pin(connection.serve_connection(TokioIo::new(stream), service).with_upgrades());
            if stop.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    open.close();
    open.wait().await;
}

/// One of the server's places for a connection.
#[derive(Clone)]
pub(super) struct Place(#[expect(dead_code, reason = "held for its drop")] Arc<dyn Send + Sync>);
