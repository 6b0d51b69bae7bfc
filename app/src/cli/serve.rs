//! `serve`.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Context as _;
use clap::value_parser;
use roomlog_room_host::HostOptions;
use tokio::net::TcpListener;

use super::context::{Access, Context, stop_signal};
use super::settings::Pace;
use super::token::Audience;
use crate::server::listen::Listener;
use crate::server::{PROTOCOL, Server, ServerOptions, not_found};

/// Open files to keep back for each database connection: SQLite's file, its log and a temporary one.
const FILES_A_CONNECTION: usize = 3;

/// And for the rest: the runtime, notifications, looking up names, and asking other hosts.
const OTHER_FILES: usize = 40;

#[derive(Debug, clap::Args)]
pub(super) struct Serve {
    /// The address to listen on; port 0 picks one
    #[arg(
        long,
        env = "ROOMLOG_LISTEN",
        default_value = "127.0.0.1:7420",
        value_name = "ADDR"
    )]
    listen: String,
    /// The URL at which clients and other hosts reach this one [default: the listening address]
    #[arg(long, env = "ROOMLOG_ADVERTISE", value_name = "URL", value_parser = base_url)]
    advertise: Option<String>,
    /// Set up rooms to try, and print links that sign their holders in for a day
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    audience: Audience,
    /// Connections in all
    #[arg(long, env = "ROOMLOG_MAX_CLIENTS", default_value_t = ServerOptions::at("").connections as u32, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_clients: u32,
    /// WebSockets and streams of one actor
    #[arg(long, env = "ROOMLOG_MAX_CLIENTS_AN_ACTOR", default_value_t = ServerOptions::at("").connections_an_actor, value_name = "N")]
    max_clients_an_actor: usize,
    /// Requests and messages of one actor
    #[arg(long, env = "ROOMLOG_REQUESTS_A_SECOND", default_value_t = ServerOptions::at("").requests_a_second, value_name = "N")]
    requests_a_second: NonZeroU32,
    /// The oldest protocol that a live client may speak
    #[arg(long, env = "ROOMLOG_MIN_PROTOCOL", default_value_t = 1, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(PROTOCOL)))]
    min_protocol: u32,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    rooms: RoomFlags,
}

/// Declares a flag for each of [`HostOptions`]' fields, with the library's default.
macro_rules! room_flags {
    (
        milliseconds { $(#[doc = $help:literal] $flag:ident, $variable:literal, from $least:literal => $field:ident;)* }
        counts { $(#[doc = $count_help:literal] $count:ident, $count_variable:literal;)* }
    ) => {
        #[derive(Debug, clap::Args)]
        #[command(next_help_heading = "Rooms")]
        struct RoomFlags {
            $(
                #[arg(long, help = $help.trim(), env = $variable, value_name = "MS", value_parser = value_parser!(u32).range($least..))]
                #[arg(default_value_t = HostOptions::default().$field.as_millis() as u32)]
                $flag: u32,
            )*
            $(
                #[arg(long, help = $count_help.trim(), env = $count_variable, value_name = "N", value_parser = value_parser!(u32).range(1..))]
                #[arg(default_value_t = HostOptions::default().$count as u32)]
                $count: u32,
            )*
        }

        impl From<RoomFlags> for HostOptions {
            fn from(flags: RoomFlags) -> Self {
                Self { $($field: Duration::from_millis(flags.$flag.into()),)* $($count: flags.$count as _,)* ..Self::default() }
            }
        }
    };
}

room_flags! {
    milliseconds {
        /// How long a room stays Active after its last foreground client hides or leaves
        room_dormant_after_ms, "ROOMLOG_ROOM_DORMANT_AFTER_MS", from 0 => dormant_after;
        /// How long the database is kept awake after a room goes Dormant
        keepalive_after_dormant_ms, "ROOMLOG_KEEPALIVE_AFTER_DORMANT_MS", from 0 => keepalive_after_dormant;
        /// How often an awake host pings the database and looks for overdue timers
        upkeep_interval_ms, "ROOMLOG_UPKEEP_INTERVAL_MS", from 10 => upkeep_interval;
        /// How often an idle Active room checks that it is still this host's
        recheck_interval_ms, "ROOMLOG_RECHECK_INTERVAL_MS", from 10 => recheck_interval;
        /// How long a checkout candidate waits to be confirmed
        checkout_candidate_ttl_ms, "ROOMLOG_CHECKOUT_CANDIDATE_TTL_MS", from 1 => candidate_ttl;
        /// How long a request for a checkout waits for a newer one
        checkout_debounce_ms, "ROOMLOG_CHECKOUT_DEBOUNCE_MS", from 0 => checkout_debounce;
        /// The wait after a room first fails to load
        hydration_first_backoff_ms, "ROOMLOG_HYDRATION_FIRST_BACKOFF_MS", from 1 => hydration_first_backoff;
        /// The longest wait between tries
        hydration_longest_backoff_ms, "ROOMLOG_HYDRATION_LONGEST_BACKOFF_MS", from 1 => hydration_longest_backoff;
        /// How long a load may go without progress
        hydration_deadline_ms, "ROOMLOG_HYDRATION_DEADLINE_MS", from 10 => hydration_deadline;
        /// How long a room that cannot be read refuses callers without trying again
        hydration_absorption_ms, "ROOMLOG_HYDRATION_ABSORPTION_MS", from 0 => hydration_absorption;
    }
    counts {
        /// Checkout candidates that a room may build in a minute
        checkouts_a_minute, "ROOMLOG_CHECKOUTS_A_MINUTE";
        /// Loads of a room that may break off part-way
        hydration_attempts, "ROOMLOG_HYDRATION_ATTEMPTS";
        /// Long rooms loading at once
        hydration_concurrency, "ROOMLOG_HYDRATION_CONCURRENCY";
        /// Rooms loaded or loading at once
        max_rooms, "ROOMLOG_MAX_ROOMS";
        /// Events between routine snapshots
        snapshot_every, "ROOMLOG_SNAPSHOT_EVERY";
        /// What one room's visibility masks may take, in bytes
        visibility_budget_bytes, "ROOMLOG_VISIBILITY_BUDGET_BYTES";
        /// Snapshots to keep in memory, in bytes
        snapshot_cache_bytes, "ROOMLOG_SNAPSHOT_CACHE_BYTES";
    }
}

fn base_url(text: &str) -> Result<String, &'static str> {
    let plain = |url: &axum::http::Uri| {
        url.query().is_none()
            && url
                .authority()
                .is_some_and(|host| !host.as_str().contains('@'))
    };
    let url = text
        .parse()
        .ok()
        .filter(plain)
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.map(|_| text.into())
        .ok_or("write it like https://host-1.example.com")
}

impl Serve {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let stop = stop_signal();
        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let (store, address) = (context.store(Access::Write).await?, listener.local_addr()?);
        let tokens = self.audience.tokens(context)?;
        let listening = format!("http://{address}");
        if address.ip().is_unspecified() && self.advertise.is_none() {
            tracing::warn!(
                "other hosts cannot reach {listening}: if this database has several, give each --advertise"
            );
        }
        let base = self
            .advertise
            .as_deref()
            .unwrap_or(&listening)
            .trim_end_matches('/')
            .to_owned();
        let database_connections = context.settings.store_options(false).connections as usize;
        let options = ServerOptions {
            host: self.rooms.into(),
            workers: self.pace.into(),
            requests_a_second: self.requests_a_second,
            connections_an_actor: self.max_clients_an_actor,
            connections: self.max_clients as usize,
            reserved_files: OTHER_FILES + FILES_A_CONNECTION * database_connections,
            min_protocol: self.min_protocol,
            ..ServerOptions::at(&base)
        };
        let listener = Listener::new(listener, &options)?;
        let server = Server::start(context.parts.clone(), store, options)?;
        let links = match self.demo {
            true => {
                super::showcase::open(&context.parts.showcases, &server, &tokens, &base).await?
            }
            false => Vec::new(),
        };
        let mut report = serde_json::json!({ "listening": listening });
        links
            .iter()
            .for_each(|(label, link)| report["links"][label] = link.as_str().into());
        context
            .out
            .result(&report, format_args!("listening on {listening}"))?;
        context.out.say(
            "For a token, run this program with the same --db and `token --actor NAME --role gm`.",
        )?;
        context.out.say(format_args!(
            "The console is at {listening}/console: sign in with `token --actor NAME --role auditor`."
        ))?;
        links
            .iter()
            .try_for_each(|(label, link)| context.out.say(format_args!("\n{label}:\n  {link}")))?;

        let app = server.router(tokens).fallback(not_found);
        Ok(server.serve_on(listener, app, stop).await?)
    }
}
