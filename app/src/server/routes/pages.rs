//! The pages and their assets, embedded in the binary. They hold no data, so they take no token.

use std::sync::{Arc, LazyLock};

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::server::problem::Problem;
use crate::server::state::ServerState;

/// Nothing inline, and no string may be parsed as markup. Nothing comes from elsewhere but a
/// WebSocket, which must follow its room to another host.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self' ws: wss:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! embed {
    ($($file:literal,)*) => { &[$(($file, include_str!(concat!("../../../web/", $file))),)*] };
}

const ASSETS: &[(&str, &str)] = embed![
    "api.js",
    "base.css",
    "dom.js",
    "icon.svg",
    "json.js",
    "console.css",
    "console.js",
    "console-branches.js",
    "console-explain.js",
    "console-gate.js",
    "console-history.js",
    "console-hosts.js",
    "console-parts.js",
    "console-projections.js",
    "console-redraw.js",
    "console-releases.js",
    "console-removals.js",
    "console-rooms.js",
    "console-session.js",
    "console-sign-in.js",
    "console-state.js",
    "console-values.js",
    "console-verify.js",
];

const CLIENT: &str = "client.js";

/// The modules of the npm package. No two declare the same name.
const CLIENT_MODULES: &[(&str, &str)] = embed![
    "client/json.js",
    "client/patch.js",
    "client/tokens.js",
    "client/storage.js",
    "client/requests.js",
    "client/guest.js",
    "client/lobby.js",
    "client/documents.js",
    "client/link.js",
    "client/outbox.js",
    "client/room-requests.js",
    "client/room.js",
];

/// The modules joined into one file, without their imports, so that a page needs only that.
static CLIENT_TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut text = String::new();
    let mut is_in_import = false;
    for line in CLIENT_MODULES.iter().flat_map(|(_, module)| module.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            text.push_str(line);
            text.push('\n');
        }
    }
    text
});

/// Whether one of roomlog's own files is served under this name.
pub(crate) fn is_built_in(name: &str) -> bool {
    name == CLIENT || ASSETS.iter().any(|(own, _)| *own == name)
}

pub(super) async fn console() -> Response {
    file("console.html", include_str!("../../../web/console.html"))
}

#[derive(Deserialize)]
pub(super) struct FileInPath {
    file: String,
}

pub(super) async fn asset(
    State(server): State<Arc<ServerState>>,
    path: Result<Path<FileInPath>, PathRejection>,
) -> Result<Response, Problem> {
    let Ok(Path(path)) = path else {
        return Err(Problem::no_such_route());
    };

    if path.file == CLIENT {
        return Ok(file(CLIENT, &CLIENT_TEXT));
    }

    let mut assets = ASSETS.iter().chain(&server.assets);
    match assets.find(|(name, _)| *name == path.file) {
        Some((name, text)) => Ok(file(name, text)),
        None => Err(Problem::no_such_route()),
    }
}

fn file(name: &str, text: &'static str) -> Response {
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // After an upgrade, a page must not mix two binaries' modules.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
