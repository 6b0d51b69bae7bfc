//! What an error from sqlx means, and how to say it.

use std::io::ErrorKind;
use std::time::Duration;

use libsqlite3_sys::{SQLITE_IOERR, SQLITE_READONLY};
use sqlx::postgres::{PgDatabaseError, PgSeverity};
use sqlx::sqlite::SqliteError;

use roomlog_core::{Error, Refusal};

/// PostgreSQL's error codes, and the prefixes of their classes.
pub(super) mod sqlstate {
    pub const CONNECTION_EXCEPTION_CLASS: &str = "08";
    pub const PROTOCOL_VIOLATION: &str = "08P01";
    pub const FEATURE_NOT_SUPPORTED: &str = "0A000";
    pub const READ_ONLY_TRANSACTION: &str = "25006";
    pub const INSUFFICIENT_PRIVILEGE: &str = "42501";
    pub const INSUFFICIENT_RESOURCES_CLASS: &str = "53";
    pub const OPERATOR_INTERVENTION_CLASS: &str = "57";
    pub const QUERY_CANCELED: &str = "57014";
    pub const SHUTDOWN_CLASS: &str = "57P";
    pub const INTERNAL_ERROR: &str = "XX000";
}

/// SQLite keeps the primary result code in the low byte of an extended one.
const PRIMARY_CODE_MASK: i32 = 0xff;

/// Why a statement did not succeed.
#[derive(Debug)]
pub(super) enum StatementError {
    Sqlx(sqlx::Error),
    /// It had no answer in this time.
    TimedOut(Duration),
    /// Its connection went silent, and the server is not working on it.
    ConnectionLost,
}

impl From<sqlx::Error> for StatementError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sqlx(error)
    }
}

impl StatementError {
    /// Whether the role, or the file's permissions, do not allow it. Trying again will not help.
    pub fn is_forbidden(&self) -> bool {
        let Self::Sqlx(error) = self else {
            return false;
        };
        has_sqlstate(error, sqlstate::INSUFFICIENT_PRIVILEGE)
            || sqlite_code(error) == Some(SQLITE_READONLY)
    }

    /// Whether the database itself answered that the statement failed.
    pub fn rules_out_commit(&self) -> bool {
        let Self::Sqlx(error) = self else {
            return false;
        };
        if error.as_database_error().is_none() {
            return matches!(error, sqlx::Error::Encode(_));
        }
        let Some(postgres_error) = as_postgres_error(error) else {
            return sqlite_code(error) != Some(SQLITE_IOERR);
        };

        // A fatal error ends the session, possibly after the commit record was written.
        let is_plain_error = postgres_error.severity() == PgSeverity::Error;
        // A pooler or a Citus coordinator that loses the server behind it says so in a plain error:
        // of connection, shutdown, or its own.
        let may_have_lost_server = has_sqlstate(error, sqlstate::CONNECTION_EXCEPTION_CLASS)
            || has_sqlstate(error, sqlstate::OPERATOR_INTERVENTION_CLASS)
            || has_sqlstate(error, sqlstate::INTERNAL_ERROR);
        is_plain_error && !may_have_lost_server
    }

    /// Whether the server cancelled the statement. It has one code for its timeout and for an
    /// operator's request.
    pub fn is_cancellation(&self) -> bool {
        matches!(self, Self::Sqlx(error) if has_sqlstate(error, sqlstate::QUERY_CANCELED))
    }

    /// Whether the server has gone, or has stopped taking writes. Connections that are idle are
    /// then no better.
    pub fn affects_other_connections(&self) -> bool {
        match self {
            Self::ConnectionLost | Self::Sqlx(sqlx::Error::Io(_)) => true,
            Self::Sqlx(error) => {
                has_sqlstate(error, sqlstate::READ_ONLY_TRANSACTION)
                    || has_sqlstate(error, sqlstate::SHUTDOWN_CLASS)
            }
            Self::TimedOut(_) => false,
        }
    }

    pub fn describe(&self, label: &str) -> String {
        match self {
            Self::Sqlx(error) => describe(label, error),
            Self::TimedOut(limit) => format!(
                "a statement on {label} was too slow: it had no answer in {limit:?} \
                 (--db-timeout), and was given up. It may have been waiting for a lock, or for a \
                 synchronous standby"
            ),
            Self::ConnectionLost => format!("the connection to {label} was lost: it went silent"),
        }
    }
}

fn as_postgres_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether PostgreSQL answered with this code, or with one of this class.
pub(super) fn has_sqlstate(error: &sqlx::Error, code_or_class: &str) -> bool {
    as_postgres_error(error).is_some_and(|error| error.code().starts_with(code_or_class))
}

/// SQLite's primary result code.
pub(super) fn sqlite_code(error: &sqlx::Error) -> Option<i32> {
    use sqlx::error::DatabaseError;

    let sqlite_error: &SqliteError = error.as_database_error()?.try_downcast_ref()?;
    let extended_code: i32 = sqlite_error.code()?.parse().ok()?;
    Some(extended_code & PRIMARY_CODE_MASK)
}

/// Whether a connection failed as it does while a server is down, starting, stopping or full.
pub(super) fn is_transient(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Io(_))
        || has_sqlstate(error, sqlstate::INSUFFICIENT_RESOURCES_CLASS)
        || has_sqlstate(error, sqlstate::OPERATOR_INTERVENTION_CLASS)
}

pub(super) fn describe(label: &str, error: &sqlx::Error) -> String {
    if sqlite_code(error) == Some(SQLITE_READONLY) {
        return format!(
            "{label} or its folder cannot be written. Even a reader makes files beside it, unless \
             it is read-only for all"
        );
    }
    match error {
        sqlx::Error::Database(cause) => format!("{label}: {}", cause.message()),
        sqlx::Error::Io(cause) if cause.kind() == ErrorKind::NotFound => format!(
            "{label} cannot be reached: there is no such socket, or no such sslrootcert, sslcert \
             or sslkey file"
        ),
        sqlx::Error::Io(cause) => format!("{label} cannot be reached: {cause}"),
        sqlx::Error::PoolTimedOut => {
            format!("{label} gave no connection in time: it is unreachable or overloaded")
        }
        other => format!("{label}: {other}"),
    }
}

pub(super) fn unavailable(label: &str, error: &sqlx::Error) -> Error {
    Error::Unavailable(describe(label, error))
}

pub(super) fn not_permitted(message: String) -> Error {
    Refusal::new(roomlog_core::Code::NotPermitted, message).into()
}
