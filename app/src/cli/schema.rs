//! `schema …`: holding the cartridges to the schema lock. Only `fixture` opens a database.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use roomlog_core::Cartridge;
use roomlog_event_store::{LineFormat, export_as, history_line};
use roomlog_schemas::{Finding, Lock, Remedy};
use serde_json::json;

use super::context::{Context, OpenMode};
use super::examples::example;
use super::exit::Verdict;
use super::output::count;
use crate::describe::describe;

#[derive(Debug, clap::Subcommand)]
#[command(after_help = example("schema check --base main.lock.json"))]
pub(super) enum Command {
    /// Fail if this binary's snapshots, events or commands differ from the lock
    #[command(after_help = example("schema check --base main.lock.json"))]
    Check {
        #[command(flatten)]
        file: LockFile,
        /// An earlier lock, such as the main branch's, all of which must still be in this one
        #[arg(long, value_name = "FILE")]
        base: Option<PathBuf>,
    },
    /// Record new versions in the lock; never changes one that is there
    #[command(after_help = example("schema lock"))]
    Lock(LockFile),
    /// Print JSON Schema for each cartridge's events, commands and views
    #[command(after_help = example("schema export"))]
    Export,
    /// Print a room's history for a fixture, with no personal text
    #[command(after_help = example("schema fixture --room friday"))]
    Fixture {
        /// The room's name
        #[arg(long)]
        room: String,
        /// Read this archive in place of the database
        #[arg(long, value_name = "FILE")]
        archive: Option<PathBuf>,
    },
}

#[derive(Debug, clap::Args)]
pub(super) struct LockFile {
    /// The lock
    #[arg(
        long,
        env = "ROOMLOG_LOCK",
        default_value = "schemas/roomlog.lock.json",
        value_name = "FILE"
    )]
    lock: PathBuf,
}

impl Command {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        match self {
            Self::Check { file, base } => check(context, &file.lock, base.as_deref()).await,
            Self::Lock(file) => lock(context, &file.lock).await,
            Self::Export => {
                export(context)?;
                Ok(Verdict::Yes)
            }
            Self::Fixture { room, archive } => {
                fixture(context, &room, archive.as_deref()).await?;
                Ok(Verdict::Yes)
            }
        }
    }
}

async fn check(context: &Context, path: &Path, base: Option<&Path>) -> anyhow::Result<Verdict> {
    anyhow::ensure!(
        path.exists(),
        "there is no lock at {}: make one with `schema lock`",
        path.display()
    );
    let lock = read(path)?;
    let described = describe(context.cartridges()).await?;
    let descriptions = described.descriptions;

    let mut faults = lock.check(&descriptions);
    faults.extend(described.faults);
    if let Some(base) = base {
        faults.extend(lock.check_against(&read(base)?));
    }
    if !faults.is_empty() {
        return report_faults(context, &faults, &unlocked_beside_scripts(context, &lock));
    }

    let mut text = format!("This binary matches {}.", path.display());
    for edited in descriptions.iter().filter(|one| lock.has_other_script(one)) {
        let name = &edited.name;
        text +=
            &format!("\nThe script of {name} has been edited: `schema lock` records its new hash.");
    }
    report_success(context, 0, &text)
}

async fn lock(context: &Context, path: &Path) -> anyhow::Result<Verdict> {
    let mut lock = if path.exists() {
        read(path)?
    } else {
        Lock::default()
    };
    let described = describe(context.cartridges()).await?;
    let descriptions = described.descriptions;

    let (additions, mut faults): (Vec<_>, Vec<_>) = lock
        .check(&descriptions)
        .into_iter()
        .partition(|finding| finding.remedy == Remedy::Lock);
    faults.extend(described.faults);
    if !faults.is_empty() {
        return report_faults(context, &faults, &[]);
    }

    lock.record(&descriptions);
    write(path, &lock).with_context(|| format!("{} cannot be written", path.display()))?;

    let made = count(additions.len() as u64, "addition");
    let mut text = format!("Made {made} to {}.", path.display());
    for script in context.cartridges().iter().filter(|one| one.is_script()) {
        let events = events_without_schema(script);
        if !events.is_empty() {
            text += &format!(
                "\nThese events of {} have no `schema`, so the lock will not notice if their \
                 fields change: {}.",
                script.name(),
                events.join(", ")
            );
        }
    }
    report_success(context, additions.len(), &text)
}

fn events_without_schema(script: &Cartridge) -> Vec<&str> {
    let schema = script.schemas().events;
    let alternatives = schema.as_value()["oneOf"].as_array();
    let any_object = json!({ "type": "object" });
    let takes_any_object = |kind: &&str| {
        let mut alternatives = alternatives.into_iter().flatten();
        alternatives.any(|one| one["properties"][*kind] == any_object)
    };
    let kinds = script.manifest().events.iter().map(|(kind, _)| kind);
    kinds.filter(takes_any_object).collect()
}

/// This binary's own cartridges, if the lock seems to have been made with `--only-rules`.
fn unlocked_beside_scripts<'a>(context: &'a Context, lock: &Lock) -> Vec<&'a str> {
    let (scripts, own): (Vec<_>, Vec<_>) =
        context.cartridges().iter().partition(|one| one.is_script());
    let is_locked = |cartridge: &&Cartridge| lock.has_cartridge(cartridge.name());
    if !scripts.iter().any(is_locked) || own.iter().any(is_locked) {
        return Vec::new();
    }
    own.into_iter().map(Cartridge::name).collect()
}

fn read(path: &Path) -> anyhow::Result<Lock> {
    let text =
        fs::read_to_string(path).with_context(|| format!("{} cannot be read", path.display()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a schema lock", path.display()))
}

fn write(path: &Path, lock: &Lock) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, serde_json::to_string_pretty(lock)? + "\n")
}

fn report_success(context: &Context, added: usize, text: &str) -> anyhow::Result<Verdict> {
    let report = json!({ "ok": true, "problems": [], "added": added });
    context.out.result(&report, text)?;
    Ok(Verdict::Yes)
}

/// The text has one line for all the cartridges in `unlocked`, in place of one for each of their types.
fn report_faults(
    context: &Context,
    faults: &[Finding],
    unlocked: &[&str],
) -> anyhow::Result<Verdict> {
    let mut lines = Vec::new();
    for fault in faults {
        if unlocked.contains(&fault.cartridge.as_str()) {
            continue;
        }
        lines.push(format!("{}: {}", fault.cartridge, fault.problem));
        for change in &fault.changes {
            lines.push(format!("    {change}"));
        }
        lines.push(format!("  To fix it, {}.", fault.remedy));
    }
    if !unlocked.is_empty() {
        let names = unlocked.join(", ");
        lines.push(format!(
            "The lock has only scripts, and this binary also has {names}."
        ));
        lines.push("  To fix it, add --only-rules, or run `schema lock` to lock those too.".into());
    }

    let report = json!({ "ok": false, "problems": faults, "added": 0 });
    context.out.result(&report, lines.join("\n"))?;
    Ok(Verdict::No)
}

fn export(context: &Context) -> anyhow::Result<()> {
    let mut cartridges = BTreeMap::new();
    for cartridge in context.cartridges().iter() {
        let events = &cartridge.manifest().events;
        let event_versions: BTreeMap<_, _> = events
            .iter()
            .filter(|(kind, _)| events.current(kind).is_some())
            .collect();
        let schemas = cartridge.schemas();
        let description = json!({
            "version": cartridge.version(),
            "snapshot_version": cartridge.snapshot_format().version(),
            "event_versions": event_versions,
            "events": schemas.events,
            "commands": cartridge.command_schema()?,
            "views": schemas.views,
        });
        cartridges.insert(cartridge.name(), description);
    }

    let all = json!({ "cartridges": cartridges });
    Ok(context.out.result(&all, format_args!("{all:#}"))?)
}

/// A fold sees only commitments, so the history folds to the same states without its texts.
async fn fixture(context: &Context, room: &str, archive: Option<&Path>) -> anyhow::Result<()> {
    context.read_archive(archive).await?;
    let store = context.store(OpenMode::Read).await?;

    let format = LineFormat {
        line: history_line,
        with_texts: false,
    };
    let mut output = BufWriter::new(io::stdout());
    let written = export_as(store, Some(room), format, &mut output, &|_| {}).await;

    // The outer error is the output's, and the inner one the database's.
    written.context("the fixture cannot be written")??;
    Ok(())
}
