//! One entry of the route table: a handler, who may call it, and how OpenAPI describes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{self, MethodFilter, MethodRouter};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::auth::identity::Access;
use super::fairness::queues::Work;
use super::state::ServerState;

pub(super) const EVENT_STREAM: &[&str] = &["text/event-stream"];

/// How a request that a loaded room answers can fail.
pub(super) const HOST_FAILURES: &[u16] = &[307, 404, 409, 422, 500];

pub(super) type Describe = fn(&mut SchemaGenerator) -> Schema;

pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    /// Who may; none for a route that takes no token.
    pub allowed: Option<&'static [Access]>,
    /// The queue that its requests wait in.
    pub work: Option<Work>,
    pub headers: Vec<RequestHeader>,
    pub query: Option<Describe>,
    pub body: Option<Describe>,
    /// By status.
    pub answers: Vec<(u16, Answer)>,
    own_problems: &'static [u16],
    pub handler: MethodRouter<Arc<ServerState>>,
}

pub(super) struct RequestHeader {
    pub name: &'static str,
    pub required: bool,
    pub description: &'static str,
}

pub(super) enum Answer {
    Json(Describe),
    /// An object whose one field, of this name, is a list.
    List(&'static str, Describe),
    /// One of these media types, and what it is.
    Text(&'static [&'static str], &'static str),
    /// No body, and what that means.
    Empty(&'static str),
}

impl Route {
    pub fn get<H: Handler<T, Arc<ServerState>>, T: 'static>(
        path: &'static str,
        handler: H,
    ) -> Self {
        Self::new(Method::GET, path, handler)
    }

    pub fn post<H: Handler<T, Arc<ServerState>>, T: 'static>(
        path: &'static str,
        handler: H,
    ) -> Self {
        Self::new(Method::POST, path, handler)
    }

    pub fn put<H: Handler<T, Arc<ServerState>>, T: 'static>(
        path: &'static str,
        handler: H,
    ) -> Self {
        Self::new(Method::PUT, path, handler)
    }

    pub fn delete<H: Handler<T, Arc<ServerState>>, T: 'static>(
        path: &'static str,
        handler: H,
    ) -> Self {
        Self::new(Method::DELETE, path, handler)
    }

    /// Nobody may use a route until [`open_to`](Self::open_to) or [`public`](Self::public) says
    /// who.
    fn new<H: Handler<T, Arc<ServerState>>, T: 'static>(
        method: Method,
        path: &'static str,
        handler: H,
    ) -> Self {
        let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
        Self {
            method,
            path,
            summary: "",
            allowed: Some(&[]),
            work: None,
            headers: Vec::new(),
            query: None,
            body: None,
            answers: Vec::new(),
            own_problems: &[],
            handler: routing::on(filter, handler),
        }
    }

    pub fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn open_to(self, allowed: &'static [Access]) -> Self {
        Self {
            allowed: Some(allowed),
            ..self
        }
    }

    pub fn public(self) -> Self {
        Self {
            allowed: None,
            ..self
        }
    }

    pub fn queued_as(self, work: Work) -> Self {
        Self {
            work: Some(work),
            ..self
        }
    }

    pub fn required_header(mut self, name: &'static str, description: &'static str) -> Self {
        self.headers.push(RequestHeader {
            name,
            required: true,
            description,
        });
        self
    }

    pub fn optional_header(mut self, name: &'static str, description: &'static str) -> Self {
        self.headers.push(RequestHeader {
            name,
            required: false,
            description,
        });
        self
    }

    pub fn query<T: JsonSchema>(self) -> Self {
        Self {
            query: Some(T::json_schema),
            ..self
        }
    }

    pub fn takes<T: JsonSchema>(self) -> Self {
        Self {
            body: Some(SchemaGenerator::subschema_for::<T>),
            ..self
        }
    }

    pub fn takes_web_socket(self, once_open: &'static str) -> Self {
        self.required_header("Connection", "`Upgrade`")
            .required_header("Upgrade", "`websocket`")
            .required_header("Sec-WebSocket-Version", "`13`")
            .required_header("Sec-WebSocket-Key", "As RFC 6455 says")
            .answers(101, Answer::Empty(once_open))
    }

    pub fn gives<T: JsonSchema>(self) -> Self {
        self.answers(200, Answer::Json(SchemaGenerator::subschema_for::<T>))
    }

    pub fn lists<T: JsonSchema>(self, name: &'static str) -> Self {
        self.answers(200, Answer::List(name, SchemaGenerator::subschema_for::<T>))
    }

    pub fn answers(mut self, status: u16, answer: Answer) -> Self {
        self.answers.push((status, answer));
        self
    }

    /// The statuses of its handler's own problems.
    pub fn fails_with(self, own_problems: &'static [u16]) -> Self {
        Self {
            own_problems,
            ..self
        }
    }

    /// The statuses of all its problems: the handler's, the guard's, and that of a host with no
    /// connection left.
    pub fn problems(&self) -> BTreeSet<u16> {
        let mut statuses = BTreeSet::from([503]);
        statuses.extend(self.own_problems);
        if self.allowed.is_some() {
            statuses.extend([400, 401, 403, 429]);
        }
        if self.body.is_some() {
            statuses.extend([408, 413]);
        }
        statuses
    }

    pub fn is_event_stream(&self) -> bool {
        self.answers
            .iter()
            .any(|(_, answer)| matches!(answer, Answer::Text(EVENT_STREAM, _)))
    }

    pub fn is_web_socket(&self) -> bool {
        self.answers.iter().any(|(status, _)| *status == 101)
    }
}
