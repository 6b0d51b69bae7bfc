//! The hosts that a URL names, and finding one of them that will do.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_ok;
use sqlx::postgres::PgConnectOptions;
use tokio::time::{sleep, timeout};

use super::parameters::Parameters;
use super::session::PgSession;
use super::{connect_options, tls, url};
use crate::db::failure::{describe, is_transient};
use roomlog_core::Result;

/// How long one try may take, unless the URL says. Long enough for a suspended serverless database
/// to resume.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A try that has taken this long may have gone to a server that has vanished, so others start
/// beside it.
const PARALLEL_TRIES_AFTER: Duration = Duration::from_secs(1);

/// How long each of those others may take. TCP's own retries would soon be many seconds apart.
const PARALLEL_TRY_TIMEOUT: Duration = Duration::from_secs(2);

/// It has no `Debug`, since it holds a password.
pub(in crate::db) struct Servers {
    hosts: Vec<PgHost>,
    target: TargetSessionAttrs,
    connect_timeout: Duration,
    has_root_cert_file: bool,
    /// The host that last took a connection, which is tried first.
    preferred: AtomicUsize,
}

struct PgHost {
    options: PgConnectOptions,
    /// Whether a pooler was found there.
    is_pooler: AtomicBool,
}

/// Why there is no connection.
pub(super) struct ConnectError {
    pub message: String,
    /// Whether trying again soon may help, as while a server restarts.
    pub is_transient: bool,
}

impl Servers {
    pub fn parse(after_scheme: &str) -> Result<Self> {
        let parameters = url::parse(after_scheme)?;
        parameters.check()?;

        let connect_timeout = parse_connect_timeout(&parameters)?;
        let hosts = connect_options::for_each_host(&parameters)?
            .into_iter()
            .map(|options| PgHost {
                options,
                is_pooler: AtomicBool::new(false),
            })
            .collect();
        let root_cert = parameters.get("sslrootcert");

        Ok(Self {
            hosts,
            target: TargetSessionAttrs::from_parameters(&parameters),
            connect_timeout,
            has_root_cert_file: root_cert.is_some_and(|file| file != "system"),
            preferred: AtomicUsize::new(0),
        })
    }

    /// A store that writes has no use for a standby among several hosts, whatever their order.
    pub fn prefer_writable(&mut self) {
        if self.target == TargetSessionAttrs::Any && self.hosts.len() > 1 {
            self.target = TargetSessionAttrs::ReadWrite;
        }
    }

    /// Names the database, with no password.
    pub fn label(&self) -> String {
        label(&self.hosts)
    }

    /// How to reach the host that last took a connection.
    pub(super) fn preferred_options(&self) -> PgConnectOptions {
        let index = self.preferred.load(Ordering::Relaxed);
        self.hosts[index].options.clone()
    }

    /// A session on a host of the kind that was asked for.
    pub(super) async fn connect(&self) -> Result<PgSession, ConnectError> {
        let mut in_order = std::pin::pin!(self.try_in_order());
        if let Ok(outcome) = timeout(PARALLEL_TRIES_AFTER, &mut in_order).await {
            return outcome;
        }
        tokio::select! {
            outcome = in_order => outcome,
            session = self.keep_trying_all() => Ok(session),
        }
    }

    async fn try_in_order(&self) -> Result<PgSession, ConnectError> {
        let first = self.preferred.load(Ordering::Relaxed);
        let mut errors = Vec::new();
        for index in (first..self.hosts.len()).chain(0..first) {
            match self.try_host(index, self.connect_timeout).await {
                Ok(session) => return Ok(session),
                Err(error) => errors.push(error),
            }
        }

        let messages: Vec<_> = errors.iter().map(|error| error.message.as_str()).collect();
        Err(ConnectError {
            message: messages.join("; "),
            is_transient: errors.iter().any(|error| error.is_transient),
        })
    }

    async fn keep_trying_all(&self) -> PgSession {
        loop {
            let next_round = sleep(PARALLEL_TRY_TIMEOUT);
            let tries = (0..self.hosts.len())
                .map(|index| Box::pin(self.try_host(index, PARALLEL_TRY_TIMEOUT)));
            if let Ok((session, _unfinished)) = select_ok(tries).await {
                return session;
            }
            next_round.await;
        }
    }

    async fn try_host(&self, index: usize, limit: Duration) -> Result<PgSession, ConnectError> {
        let host = &self.hosts[index];
        let label = label(std::slice::from_ref(host));
        let session = match host.open_session(limit).await {
            Ok(session) => session,
            Err(error) => return Err(self.explain(&label, &error)),
        };

        if let Some(mismatch) = self.target.mismatch(&session) {
            session.close().await;
            return Err(ConnectError {
                message: format!("{label} {mismatch}, which target_session_attrs rules out"),
                is_transient: true,
            });
        }

        self.preferred.store(index, Ordering::Relaxed);
        Ok(session)
    }

    fn explain(&self, label: &str, error: &sqlx::Error) -> ConnectError {
        match tls::explain(error, self.has_root_cert_file) {
            Some(cause) => ConnectError {
                message: format!("{label} was not trusted: {cause}"),
                is_transient: false,
            },
            None => ConnectError {
                message: describe(label, error),
                is_transient: is_transient(error),
            },
        }
    }
}

impl PgHost {
    async fn open_session(&self, limit: Duration) -> sqlx::Result<PgSession> {
        let known_pooler = self.is_pooler.load(Ordering::Relaxed);
        let session = match timeout(limit, PgSession::open(&self.options, known_pooler)).await {
            Ok(opened) => opened?,
            Err(elapsed) => return Err(sqlx::Error::Io(elapsed.into())),
        };
        self.is_pooler
            .store(session.behind_pooler, Ordering::Relaxed);
        Ok(session)
    }

    fn address(&self) -> String {
        if let Some(socket) = self.options.get_socket() {
            return socket.display().to_string();
        }
        let host = self.options.get_host();
        let port = self.options.get_port();
        if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        }
    }
}

fn label(hosts: &[PgHost]) -> String {
    let options = &hosts[0].options;
    let database = options.get_database().unwrap_or(options.get_username());
    let addresses: Vec<_> = hosts.iter().map(PgHost::address).collect();
    format!("the database {database} at {}", addresses.join(","))
}

fn parse_connect_timeout(parameters: &Parameters) -> Result<Duration> {
    let Some(text) = parameters.get("connect_timeout") else {
        return Ok(DEFAULT_CONNECT_TIMEOUT);
    };
    match text.parse::<i32>() {
        Ok(seconds) if seconds > 0 => Ok(Duration::from_secs(seconds as u64)),
        Ok(_) => Ok(Duration::MAX),
        Err(_) => Err(parameters.invalid("connect_timeout", "must be a whole number of seconds")),
    }
}

/// libpq's `target_session_attrs`: the kind of host that will do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TargetSessionAttrs {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

impl TargetSessionAttrs {
    fn from_parameters(parameters: &Parameters) -> Self {
        match parameters.get_lowercase("target_session_attrs").as_deref() {
            Some("read-write") => Self::ReadWrite,
            Some("read-only") => Self::ReadOnly,
            Some("primary") => Self::Primary,
            Some("standby") => Self::Standby,
            _ => Self::Any,
        }
    }

    /// Why the session's host will not do.
    fn mismatch(self, session: &PgSession) -> Option<&'static str> {
        match self {
            Self::ReadWrite if session.read_only => Some("is read-only"),
            Self::ReadOnly if !session.read_only => Some("is not read-only"),
            Self::Primary if session.backend.on_standby => Some("is a standby"),
            Self::Standby if !session.backend.on_standby => Some("is not a standby"),
            _ => None,
        }
    }
}
