//! The command line. Each command has a module; this one parses, dispatches and sets the exit status.

mod archive;
mod audit;
mod context;
mod demo;
mod distribute;
mod examples;
mod history;
mod output;
mod privacy;
mod projections;
mod room;
mod schema;
mod serve;
mod settings;
mod showcase;
mod snapshots;
mod state;
mod token;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use roomlog_core::Refusal;

use self::context::Context;
use self::settings::Settings;
use crate::DemoSize;
use crate::app::Parts;

/// An event-sourcing engine for live game rooms
#[derive(Debug, Parser)]
#[command(
    version,
    max_term_width = 120,
    after_help = "Exit status: 0 done, or yes; 1 a check said no; 2 could not run."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Generate campaigns into a scratch database, and time loading them with and without snapshots
    Demo(DemoSize),
    /// Host rooms over HTTP and WebSocket, and run both workers
    Serve(Box<serve::Serve>),
    /// Print a signed token for the HTTP routes
    Token(token::Token),
    /// Look into a hosted room
    #[command(subcommand)]
    Room(room::Command),
    /// Store history files, skipping what is stored already
    Import(history::Import),
    /// Write stored records as a history file
    Export(history::Export),
    /// Load a room and print its state
    State(state::State),
    /// Build and read the read models
    #[command(subcommand)]
    Projections(projections::Command),
    /// Pre-generate snapshots for a release
    #[command(subcommand)]
    Snapshots(snapshots::Command),
    /// Keep stored shapes from changing unnoticed
    #[command(subcommand)]
    Schema(schema::Command),
    /// Search history, and show that it is unaltered
    Audit(audit::Audit),
    /// Move a room to a file, and back
    #[command(subcommand)]
    Archive(archive::Command),
    /// Export or erase a person's texts
    #[command(subcommand)]
    Privacy(privacy::Command),
    /// Have Citus spread the tables over its workers; stop every other process first
    Distribute,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// The exit status of a command that ran.
#[derive(Clone, Copy)]
enum Verdict {
    Yes = 0,
    No = 1,
}

impl From<()> for Verdict {
    fn from((): ()) -> Self {
        Self::Yes
    }
}

impl From<bool> for Verdict {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

const COULD_NOT_RUN: u8 = 2;

/// The name that this binary was started by: each game has its own.
fn program() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn command_line() -> clap::Command {
    examples::add(Cli::command(), &program(), "")
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // It would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), program(), &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub(crate) fn main(parts: Result<Parts, Refusal>) -> ExitCode {
    let cli = match command_line()
        .try_get_matches()
        .and_then(|matches| Cli::from_arg_matches(&matches))
    {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => return fail(usage.render().to_string().trim_end()),
        Err(help) => help.exit(),
    };
    cli.settings.start_logging();
    match run(cli, parts) {
        Ok(status) => status,
        // The reader has all that it wants, as with `| head`.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => fail(&format!("error: {error:#}")),
    }
}

fn run(Cli { command, settings }: Cli, parts: Result<Parts, Refusal>) -> anyhow::Result<ExitCode> {
    let context = Context::new(settings, parts?);
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let outcome = match command {
                Command::Demo(size) => demo::run(&context, size).await.map(Into::into),
                Command::Serve(serve) => serve.run(&context).await.map(Into::into),
                Command::Token(token) => token.run(&context).map(Into::into),
                Command::Room(command) => command.run(&context).await.map(Into::into),
                Command::Audit(audit) => audit.run(&context).await,
                Command::Archive(command) => command.run(&context).await.map(Into::into),
                Command::Privacy(command) => command.run(&context).await.map(Into::into),
                Command::Distribute => distribute::run(&context).await.map(Into::into),
                Command::Completions { shell } => print_completions(shell).map(Into::into),
                Command::Import(import) => import.run(&context).await.map(Into::into),
                Command::Export(export) => export.run(&context).await.map(Into::into),
                Command::State(state) => state.run(&context).await.map(Into::into),
                Command::Projections(command) => command.run(&context).await,
                Command::Snapshots(command) => command.run(&context).await,
                Command::Schema(command) => command.run(&context).await,
            };
            context.close().await;
            outcome.map(|verdict| ExitCode::from(verdict as u8))
        })
}

/// Messages quote arguments, and a database URL in the wrong place is an argument like any other.
fn fail(message: &str) -> ExitCode {
    let mut message = message.to_owned();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        if let Some((_, secret)) = argument
            .split_once("://")
            .filter(|(_, rest)| rest.contains('@') || rest.contains("password="))
        {
            message = message.replace(secret, "…");
        }
    }
    // Standard error may be on the disk whose being full is the news.
    let _ = writeln!(io::stderr(), "{message}");
    ExitCode::from(COULD_NOT_RUN)
}
