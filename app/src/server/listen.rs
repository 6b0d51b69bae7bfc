//! Accepting connections. axum's own loop has no limit on their number, nor on how long a client may stall.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::{Method, Request};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use roomlog_core::Code;
use roomlog_room_host::Rejection;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::problem::Problem;
use super::{ServerOptions, event_source, limits, open_files};

/// The log tells of refused connections no more often than this.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A socket, and the places for its connections.
pub(crate) struct Listener {
    socket: TcpListener,
    places: Arc<Semaphore>,
    spare_places: Arc<Semaphore>,
    /// The connections in spare places, oldest first.
    spare: VecDeque<AbortHandle>,
    /// Tells connections that someone has found no place.
    crowded: Arc<Notify>,
    warned: Option<Instant>,
}

/// One of the server's places for a connection.
#[derive(Clone)]
pub(super) struct Place {
    _permit: Arc<OwnedSemaphorePermit>,
    /// It is past the limit, and good for one refusal or health check.
    is_spare: bool,
}

impl Listener {
    /// Fails if the process may open too few files to serve at all.
    pub fn new(socket: TcpListener, options: &ServerOptions) -> io::Result<Self> {
        let places = open_files::room_for_connections(options)?.min(Semaphore::MAX_PERMITS);
        Ok(Self {
            socket,
            places: Arc::new(Semaphore::new(places)),
            spare_places: Arc::new(Semaphore::new(limits::SPARE_CONNECTIONS)),
            spare: VecDeque::new(),
            crowded: Arc::default(),
            warned: None,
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
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let place = self.find_place().await;
            let is_spare = place.is_spare;
            let connection = Connection {
                router: router.clone(),
                peer,
                place,
                has_asked: AtomicBool::new(false),
            };
            let task =
                connections.spawn(connection.serve(stream, self.crowded.clone(), closing.clone()));
            if is_spare {
                self.spare.push_back(task);
            }
            while connections.try_join_next().is_some() {}
        }
        drop(self.socket);
        let _ = tokio::time::timeout(limits::LAST_ANSWERS_TIME, connections.join_all()).await;
    }

    async fn find_place(&mut self) -> Place {
        if let Ok(permit) = self.places.clone().try_acquire_owned() {
            return Place {
                _permit: Arc::new(permit),
                is_spare: false,
            };
        }
        self.crowded.notify_waiters();
        if self
            .warned
            .is_none_or(|warned| warned.elapsed() > WARN_EVERY)
        {
            tracing::warn!(
                "this host has all the connections that it can take, and is refusing more"
            );
            self.warned = Some(Instant::now());
        }
        // The oldest makes way, so that silent connections cannot keep a health check out.
        self.spare.retain(|task| !task.is_finished());
        if self.spare_places.available_permits() == 0
            && let Some(oldest) = self.spare.pop_front()
        {
            oldest.abort();
        }
        let permit = self
            .spare_places
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        Place {
            _permit: Arc::new(permit),
            is_spare: true,
        }
    }
}

struct Connection {
    router: Router,
    peer: SocketAddr,
    place: Place,
    has_asked: AtomicBool,
}

impl Connection {
    async fn serve(self, stream: TcpStream, crowded: Arc<Notify>, closing: CancellationToken) {
        let _ = stream.set_nodelay(true);
        // The kernel would else take megabytes for a client that has stalled, and make a slow one look stalled.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(limits::BUFFER_BYTES as u32);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(limits::STALL_TIME));

        let head_time = if self.place.is_spare {
            limits::SPARE_HEAD_TIME
        } else {
            limits::HEAD_TIME
        };
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new());
        http.header_read_timeout(head_time);
        http.max_buf_size(limits::BUFFER_BYTES);
        http.keep_alive(!self.place.is_spare);

        let service = service_fn(|request| self.answer(request));
        let mut serving = Box::pin(
            http.serve_connection(TokioIo::new(Box::pin(stream)), service)
                .with_upgrades(),
        );
        // Idle connections count against no actor, so they must not keep anyone out.
        let should_make_way = async {
            tokio::time::sleep(limits::SPARE_HEAD_TIME).await;
            crowded.notified().await;
        };
        tokio::select! {
            _ = &mut serving => return,
            () = closing.cancelled() => {}
            () = should_make_way => {
                if !self.has_asked.load(Ordering::Relaxed) {
                    return;
                }
            }
        }
        // It ends at once if it is idle, and else after its answer.
        serving.as_mut().graceful_shutdown();
        let _ = serving.await;
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<Response, std::convert::Infallible> {
        self.has_asked.store(true, Ordering::Relaxed);
        if self.place.is_spare && !is_monitoring(&request) {
            let problem = Problem::from(Rejection::soon(
                Code::Overloaded,
                "this host has too many connections open",
            ));
            if event_source::is_asking(request.headers()) {
                return Ok(event_source::refuse(problem));
            }
            return Ok(problem.into_response());
        }
        // A WebSocket outlives its HTTP connection, and keeps the place through its request's extensions.
        request.extensions_mut().insert(self.place.clone());
        request.extensions_mut().insert(ConnectInfo(self.peer));
        TowerToHyperService::new(self.router.clone())
            .call(request)
            .await
    }
}

/// A full host that failed its health check would lose its rooms. The router may be nested under any prefix.
fn is_monitoring(request: &Request<Incoming>) -> bool {
    let path = request.uri().path();
    [Method::GET, Method::HEAD].contains(request.method())
        && (path.ends_with("/healthz") || path.ends_with("/metrics"))
}
