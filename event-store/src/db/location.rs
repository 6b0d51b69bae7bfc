//! Telling a file's path from a server's URL.

use std::path::PathBuf;

use super::postgres::Servers;
use roomlog_core::{Error, Result};

/// Where a database is. No message made here repeats the text given, which may hold a password.
pub(super) enum Location {
    Postgres(Servers),
    File(PathBuf),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        if let Some((scheme, after_scheme)) = text.split_once("://") {
            let scheme = scheme.trim().to_ascii_lowercase();
            if scheme != "postgres" && scheme != "postgresql" {
                return Err(neither_path_nor_url());
            }
            return Ok(Self::Postgres(Servers::parse(after_scheme)?));
        }

        if text.is_empty() || is_mistyped_url(text) {
            return Err(neither_path_nor_url());
        }
        // An absolute path keeps SQLite from reading `:memory:` or `file:…` as anything but a
        // file's name.
        let path = std::path::absolute(text).map_err(Error::invalid)?;
        Ok(Self::File(path))
    }

    pub fn label(&self) -> String {
        match self {
            Self::File(path) => format!("the database {}", path.display()),
            Self::Postgres(servers) => servers.label(),
        }
    }
}

fn neither_path_nor_url() -> Error {
    Error::invalid("the database must be a file path, or a URL that starts with postgres://")
}

/// Whether text that is no URL was meant for a server. As a path it would be shown, password and
/// all, and created.
fn is_mistyped_url(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    text.starts_with("postgres:")
        || text.starts_with("postgresql:")
        || text.contains("password=")
        || text.split(std::path::is_separator).any(has_credentials)
}

/// Whether it looks like `user:password@host`.
fn has_credentials(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(_user, rest)| rest.contains('@'))
}

/// The file that a database is in, if it is one, and a description of the database that holds no
/// password.
pub fn identify(location: &str) -> Result<(Option<PathBuf>, String)> {
    let location = Location::parse(location)?;
    let label = location.label();
    let file = match location {
        Location::File(path) => Some(path),
        Location::Postgres(_) => None,
    };
    Ok((file, label))
}
