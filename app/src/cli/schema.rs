//! `schema …`. Only `fixture` opens a database.

use std::collections::BTreeMap;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use roomlog_event_store::{LineFormat, export_as, history_line};
use roomlog_schemas::{Finding, Lock, Remedy};
use serde_json::json;

use super::Verdict;
use super::context::{Access, Context};
use super::output::count;
use crate::describe::{describe, personal_text_in_fixtures};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Fail if this binary's snapshots, events or commands differ from the lock
    Check {
        #[command(flatten)]
        file: LockFile,
        /// An earlier lock, such as the main branch's, all of which must still be in this one
        #[arg(long, value_name = "FILE")]
        base: Option<PathBuf>,
    },
    /// Record new versions in the lock; never changes one that is there
    Lock(LockFile),
    /// Print JSON Schema for each cartridge's events, commands and views
    Export,
    /// Print a room's history for a fixture, with no personal text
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
            Self::Export => export(context).map(Into::into),
            Self::Fixture { room, archive } => fixture(context, &room, archive.as_deref())
                .await
                .map(Into::into),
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
    let mut findings = lock.check(&describe(&context.parts.cartridges).await?);
    findings.extend(personal_text_in_fixtures(&context.parts.cartridges));
    if let Some(base) = base {
        findings.extend(lock.check_against(&read(base)?));
    }
    report(
        context,
        &findings,
        &[],
        &format!("This binary matches {}.", path.display()),
    )
}

async fn lock(context: &Context, path: &Path) -> anyhow::Result<Verdict> {
    let mut lock = if path.exists() {
        read(path)?
    } else {
        Lock::default()
    };
    let cartridges = describe(&context.parts.cartridges).await?;
    let (new, mut faults): (Vec<_>, Vec<_>) = lock
        .check(&cartridges)
        .into_iter()
        .partition(|finding| finding.remedy == Remedy::Lock);
    faults.extend(personal_text_in_fixtures(&context.parts.cartridges));
    if !faults.is_empty() {
        return report(context, &faults, &[], "");
    }
    lock.record(&cartridges);
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, serde_json::to_string_pretty(&lock)? + "\n")
    };
    write().with_context(|| format!("{} cannot be written", path.display()))?;
    report(
        context,
        &[],
        &new,
        &format!(
            "Made {} to {}.",
            count(new.len() as u64, "addition"),
            path.display()
        ),
    )
}

fn read(path: &Path) -> anyhow::Result<Lock> {
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("{} cannot be read", path.display()))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a schema lock", path.display()))
}

fn report(
    context: &Context,
    faults: &[Finding],
    added: &[Finding],
    if_fine: &str,
) -> anyhow::Result<Verdict> {
    let explain = |Finding {
                       cartridge,
                       problem,
                       changes,
                       remedy,
                       ..
                   }: &Finding| {
        let changes: String = changes
            .iter()
            .map(|change| format!("\n    {change}"))
            .collect();
        format!("{cartridge}: {problem}{changes}\n  To fix it, {remedy}.")
    };
    let text = if faults.is_empty() {
        if_fine.into()
    } else {
        faults.iter().map(explain).collect::<Vec<_>>().join("\n")
    };
    context.out.result(
        &json!({ "ok": faults.is_empty(), "problems": faults, "added": added.len() }),
        text,
    )?;
    Ok(faults.is_empty().into())
}

fn export(context: &Context) -> anyhow::Result<()> {
    let mut cartridges = BTreeMap::new();
    for cartridge in context.parts.cartridges.iter() {
        let events = &cartridge.manifest().events;
        let live = events
            .iter()
            .filter(|(kind, _)| events.current(kind).is_some());
        let schemas = cartridge.schemas();
        let description = json!({
            "version": cartridge.version(),
            "snapshot_version": cartridge.snapshot_format().version(),
            "event_versions": live.collect::<BTreeMap<_, _>>(),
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
    let store = context.store(Access::Read).await?;
    let format = LineFormat {
        line: history_line,
        with_texts: false,
    };
    let written = export_as(
        store,
        Some(room),
        format,
        &mut BufWriter::new(io::stdout()),
        &|_| {},
    )
    .await;
    Ok(written.context("the fixture cannot be written")??)
}
