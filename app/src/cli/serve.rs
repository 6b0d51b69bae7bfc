//! `serve`: its flags, and starting a server from them.

use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context as _;
use axum::http::Uri;
use clap::value_parser;
use roomlog_event_store::SealingOptions;
use roomlog_snapshotter::note_serving;
use serde_json::json;
use tokio::net::TcpListener;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::flags::Pace;
use super::output::Output;
use super::room_flags::RoomFlags;
use super::secret::Audience;
use super::showcase::{self, Link};
use super::sign_in_flags::SignInFlags;
use super::signal::stop_signal;
use super::site;
use super::webhook_flags::WebhookFlags;
use crate::server::listen::Listener;
use crate::server::{AnyAuthenticate, PROTOCOL, ServerOptions, Tokens, not_found};

/// The program's own `--help` shows it too.
pub(super) const EXAMPLE: &str = "serve --db game.db --listen 127.0.0.1:7420";

/// Open files to keep back for each database connection: SQLite's file, its log and a
/// temporary one.
const FILES_A_CONNECTION: usize = 3;

/// And for the rest: the runtime, notifications, looking up names, and asking other hosts.
const OTHER_FILES: usize = 40;

#[derive(Debug, clap::Args)]
#[command(after_help = example(EXAMPLE))]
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
    /// Set up rooms to try, take guests, and print links that sign their holders in for a day
    #[arg(long)]
    demo: bool,
    /// Reload each script of --rules when it changes. For writing a game, and not for production
    #[arg(long, env = "ROOMLOG_WATCH")]
    pub watch: bool,
    /// Serve the files in this folder to anyone, beside the routes
    #[arg(long, env = "ROOMLOG_SITE", value_name = "DIR")]
    site: Option<PathBuf>,
    /// Only host rooms, and leave read models, pre-generation and sealing to other processes
    #[arg(long, env = "ROOMLOG_NO_WORKERS")]
    no_workers: bool,
    #[command(flatten)]
    audience: Audience,
    /// Connections in all
    #[arg(long, env = "ROOMLOG_MAX_CLIENTS", value_name = "N")]
    #[arg(default_value_t = ServerOptions::at("").connections as u32)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    max_clients: u32,
    /// WebSockets and streams of one actor
    #[arg(long, env = "ROOMLOG_MAX_CLIENTS_AN_ACTOR", value_name = "N")]
    #[arg(default_value_t = ServerOptions::at("").connections_an_actor)]
    max_clients_an_actor: usize,
    /// Requests and messages of one actor
    #[arg(long, env = "ROOMLOG_REQUESTS_A_SECOND", value_name = "N")]
    #[arg(default_value_t = ServerOptions::at("").requests_a_second)]
    requests_a_second: NonZeroU32,
    /// The oldest protocol that a live client may speak
    #[arg(long, env = "ROOMLOG_MIN_PROTOCOL", value_name = "N")]
    #[arg(default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(PROTOCOL)))]
    min_protocol: u32,
    /// How long a record stays a row before it is sealed into a compressed segment
    #[arg(long, env = "ROOMLOG_SEAL_AFTER", value_name = "DURATION")]
    #[arg(default_value = "1h", value_parser = humantime::parse_duration)]
    seal_after: Duration,
    /// The most records that this process seals in a second
    #[arg(long, env = "ROOMLOG_SEAL_RATE", value_name = "N")]
    #[arg(default_value_t = SealingOptions::default().rate, value_parser = rate)]
    seal_rate: NonZeroU32,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    sign_in: SignInFlags,
    #[command(flatten)]
    rooms: RoomFlags,
    #[command(flatten)]
    webhook: WebhookFlags,
}

fn rate(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse()
        .map_err(|_| "it must be a whole number from 1. To seal nothing, give --seal-after 100y")
}

fn base_url(text: &str) -> Result<String, &'static str> {
    match text.parse() {
        Ok(url) if is_base_url(&url) => Ok(text.into()),
        _ => Err("write it like https://host-1.example.com"),
    }
}

fn is_base_url(url: &Uri) -> bool {
    let Some(authority) = url.authority() else {
        return false;
    };
    let is_http = matches!(url.scheme_str(), Some("http" | "https"));
    let has_user = authority.as_str().contains('@');
    is_http && !has_user && url.query().is_none()
}

impl Serve {
    pub async fn run(self, context: &Context) -> anyhow::Result<()> {
        let stop = stop_signal();
        let mut registrations = context.registrations.clone();
        let has_scripts = !registrations.scripts.is_empty();
        anyhow::ensure!(has_scripts || !self.watch, "--watch needs --rules");
        let webhook = self.webhook.definition(context.cartridges())?;
        if webhook.is_some() && self.no_workers {
            tracing::warn!("with --no-workers, another process must deliver the webhook");
        }
        registrations.projections.extend(webhook);

        let listener = TcpListener::bind(&self.listen)
            .await
            .with_context(|| format!("cannot listen on {}", self.listen))?;
        let store = context.store(OpenMode::Write).await?;
        let address = listener.local_addr()?;
        let tokens = self.audience.tokens(&context.settings.db)?;

        let site = match &self.site {
            Some(folder) => Some(site::open(folder, &context.settings.db)?),
            None => None,
        };

        let listening = format!("http://{address}");
        if address.ip().is_unspecified() && self.advertise.is_none() {
            tracing::warn!(
                "other hosts cannot reach {listening}: \
                 if this database has several, give each --advertise"
            );
        }
        let advertised = self.advertise.as_deref().unwrap_or(&listening);
        let base = advertised.trim_end_matches('/').to_owned();

        let Self { watch, demo, .. } = self;
        let options = self.into_options(context, &base, &tokens)?;
        let authenticate = registrations.authenticate.take();
        let authenticate = authenticate.unwrap_or_else(|| AnyAuthenticate::new(tokens.clone()));
        let listener = Listener::new(listener, &options)?;
        let server = registrations.start(store, options)?;
        if watch {
            for script in &context.registrations.scripts {
                server.watch(script.clone())?;
            }
        }
        if let Err(error) = note_serving(&context.snapshots(OpenMode::Write).await?).await {
            tracing::warn!("the next release's gate will not know this binary: {error}");
        }

        let links = if demo {
            let showcases = &context.registrations.showcases;
            showcase::open(showcases, context.cartridges(), &server, &tokens, &base).await?
        } else {
            Vec::new()
        };
        announce(context.out, &listening, &links)?;

        let routes = server.router_with(Some(tokens), authenticate);
        let app = match site {
            Some(site) => routes.fallback_service(site),
            None => routes.fallback(not_found),
        };
        Ok(server.serve_on(listener, app, stop).await?)
    }

    fn into_options(
        mut self,
        context: &Context,
        base: &str,
        tokens: &Tokens,
    ) -> anyhow::Result<ServerOptions> {
        let database_connections = context.settings.connections as usize;
        let options = ServerOptions {
            host: self.rooms.into(),
            runs_workers: !self.no_workers,
            workers: self.pace.into(),
            sealing: SealingOptions {
                after: self.seal_after,
                rate: self.seal_rate,
            },
            requests_a_second: self.requests_a_second,
            connections_an_actor: self.max_clients_an_actor,
            connections: self.max_clients as usize,
            reserved_files: OTHER_FILES + FILES_A_CONNECTION * database_connections,
            min_protocol: self.min_protocol,
            ..ServerOptions::at(base)
        };
        self.sign_in.guests |= self.demo;
        self.sign_in.options(tokens, self.audience.name(), options)
    }
}

fn announce(out: Output, listening: &str, links: &[Link]) -> io::Result<()> {
    let mut report = json!({ "listening": listening });
    for Link { label, url } in links {
        report["links"][label] = json!(url);
    }
    out.result(&report, format_args!("listening on {listening}"))?;

    out.say(
        "For a token, run this program with the same --db and `token --actor NAME --role gm`.",
    )?;
    out.say(format_args!(
        "The console is at {listening}/console: sign in with `token --actor NAME --role auditor`."
    ))?;
    for Link { label, url } in links {
        out.say(format_args!("\n{label}:\n  {url}"))?;
    }
    Ok(())
}
