//! The flags that every command takes.

use std::fmt;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::value_parser;
use roomlog_core::{Limits, limits};
use roomlog_event_store::StoreOptions;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::flags::interval;

/// Accepted before or after the command.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Settings {
    /// A SQLite file's path, or a postgres:// URL
    #[arg(
        long,
        global = true,
        env = "ROOMLOG_DB",
        hide_env_values = true,
        default_value = "roomlog.db"
    )]
    pub db: String,
    /// A cartridge that is written in JavaScript; repeatable
    #[arg(
        long,
        global = true,
        env = "ROOMLOG_RULES",
        value_name = "FILE",
        value_delimiter = ','
    )]
    pub rules: Vec<PathBuf>,
    /// Leave out this binary's own cartridges, with their read models and pages
    #[arg(long, global = true, env = "ROOMLOG_ONLY_RULES")]
    pub only_rules: bool,
    /// Print one JSON object, or for a listing one object a line
    #[arg(long, global = true)]
    pub json: bool,
    /// The least severe log lines to write: off, error, warn, info or debug
    #[arg(
        long,
        global = true,
        env = "ROOMLOG_LOG",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log: LevelFilter,
    /// How log lines are written to standard error
    #[arg(
        long,
        global = true,
        env = "ROOMLOG_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
    /// Partitions for a new database, 16 unless given; an existing one must have this many
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_PARTITIONS",
        value_name = "N"
    )]
    pub partitions: Option<u16>,
    /// The most database connections to hold
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_CONNECTIONS",
        value_name = "N"
    )]
    #[arg(default_value_t = StoreOptions::default().connections)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    pub connections: u32,
    /// How long to wait for a connection, and for the answer to a statement
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_DB_TIMEOUT",
        value_name = "DURATION"
    )]
    #[arg(default_value = "30s", value_parser = interval)]
    db_timeout: Duration,
    /// The largest payload that a new event may have
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_MAX_PAYLOAD_BYTES",
        value_name = "N"
    )]
    #[arg(default_value_t = Limits::default().payload_bytes)]
    #[arg(value_parser = up_to(limits::COMMIT_BYTES))]
    max_payload_bytes: usize,
    /// The most events that a new commit may have
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_MAX_COMMIT_EVENTS",
        value_name = "N"
    )]
    #[arg(default_value_t = Limits::default().commit_events)]
    #[arg(value_parser = up_to(limits::MOST_COMMIT_EVENTS))]
    max_commit_events: usize,
    /// The deepest that a new payload may be nested
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "ROOMLOG_MAX_JSON_DEPTH",
        value_name = "N"
    )]
    #[arg(default_value_t = Limits::default().json_depth)]
    #[arg(value_parser = up_to(limits::MOST_JSON_DEPTH))]
    max_json_depth: usize,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Settings {
    pub fn store_options(&self) -> StoreOptions {
        let limits = Limits {
            payload_bytes: self.max_payload_bytes,
            commit_events: self.max_commit_events,
            json_depth: self.max_json_depth,
        };
        StoreOptions {
            read_only: false,
            partitions: self
                .partitions
                .unwrap_or(StoreOptions::default().partitions),
            connections: self.connections,
            timeout: self.db_timeout,
            limits,
        }
    }

    pub fn read_only_store_options(&self) -> StoreOptions {
        StoreOptions {
            read_only: true,
            ..self.store_options()
        }
    }

    pub fn start_logging(&self) {
        // sqlx logs the value of any URL parameter that it does not know, which may be a
        // password.
        let filter = Targets::new()
            .with_default(self.log)
            .with_target("sqlx", LevelFilter::OFF);

        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };

        // A program that set up its own logging before `App::run` keeps it.
        let _ = tracing_subscriber::registry()
            .with(lines.with_filter(filter))
            .try_init();
    }

    /// Progress bars are for a person at a terminal, and would break a stream of JSON logs.
    pub fn shows_progress(&self) -> bool {
        io::stderr().is_terminal() && matches!(self.log_format, LogFormat::Text)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // `db` may hold a password.
        f.debug_struct("Settings").finish_non_exhaustive()
    }
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}
