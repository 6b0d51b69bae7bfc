use std::path::PathBuf;

use super::postgres::Servers;
use crate::{Error, Result};

/// Where a database is. No message made here repeats the text given, which may hold a password.
pub(super) enum Location {
    Postgres(Servers),
    File(PathBuf),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let scheme = text
            .split_once("://")
            .map(|(scheme, rest)| (scheme.trim().to_ascii_lowercase(), rest));
        match scheme {
            Some((scheme, rest)) if scheme == "postgres" || scheme == "postgresql" => {
                Servers::parse(rest).map(Self::Postgres)
            }
            None if !text.is_empty() && !is_mistyped_url(text) => {
                // An absolute path keeps SQLite from reading `:memory:` or `file:…` as anything but a file's name.
                std::path::absolute(text)
                    .map(Self::File)
                    .map_err(Error::invalid)
            }
            _ => Err(Error::invalid(
                "the database must be a file path, or a URL that starts with postgres://",
            )),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::File(path) => format!("the database {}", path.display()),
            Self::Postgres(servers) => servers.label(),
        }
    }
}

/// Whether text that is no URL was meant for a server. As a path it would be shown, password and all, and created.
fn is_mistyped_url(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    let credentials = |part: &str| {
        part.split_once(':')
            .is_some_and(|(_, password)| password.contains('@'))
    };
    text.starts_with("postgres:")
        || text.starts_with("postgresql:")
        || text.contains("password=")
        || text.split(std::path::is_separator).any(credentials)
}

/// The file that a database is in, if it is one, and a description of the database that holds no password.
pub fn identify(location: &str) -> Result<(Option<PathBuf>, String)> {
    let location = Location::parse(location)?;
    let label = location.label();
    Ok((
        if let Location::File(path) = location {
            Some(path)
        } else {
            None
        },
        label,
    ))
}
