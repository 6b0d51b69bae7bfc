//! An HTTP client that follows no redirect, and says how a request came to have no answer.

use std::time::Duration;

use crate::Reply;

/// Keeps its connections open between requests.
#[derive(Debug)]
pub struct Client(pub(crate) ureq::Agent);

/// A request to a host.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Such as `GET`.
    pub method: &'a str,
    /// From the first slash on.
    pub path: &'a str,
    /// If empty, there is no `Authorization`.
    pub token: &'a str,
    /// If empty, there is no `Idempotency-Key`.
    pub key: &'a str,
    /// Ignored for a `GET`.
    pub body: &'a str,
}

/// Why there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// The host may yet act on it.
    TimedOut,
    /// The connection failed.
    Broken,
}

impl Client {
    /// `patience` is for requests that name none.
    pub fn new(patience: Duration) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None);
        Self(config.timeout_global(Some(patience)).build().into())
    }

    /// Sends a request to the host with this base URL.
    pub fn send(
        &self,
        base: &str,
        request: Request,
        patience: Option<Duration>,
    ) -> Result<Reply, Unanswered> {
        let Request {
            method,
            path,
            token,
            key,
            body,
        } = request;
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{base}{path}"));
        if !token.is_empty() {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        if !key.is_empty() {
            request = request.header("Idempotency-Key", key);
        }
        match method {
            "GET" => self.run(request.body(()).expect("a valid request"), patience),
            _ => self.run(request.body(body).expect("a valid request"), patience),
        }
        .map_err(|error| match error {
            ureq::Error::Timeout(_) => Unanswered::TimedOut,
            _ => Unanswered::Broken,
        })
    }

    fn run(
        &self,
        request: ureq::http::Request<impl ureq::AsSendBody>,
        patience: Option<Duration>,
    ) -> Result<Reply, ureq::Error> {
        let patience = patience.or(self.0.config().timeouts().global);
        let (head, mut body) = self
            .0
            .run(
                self.0
                    .configure_request(request)
                    .timeout_global(patience)
                    .build(),
            )?
            .into_parts();
        // A stream has no end to read to.
        let endless = head
            .headers
            .get("content-type")
            .is_some_and(|kind| kind == "text/event-stream");
        let text = if endless {
            String::new()
        } else {
            body.read_to_string()?
        };
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            text,
        })
    }
}
