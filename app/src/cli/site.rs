//! `serve --site`: a game's own pages, from a folder.

use std::path::Path;

use anyhow::Context as _;
use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::http::{HeaderValue, header};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::Response;
use axum::routing::any;
use percent_encoding::percent_decode_str;
use roomlog_event_store::db::identify;
use tower_http::services::ServeDir;

use crate::server::not_found;

/// Answers for whatever is no route.
pub(super) fn open(folder: &Path, database: &str) -> anyhow::Result<Router> {
    let name = folder.display();
    let folder = folder.canonicalize().ok().filter(|folder| folder.is_dir());
    let folder = folder.with_context(|| format!("--site: there is no folder {name}"))?;

    if let (Some(file), _) = identify(database)? {
        anyhow::ensure!(
            !file.canonicalize()?.starts_with(&folder),
            "--site would give anyone the database and its secret: keep them outside {name}"
        );
    }

    let files = ServeDir::new(folder)
        .call_fallback_on_method_not_allowed(true)
        .fallback(any(not_found));
    Ok(Router::new()
        .fallback_service(files)
        .layer(from_fn(hide_dot_files))
        .layer(map_response(add_headers)))
}

/// A project's folder may have `.env` or `.git` in it.
async fn hide_dot_files(request: Request, next: Next) -> Response {
    let path = percent_decode_str(request.uri().path()).decode_utf8_lossy();
    let is_hidden = |name: &str| name.starts_with('.') && name != ".well-known";
    if path.split('/').any(is_hidden) {
        return not_found.call(request, ()).await;
    }
    next.run(request).await
}

async fn add_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    // After an edit or a release, a page must not mix old modules with new.
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}
