//! What an error from sqlx means, and how to say it.

use std::io::ErrorKind;
use std::time::Duration;

use sqlx::postgres::{PgDatabaseError, PgSeverity};

/// Why a statement did not succeed.
#[derive(Debug)]
pub(super) enum Fault {
    Sqlx(sqlx::Error),
    /// It had no answer in this time.
    Slow(Duration),
    /// Its connection went silent, and the server is not working on it.
    Lost,
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Sqlx(error)
    }
}

impl Fault {
    /// Whether the role, or the file's permissions, do not allow it. Trying again will not help.
    pub fn is_forbidden(&self) -> bool {
        let Self::Sqlx(error) = self else {
            return false;
        };
        postgres_answer(error).is_some_and(|answer| answer.code() == "42501")
            || sqlite_code(error) == Some(libsqlite3_sys::SQLITE_READONLY)
    }

    /// Whether the database itself answered that the statement failed.
    pub fn rules_out_commit(&self) -> bool {
        let Self::Sqlx(error) = self else {
            return false;
        };
        if error.as_database_error().is_none() {
            return matches!(error, sqlx::Error::Encode(_));
        }
        match postgres_answer(error) {
            // A fatal error ends the session, possibly after the commit record was written. A pooler or a Citus
            // coordinator that loses the server behind it says so in a plain error: of connection, shutdown, or its own.
            Some(answer) => {
                answer.severity() == PgSeverity::Error
                    && !["08", "57", "XX000"]
                        .iter()
                        .any(|class| answer.code().starts_with(class))
            }
            None => sqlite_code(error) != Some(libsqlite3_sys::SQLITE_IOERR),
        }
    }

    /// Whether the server cancelled the statement. It has one code for its timeout and for an operator's request.
    pub fn is_cancellation(&self) -> bool {
        matches!(self, Self::Sqlx(error) if postgres_answer(error).is_some_and(|answer| answer.code() == "57014"))
    }

    /// Whether the server has gone, or has stopped taking writes. Connections that are idle are then no better.
    pub fn spoils_other_connections(&self) -> bool {
        match self {
            Self::Lost | Self::Sqlx(sqlx::Error::Io(_)) => true,
            Self::Sqlx(error) => postgres_answer(error).is_some_and(|answer| {
                let is_read_only = answer.code() == "25006";
                is_read_only || answer.code().starts_with("57P")
            }),
            Self::Slow(_) => false,
        }
    }

    pub fn describe(&self, label: &str) -> String {
        match self {
            Self::Sqlx(error) => describe(label, error),
            Self::Slow(limit) => format!(
                "a statement on {label} was too slow: it had no answer in {limit:?} (--db-timeout), and was given up. \
                 It may have been waiting for a lock, or for a synchronous standby"
            ),
            Self::Lost => format!("the connection to {label} was lost: it went silent"),
        }
    }
}

fn postgres_answer(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// SQLite's primary result code.
pub(super) fn sqlite_code(error: &sqlx::Error) -> Option<i32> {
    let answer = error.as_database_error().filter(|answer| {
        answer
            .try_downcast_ref::<sqlx::sqlite::SqliteError>()
            .is_some()
    });
    Some(answer?.code()?.parse::<i32>().ok()? & 0xff)
}

/// Whether a connection failed as it does while a server is down, starting, stopping or full.
pub(super) fn passes_by_itself(error: &sqlx::Error) -> bool {
    match postgres_answer(error) {
        Some(answer) => ["53", "57"]
            .iter()
            .any(|class| answer.code().starts_with(class)),
        None => matches!(error, sqlx::Error::Io(_)),
    }
}

pub(super) fn describe(label: &str, error: &sqlx::Error) -> String {
    match error {
        _ if sqlite_code(error) == Some(libsqlite3_sys::SQLITE_READONLY) => format!(
            "{label} or its folder cannot be written. Even a reader makes files beside it, unless it is read-only for all"
        ),
        sqlx::Error::Database(answer) => format!("{label}: {}", answer.message()),
        sqlx::Error::Io(cause) if cause.kind() == ErrorKind::NotFound => {
            format!(
                "{label} cannot be reached: there is no such socket, or no such sslrootcert, sslcert or sslkey file"
            )
        }
        sqlx::Error::Io(cause) => format!("{label} cannot be reached: {cause}"),
        sqlx::Error::PoolTimedOut => {
            format!("{label} gave no connection in time: it is unreachable or overloaded")
        }
        other => format!("{label}: {other}"),
    }
}
