//! `snapshots compare`: where this binary gives rooms other states than the one in production.

use std::path::PathBuf;

use roomlog_snapshotter::{self as snapshotter, CompareOptions, Comparison, Difference};
use serde_json::json;

use super::old_binary::OldProgram;
use super::report::problem_lines;
use super::scope::ScopeFlags;
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::output::{count, number, printable};

#[derive(Debug, clap::Args)]
#[command(after_help = example("snapshots compare --all --with ./old-game"))]
pub(in crate::cli) struct Compare {
    #[command(flatten)]
    scope: ScopeFlags,
    /// The binary in production, or a script in production (.js), or both; repeatable
    #[arg(long, required = true, value_name = "OLD_BINARY")]
    with: Vec<PathBuf>,
    /// The differences at this path, and inside it, are meant
    #[arg(long, value_name = "PATH", value_parser = path)]
    accept: Vec<String>,
    /// Who accepts them, for the record [default: the name that you are logged in under]
    #[arg(long, env = "ROOMLOG_ACTOR")]
    actor: Option<String>,
}

fn path(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') {
        Ok(text.into())
    } else {
        Err("write a path as the comparison prints it, such as '/seats/*/score'")
    }
}

impl Compare {
    pub async fn run(self, context: &Context) -> anyhow::Result<Verdict> {
        let snapshots = context.snapshots(OpenMode::Amend).await?;
        let old = OldProgram::start(&self.with, &context.settings)?;
        let options = CompareOptions {
            scope: self.scope.at(snapshots.store().now()),
            accept: self.accept,
            actor: self
                .actor
                .or_else(|| std::env::var("USER").ok())
                .unwrap_or_else(|| "operator".into()),
        };

        let bar = context.progress("Comparing", "events", None);
        let comparisons =
            snapshotter::compare(&snapshots, &old, &options, &|events| bar.inc(events)).await?;
        drop(bar);

        for path in &options.accept {
            if !comparisons
                .iter()
                .any(|one| one.accepted.contains_key(path))
            {
                tracing::warn!("no room differs at {path}, so that was not accepted");
            }
        }
        let is_clear = comparisons.iter().all(Comparison::is_clear);
        let texts: Vec<_> = comparisons.iter().map(text).collect();
        let report = json!({ "ok": is_clear, "comparisons": comparisons });
        context.out.result(&report, texts.join("\n"))?;
        Ok(is_clear.into())
    }
}

fn text(comparison: &Comparison) -> String {
    let Comparison {
        cartridge,
        version,
        old_version,
        ..
    } = comparison;
    let mut text = format!(
        "{cartridge}, snapshot version {old_version} to {version}: {} of {} changed.",
        number(comparison.changed),
        count(comparison.rooms, "room"),
    );
    for difference in &comparison.differences {
        text += &difference_lines(difference);
    }
    for (path, acceptance) in &comparison.accepted {
        let line = format!(
            "{path} was accepted by {} at {}.",
            acceptance.actor, acceptance.time
        );
        text += &format!("\n  {}", printable(&line));
    }
    if old_version >= version {
        text += "\n  The schema version was not raised, so the gate does not use this result, \
                 and it is not stored.";
    }
    if comparison.newer > 0 {
        let rooms = count(comparison.newer, "room");
        text += &format!("\n  Passed over: {rooms} with events that the old binary does not know.");
    }
    if comparison.failed > 0 {
        text += &format!(
            "\n  {} could not be compared:",
            count(comparison.failed, "room")
        );
    }
    text + &problem_lines(&comparison.problems)
}

fn difference_lines(difference: &Difference) -> String {
    let Difference { path, example, .. } = difference;
    let standing = if difference.accepted {
        "accepted"
    } else {
        "NOT ACCEPTED"
    };
    let rooms = count(difference.rooms, "room");
    let mut lines = format!("\n  {}: {rooms}, {standing}", printable(path));
    if let Some(values) = &example.values {
        let line = format!(
            "{} at {}, {}: {} -> {}",
            example.room, example.at, values.path, values.old, values.new
        );
        lines += &format!("\n    {}", printable(&line));
    }
    lines
}
