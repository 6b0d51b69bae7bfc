//! The hosts that a URL names, and finding one of them that will do.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_ok;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use tokio::time::{sleep, timeout};

use super::parameters::Parameters;
use super::session::Session;
use super::{tls, url};
use crate::Result;
use crate::db::failure::{describe, passes_by_itself};

/// How long one try may take, unless the URL says. Long enough for a suspended serverless database to resume.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A try that has taken this long may have gone to a server that has vanished, so others start beside it.
const HEAD_START: Duration = Duration::from_secs(1);

/// How long each of those others may take. TCP's own retries would soon be many seconds apart.
const SECOND_TRY: Duration = Duration::from_secs(2);

/// The parameters that sqlx is given as they are.
const PASSED_ON: &[&str] = &[
    "dbname",
    "options",
    "password",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

/// It has no `Debug`, since it holds a password.
pub(in crate::db) struct Servers {
    hosts: Vec<Host>,
    target: Target,
    connect_timeout: Duration,
    names_authority: bool,
    /// The host that last took a connection, which is tried first.
    preferred: AtomicUsize,
}

struct Host {
    options: PgConnectOptions,
    /// Whether a pooler was found there.
    pooled: AtomicBool,
}

/// libpq's `target_session_attrs`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

/// Why there is no connection.
pub(in crate::db) struct NoConnection {
    pub message: String,
    /// Whether trying again soon may help, as while a server restarts.
    pub passing: bool,
}

impl Servers {
    pub fn parse(after_scheme: &str) -> Result<Self> {
        let parameters = url::parse(after_scheme)?;
        parameters.check()?;
        let target = match parameters
            .get("target_session_attrs")
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("read-write") => Target::ReadWrite,
            Some("read-only") => Target::ReadOnly,
            Some("primary") => Target::Primary,
            Some("standby") => Target::Standby,
            _ => Target::Any,
        };
        let connect_timeout = match parameters.get("connect_timeout").map(str::parse::<i32>) {
            None => CONNECT_TIMEOUT,
            Some(Ok(..=0)) => Duration::MAX,
            Some(Ok(seconds)) => Duration::from_secs(seconds.unsigned_abs().into()),
            Some(Err(_)) => {
                return Err(
                    parameters.refusal("connect_timeout", "must be a whole number of seconds")
                );
            }
        };
        Ok(Self {
            hosts: hosts(&parameters)?,
            target,
            connect_timeout,
            names_authority: parameters
                .get("sslrootcert")
                .is_some_and(|file| file != "system"),
            preferred: AtomicUsize::new(0),
        })
    }

    /// A store that writes has no use for a standby among several hosts, whatever their order.
    pub fn for_writing(mut self) -> Self {
        if self.target == Target::Any && self.hosts.len() > 1 {
            self.target = Target::ReadWrite;
        }
        self
    }

    /// Names the database, with no password.
    pub fn label(&self) -> String {
        label(&self.hosts)
    }

    /// How to reach the host that last took a connection.
    pub fn preferred(&self) -> PgConnectOptions {
        self.hosts[self.preferred.load(Ordering::Relaxed)]
            .options
            .clone()
    }

    /// A session on a host of the kind that was asked for.
    pub(super) async fn connect(&self) -> Result<Session, NoConnection> {
        let mut in_order = std::pin::pin!(self.try_in_order());
        if let Ok(outcome) = timeout(HEAD_START, &mut in_order).await {
            return outcome;
        }
        tokio::select! {
            outcome = in_order => outcome,
            session = self.keep_trying_all() => Ok(session),
        }
    }

    async fn try_in_order(&self) -> Result<Session, NoConnection> {
        let first = self.preferred.load(Ordering::Relaxed);
        let mut failures = Vec::new();
        for index in (first..self.hosts.len()).chain(0..first) {
            match self.try_host(index, self.connect_timeout).await {
                Ok(session) => return Ok(session),
                Err(failure) => failures.push(failure),
            }
        }
        let messages: Vec<_> = failures
            .iter()
            .map(|failure| failure.message.as_str())
            .collect();
        Err(NoConnection {
            message: messages.join("; "),
            passing: failures.iter().any(|failure| failure.passing),
        })
    }

    async fn keep_trying_all(&self) -> Session {
        loop {
            let next_round = sleep(SECOND_TRY);
            let tries =
                (0..self.hosts.len()).map(|index| Box::pin(self.try_host(index, SECOND_TRY)));
            if let Ok((session, _)) = select_ok(tries).await {
                return session;
            }
            next_round.await;
        }
    }

    async fn try_host(&self, index: usize, limit: Duration) -> Result<Session, NoConnection> {
        let host = &self.hosts[index];
        let label = label(std::slice::from_ref(host));
        let opened = timeout(
            limit,
            Session::open(&host.options, host.pooled.load(Ordering::Relaxed)),
        )
        .await;
        let session = match opened.unwrap_or_else(|elapsed| Err(sqlx::Error::Io(elapsed.into()))) {
            Ok(session) => session,
            Err(error) => {
                return Err(match tls::explain(&error, self.names_authority) {
                    Some(cause) => NoConnection {
                        message: format!("{label} was not trusted: {cause}"),
                        passing: false,
                    },
                    None => NoConnection {
                        message: describe(&label, &error),
                        passing: passes_by_itself(&error),
                    },
                });
            }
        };
        host.pooled.store(session.pooled, Ordering::Relaxed);
        let misfit = match self.target {
            Target::ReadWrite if session.read_only => "is read-only",
            Target::ReadOnly if !session.read_only => "is not read-only",
            Target::Primary if session.backend.on_standby => "is a standby",
            Target::Standby if !session.backend.on_standby => "is not a standby",
            _ => {
                self.preferred.store(index, Ordering::Relaxed);
                return Ok(session);
            }
        };
        session.close().await;
        Err(NoConnection {
            message: format!("{label} {misfit}, which target_session_attrs rules out"),
            passing: true,
        })
    }
}

fn label(hosts: &[Host]) -> String {
    let place = |Host { options, .. }: &Host| match options.get_socket() {
        Some(socket) => socket.display().to_string(),
        None if options.get_host().contains(':') => {
            format!("[{}]:{}", options.get_host(), options.get_port())
        }
        None => format!("{}:{}", options.get_host(), options.get_port()),
    };
    let places: Vec<_> = hosts.iter().map(place).collect();
    let options = &hosts[0].options;
    format!(
        "the database {} at {}",
        options.get_database().unwrap_or(options.get_username()),
        places.join(",")
    )
}

fn hosts(parameters: &Parameters) -> Result<Vec<Host>> {
    let names = parameters.list("host");
    let addresses = parameters.list("hostaddr");
    let ports = parameters.list("port");
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(parameters.refusal("hostaddr", "must have an entry for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(parameters.refusal("port", "must have one entry, or one for each host"));
    }
    let mut hosts = Vec::new();
    for index in 0..count {
        let port = match entry(&ports, if ports.len() == 1 { 0 } else { index }) {
            Some(port) => port
                .parse()
                .map_err(|_| parameters.refusal("port", "must be a number up to 65535"))?,
            None => 5432,
        };
        let address = entry(&addresses, index)
            .map(str::parse::<IpAddr>)
            .transpose();
        let address =
            address.map_err(|_| parameters.refusal("hostaddr", "must be an IP address"))?;
        let name = entry(&names, index).or(entry(&addresses, index));
        // sqlx reads PGHOST itself, and then labels a socket otherwise. The file of a database's secret goes by its label.
        let is_left_to_sqlx =
            count == 1 && address.is_none() && parameters.is_from_variable("host");
        let options = options(parameters, name.filter(|_| !is_left_to_sqlx), port, address)?;
        hosts.push(Host {
            options: tls::configure(options, parameters, address),
            pooled: AtomicBool::new(false),
        });
    }
    Ok(hosts)
}

fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}

/// They go to sqlx as a URL, because only then does it look this host up in the password file.
fn options(
    parameters: &Parameters,
    host: Option<&str>,
    port: u16,
    address: Option<IpAddr>,
) -> Result<PgConnectOptions> {
    let mut url = format!("postgres:///?port={port}");
    let passed_on = PASSED_ON.iter().map(|name| (*name, parameters.get(name)));
    for (name, value) in passed_on.chain([("host", host.map(|host| host.trim_matches(['[', ']'])))])
    {
        if let Some(value) = value {
            url += &format!("&{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
    }
    // sqlx logs the lines of a password file that it cannot read.
    let parsed = tracing::dispatcher::with_default(&tracing::Dispatch::none(), || {
        url.parse::<PgConnectOptions>()
    });
    let mut options = parsed.map_err(url::invalid)?;
    if let Some(address) = address {
        options = options.hostaddr(address);
    }
    for setting in parameters.server_settings() {
        options = options.options([setting]);
    }
    let application = parameters
        .get("application_name")
        .or(parameters.get("fallback_application_name"));
    Ok(options
        .application_name(application.unwrap_or("roomlog"))
        // PgBouncer refuses it as a start-up parameter.
        .extra_float_digits(None)
        .disable_statement_logging())
}
