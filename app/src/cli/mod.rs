//! The command line. Each command has a module; this one parses and dispatches.

// What the commands share.
mod context;
mod deleting;
mod examples;
mod exit;
mod flags;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod output;
mod progress;
mod scratch;
mod secret;
mod settings;
mod signal;
mod webhook_flags;
mod workers;

// The commands.
mod archive;
mod audit;
mod compact;
mod completions;
mod demo;
mod distribute;
mod export;
mod import;
#[cfg(feature = "scripts")]
mod new;
mod privacy;
mod projections;
mod retention;
mod room;
mod schema;
mod serve;
mod snapshots;
mod state;
#[cfg(feature = "scripts")]
mod test;
mod token;
mod upgrade;

// Parts of `serve`.
mod room_flags;
mod showcase;
mod sign_in_flags;
mod site;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};
use roomlog_core::Refusal;
use tokio::runtime;

use self::context::Context;
use self::examples::example;
use self::exit::Verdict;
use self::settings::Settings;
use crate::registrations::Registrations;
use crate::scripts::{self, LoadedScript};

/// An event-sourcing engine for live game rooms
#[derive(Debug, Parser)]
#[command(version, max_term_width = 120)]
#[command(after_help = format!("{}\n\n{}", example(serve::EXAMPLE), exit::HELP))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show snapshots, an undo and hidden fields, on campaigns in a scratch database
    Demo(demo::Demo),
    /// Start a game in JavaScript: write its rules, a test and a page to a new folder
    #[cfg(feature = "scripts")]
    New(new::New),
    /// Run the tests of a game in JavaScript
    #[cfg(feature = "scripts")]
    Test(test::Test),
    /// Host rooms over HTTP and WebSocket, and run the workers
    Serve(Box<serve::Serve>),
    /// Print a signed token for the HTTP routes
    Token(token::Token),
    /// Look into a room, or delete one
    #[command(subcommand)]
    Room(room::Command),
    /// Store history files, skipping what is stored already
    Import(import::Import),
    /// Write stored records as a history file
    Export(export::Export),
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
    /// Archive or delete old rooms
    #[command(subcommand)]
    Retention(retention::Command),
    /// Export or erase a person's texts
    #[command(subcommand)]
    Privacy(privacy::Command),
    /// Say what an upgrade of roomlog has left to do, or finish it
    Upgrade(upgrade::Upgrade),
    /// Seal every record into compressed segments, and trim the feed
    Compact(compact::Compact),
    /// Have Citus spread the tables over its workers; stop every other process first
    Distribute(distribute::Distribute),
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    /// Only the commands that check something have a verdict of their own.
    async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Demo(demo) => demo.run(context).await?,
            #[cfg(feature = "scripts")]
            Self::New(new) => new.run(context)?,
            #[cfg(feature = "scripts")]
            Self::Test(test) => return test.run(context),
            Self::Serve(serve) => serve.run(context).await?,
            Self::Token(token) => token.run(context)?,
            Self::Room(command) => command.run(context).await?,
            Self::Import(import) => import.run(context).await?,
            Self::Export(export) => export.run(context).await?,
            Self::State(state) => state.run(context).await?,
            Self::Projections(command) => return command.run(context).await,
            Self::Snapshots(command) => return command.run(context).await,
            Self::Schema(command) => return command.run(context).await,
            Self::Audit(audit) => return audit.run(context).await,
            Self::Archive(command) => command.run(context).await?,
            Self::Retention(command) => return command.run(context).await,
            Self::Privacy(command) => command.run(context).await?,
            Self::Upgrade(upgrade) => upgrade.run(context).await?,
            Self::Compact(compact) => return compact.run(context).await,
            Self::Distribute(distribute) => distribute.run(context).await?,
            Self::Completions(completions) => completions.run(Cli::command())?,
        }
        Ok(Verdict::Yes)
    }
}

pub(crate) fn main(registrations: Result<Registrations, Refusal>) -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => {
            let message = usage.render().to_string();
            return exit::fail(message.trim_end());
        }
        Err(help) => help.exit(),
    };

    cli.settings.start_logging();
    exit::status(run(cli, registrations))
}

fn parse() -> Result<Cli, clap::Error> {
    let mut command = Cli::command();
    let matches = command.try_get_matches_from_mut(std::env::args_os())?;

    // If a global flag stands on both sides of a command's name, clap drops those before it.
    let is_rules =
        |word: &OsString| word == "--rules" || word.as_encoded_bytes().starts_with(b"--rules=");
    let words = std::env::args_os().take_while(|word| word != "--");
    let given = words.filter(is_rules).count();
    let kept = matches
        .get_raw_occurrences("rules")
        .map_or(0, Iterator::count);
    if given > kept {
        let advice = "give every --rules on one side of the command's name";
        return Err(command.error(ErrorKind::ArgumentConflict, advice));
    }
    Cli::from_arg_matches(&matches)
}

fn run(cli: Cli, registrations: Result<Registrations, Refusal>) -> anyhow::Result<Verdict> {
    let registrations = with_scripts(&cli, registrations?)?;
    let context = Context::new(cli.settings, registrations);
    let runtime = runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.block_on(async {
        let outcome = cli.command.run(&context).await;
        context.close().await;
        outcome
    })
}

fn with_scripts(cli: &Cli, own: Registrations) -> Result<Registrations, Refusal> {
    let is_watched = match &cli.command {
        // `ROOMLOG_RULES` may name the script that `new` has yet to write.
        #[cfg(feature = "scripts")]
        Command::New(_) => return Ok(own),
        Command::Serve(serve) => serve.watch,
        _ => false,
    };

    let mut registrations = if cli.settings.only_rules {
        Registrations::new()?
    } else {
        own
    };
    for path in &cli.settings.rules {
        let script = LoadedScript::new(scripts::read(path)?, is_watched)?;
        let added = registrations.add_script(script);
        added.map_err(|clash| clash.at(path.display()))?;
    }
    Ok(registrations)
}
