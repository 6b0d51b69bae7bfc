//! An HTTP client that follows no redirect, and says how a request came to have no answer.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::Agent;

/// Each request has a connection of its own. One that was kept open could be closed as idle just as
/// it is used again, as when a test skips the host's clock ahead.
#[derive(Debug)]
pub struct Client {
    pub(crate) agent: Agent,
}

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

/// An HTTP answer. Redirects are not followed.
#[derive(Debug)]
pub struct Reply {
    /// The status.
    pub status: u16,
    /// The headers.
    pub headers: ureq::http::HeaderMap,
    /// The body.
    pub text: String,
}

impl Reply {
    /// The body as JSON. The status must be 200.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.text.parse().expect("the body is JSON")
    }

    /// The body as a problem, which must have this status and code.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        let problem: Value = self.text.parse().unwrap_or_default();
        assert_eq!(
            (self.status, &problem["code"]),
            (status, &json!(code)),
            "{}",
            self.text
        );
        assert_eq!(self.headers["content-type"], "application/problem+json");
        problem
    }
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
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .max_idle_connections(0)
            .timeout_global(Some(patience))
            .build();
        Self {
            agent: config.into(),
        }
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

        let answer = match method {
            "GET" => self.run(request.body(()).expect("a valid request"), patience),
            _ => self.run(request.body(body).expect("a valid request"), patience),
        };
        answer.map_err(|error| match error {
            ureq::Error::Timeout(_) => Unanswered::TimedOut,
            _ => Unanswered::Broken,
        })
    }

    fn run(
        &self,
        request: ureq::http::Request<impl ureq::AsSendBody>,
        patience: Option<Duration>,
    ) -> Result<Reply, ureq::Error> {
        let patience = patience.or(self.agent.config().timeouts().global);
        let request = self
            .agent
            .configure_request(request)
            .timeout_global(patience)
            .build();
        let (head, mut body) = self.agent.run(request)?.into_parts();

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
