//! One HTTP connection, with its limits on time.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::{HeaderValue, Method, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use roomlog_core::Code;
use roomlog_room_host::Rejection;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::request_body::RequestBody;
use crate::server::fairness::slots::ConnectionSlot;
use crate::server::problem::Problem;
use crate::server::{event_source, limits};

pub(super) struct Connection {
    router: Router,
    peer: SocketAddr,
    slot: ConnectionSlot,
    has_asked: AtomicBool,
}

impl Connection {
    pub fn new(router: Router, peer: SocketAddr, slot: ConnectionSlot) -> Self {
        Self {
            router,
            peer,
            slot,
            has_asked: AtomicBool::new(false),
        }
    }

    /// `crowded` tells it that another connection has found no slot.
    pub async fn serve(self, stream: TcpStream, crowded: Arc<Notify>, closing: CancellationToken) {
        let _ = stream.set_nodelay(true);
        // The kernel would else take megabytes for a client that has stalled, and make a slow one
        // look stalled.
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(limits::BUFFER_BYTES as u32);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(limits::STALL_TIME));

        let head_time = if self.slot.is_spare {
            limits::SPARE_HEAD_TIME
        } else {
            limits::HEAD_TIME
        };
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new());
        http.header_read_timeout(head_time);
        http.max_buf_size(limits::BUFFER_BYTES);
        http.keep_alive(!self.slot.is_spare);

        let service = service_fn(|request| self.answer(request));
        let stream = TokioIo::new(Box::pin(stream));
        let mut serving = Box::pin(http.serve_connection(stream, service).with_upgrades());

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

    async fn answer(&self, mut request: Request<Incoming>) -> Result<Response, Infallible> {
        self.has_asked.store(true, Ordering::Relaxed);
        if self.slot.is_spare && !is_monitoring(&request) {
            let problem = Problem::from(Rejection::soon(
                Code::Overloaded,
                "this host has too many connections open",
            ));
            if event_source::is_asking(request.headers()) {
                return Ok(event_source::refuse(problem));
            }
            return Ok(problem.into_response());
        }

        // A WebSocket outlives its HTTP connection, and keeps the slot through its request's
        // extensions.
        request.extensions_mut().insert(self.slot.clone());
        request.extensions_mut().insert(ConnectInfo(self.peer));
        let was_read = Arc::new(AtomicBool::new(false));
        let request = request.map(|body| RequestBody::new(body, was_read.clone()));
        let mut response = TowerToHyperService::new(self.router.clone())
            .call(request)
            .await?;

        // hyper may close a connection whose body was left unread. A client that was not told would
        // send its next request into it.
        if !was_read.load(Ordering::Relaxed) {
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

/// A full host that failed its health check would lose its rooms. The router may be nested under
/// any prefix.
fn is_monitoring(request: &Request<Incoming>) -> bool {
    let path = request.uri().path();
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    is_read && (path.ends_with("/healthz") || path.ends_with("/metrics"))
}
