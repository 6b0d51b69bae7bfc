//! Which pages may call this server (CORS, in the Fetch standard).

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use roomlog_core::text::excerpt;
use roomlog_core::{Code, Refusal};

use super::problem::Problem;

/// Chromium keeps a preflight's answer no longer.
const PREFLIGHT_SECONDS: &str = "7200";

/// Anyone can make up an origin, so only the first few that are not allowed are logged.
const MOST_LOGGED: usize = 16;

/// The origin of some pages, such as `https://play.example.com`. Make one with `parse`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageOrigin(String);

impl FromStr for PageOrigin {
    type Err = Refusal;

    /// Gives it the spelling that browsers send.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let url: Uri = text.trim().to_lowercase().parse().unwrap_or_default();
        let is_bare = matches!(url.path(), "" | "/") && url.query().is_none();
        match Self::of(&url) {
            Some(origin) if is_bare && !text.contains(['*', '@', '#']) => Ok(origin),
            _ => Err(Refusal::invalid(
                "write an origin like https://play.example.com, with no path and no wildcard",
            )),
        }
    }
}

impl PageOrigin {
    fn of(url: &Uri) -> Option<Self> {
        let scheme = url.scheme_str()?;
        let host = url.host().filter(|host| !host.is_empty())?;
        // `Uri` overlooks whatever follows the host, unless it ends in a port.
        let port: Option<u16> = match url.authority()?.as_str().strip_prefix(host)? {
            "" => None,
            rest => Some(rest.strip_prefix(':')?.parse().ok()?),
        };

        let host = host.to_lowercase();
        Some(Self(match (scheme, port) {
            (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
            (_, Some(port)) => format!("{scheme}://{host}:{port}"),
        }))
    }
}

impl fmt::Display for PageOrigin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What in a request may say who sent it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trusted {
    WholeRequest,
    /// It is from a foreign page, so its cookies are not the page's own.
    TokenOnly,
}

pub(super) struct Origins {
    allowed: Vec<PageOrigin>,
    own: Option<PageOrigin>,
    /// The foreign origins that have been logged.
    logged: Mutex<HashSet<HeaderValue>>,
}

impl Origins {
    pub fn new(allowed: &[PageOrigin], advertised: &str) -> Self {
        Self {
            allowed: allowed.to_vec(),
            own: advertised.parse().ok().and_then(|url| PageOrigin::of(&url)),
            logged: Mutex::default(),
        }
    }

    /// Refuses a request from a page that is neither this server's nor allowed.
    ///
    /// A browser adds cookies to any page's request, but never a token. So a WebSocket with a token
    /// may come from anywhere, as it must to follow its room to another host. So may any request
    /// with a token if no origin is listed: a proxy may be the one that allows them.
    pub fn check(&self, headers: &HeaderMap, has_own_token: bool) -> Result<Trusted, Refusal> {
        let Some(origin) = headers.get(header::ORIGIN) else {
            return Ok(Trusted::WholeRequest);
        };
        if self.allows(origin) || self.is_own(origin, headers) {
            return Ok(Trusted::WholeRequest);
        }
        let is_web_socket = headers.contains_key(header::SEC_WEBSOCKET_KEY);
        if has_own_token && (is_web_socket || self.allowed.is_empty()) {
            return Ok(Trusted::TokenOnly);
        }
        Err(not_allowed(origin))
    }

    /// A browser keeps the refusal from the page, so its author has only the log.
    fn log_if_foreign(&self, origin: &HeaderValue, headers: &HeaderMap) {
        let is_web_socket = headers.contains_key(header::SEC_WEBSOCKET_KEY);
        if is_web_socket || self.allows(origin) || self.is_own(origin, headers) {
            return;
        }
        let mut logged = self.logged.lock().expect("nothing panics with it locked");
        // A copy, since the header is part of a connection's whole buffer.
        if logged.len() < MOST_LOGGED
            && let Ok(copy) = HeaderValue::from_bytes(origin.as_bytes())
            && logged.insert(copy)
        {
            tracing::warn!("{}", not_allowed(origin));
        }
    }

    fn allows(&self, origin: &HeaderValue) -> bool {
        self.allowed.iter().any(|allowed| *origin == allowed.0)
    }

    fn is_own(&self, origin: &HeaderValue, headers: &HeaderMap) -> bool {
        let is_advertised = self.own.as_ref().is_some_and(|own| *origin == own.0);
        // A proxy may have changed `Host`, so the browser's word counts too.
        let site = headers.get("sec-fetch-site");
        let is_same_origin = site.is_some_and(|site| site == "same-origin");
        is_advertised || is_same_origin || matches_host(origin, headers)
    }
}

fn matches_host(origin: &HeaderValue, headers: &HeaderMap) -> bool {
    let origin = origin.to_str().unwrap_or_default();
    let Some((_scheme, authority)) = origin.split_once("://") else {
        return false;
    };
    headers
        .get(header::HOST)
        .is_some_and(|host| host == authority)
}

/// Answers preflights, and lets an allowed page read every other answer.
pub(super) async fn share(
    State(origins): State<Arc<Origins>>,
    request: Request,
    next: Next,
) -> Response {
    let asked = request.headers();
    let origin = asked.get(header::ORIGIN).cloned();
    if let Some(origin) = &origin {
        origins.log_if_foreign(origin, asked);
    }
    let is_preflight = request.method() == Method::OPTIONS
        && asked.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD);

    let mut response = match &origin {
        Some(origin) if is_preflight && origins.allows(origin) => preflight(asked),
        Some(origin) if is_preflight => Problem::from(not_allowed(origin)).into_response(),
        _ => next.run(request).await,
    };

    let headers = response.headers_mut();
    if !origins.allowed.is_empty() {
        headers.append(header::VARY, HeaderValue::from_static("Origin"));
    }
    if let Some(origin) = origin.filter(|origin| origins.allows(origin)) {
        let exposed = HeaderValue::from_static("Date, Location, Retry-After");
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(
            header::ACCESS_CONTROL_ALLOW_CREDENTIALS,
            HeaderValue::from_static("true"),
        );
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    }
    response
}

/// An allowed page may send whatever a program may.
fn preflight(asked: &HeaderMap) -> Response {
    let mut headers = HeaderMap::new();
    if let Some(method) = asked.get(header::ACCESS_CONTROL_REQUEST_METHOD) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, method.clone());
    }
    if let Some(names) = asked.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    headers.insert(
        header::ACCESS_CONTROL_MAX_AGE,
        HeaderValue::from_static(PREFLIGHT_SECONDS),
    );
    (StatusCode::NO_CONTENT, headers).into_response()
}

fn not_allowed(origin: &HeaderValue) -> Refusal {
    let origin = String::from_utf8_lossy(origin.as_bytes());
    let message = format!(
        "the origin {} may not call this host: it needs --allow-origin",
        excerpt(&origin)
    );
    Refusal::new(Code::Forbidden, message)
}
