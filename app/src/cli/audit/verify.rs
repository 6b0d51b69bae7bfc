//! `audit verify`: checking that history is unaltered, and reporting what was found.

use std::fmt::{self, Display};
use std::path::PathBuf;

use roomlog_audit::proof::{self, AnchorUsed, Problem, PublicKey, Verification, VerifyOptions};
use roomlog_audit::receipts;
use roomlog_core::Error;

use super::text::{unchecked_rooms, write_deletions, write_erasures};
use crate::cli::context::{Context, OpenMode};
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::output::{count, number, printable};

#[derive(Debug, clap::Args)]
#[command(after_help = example("audit verify --anchor january.anchor --archives archives"))]
pub(super) struct Verify {
    /// Only this room
    #[arg(long)]
    room: Option<String>,
    /// Hold the rooms to this anchor. Without one, a rewrite or truncation does not show
    #[arg(long, value_name = "FILE")]
    anchor: Option<PathBuf>,
    /// Fail unless this key signed the anchor
    #[arg(long, value_name = "HEX", requires = "anchor")]
    public_key: Option<PublicKey>,
    /// Receipts for the deletions since the anchor
    #[arg(long = "receipt", value_name = "FILE")]
    receipts: Vec<PathBuf>,
    /// As --archive, for each file in this folder
    #[arg(long = "archives", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl Verify {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<Verdict> {
        let mut archives = archives.to_vec();
        for folder in &self.folders {
            archives.extend(proof::archives_in(folder, self.room.as_deref())?);
        }
        let has_archives = !archives.is_empty();
        let unpack_in = if has_archives {
            Some(context.scratch().await?.into())
        } else {
            None
        };
        let options = VerifyOptions {
            room: self.room,
            anchor: self.anchor,
            anchor_name: None,
            public_key: self.public_key,
            receipts: receipts::read(&self.receipts)?,
            archives,
            unpack_in,
        };

        let bar = context.progress("Verifying", "records", None);
        let progress = |records| bar.inc(records);
        let found = match context.store(OpenMode::Read).await {
            Ok(store) => proof::verify(store, &options, &progress).await?,
            Err(error) if has_archives && is_not_found(&error) => {
                proof::verify_archives(&options, &progress).await?
            }
            Err(error) => return Err(error),
        };
        drop(bar);

        for manifest in &found.manifests {
            context.warn_of_other_versions(manifest);
        }
        context.out.result(&found, VerifyReport(&found))?;
        Ok(found.intact.into())
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::NotFound(_)))
}

pub(super) struct VerifyReport<'a>(pub &'a Verification);

impl Display for VerifyReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let found = self.0;
        write_summary(f, found)?;

        for problem in &found.problems {
            write_problem(f, problem)?;
        }
        let unlisted = found.problem_count - found.problems.len() as u64;
        if unlisted > 0 {
            write!(f, "\n  and {} more", number(unlisted))?;
        }

        if !found.unchecked.is_empty() {
            write!(
                f,
                "\nNot checked, for want of --archive FILE or --archives DIR: {}.",
                unchecked_rooms(&found.unchecked)
            )?;
        }
        if let Some(anchor) = &found.anchor {
            write_anchor(f, anchor)?;
        }
        write_erasures(f, "that the anchor does not cover", &found.erasures)?;
        write_deletions(f, &found.deletions)?;
        if let Some(caveat) = &found.caveat {
            write!(f, "\n{caveat}")?;
        }
        Ok(())
    }
}

fn write_summary(f: &mut fmt::Formatter, found: &Verification) -> fmt::Result {
    let records = count(found.records, "record");
    let rooms = count(found.rooms, "room");
    let checked = format!("{records} in {rooms}");

    if found.intact {
        write!(f, "Intact: {checked}.")
    } else if found.problem_count == 0 {
        write!(
            f,
            "INCOMPLETE: {checked} passed, but not every room was checked."
        )
    } else {
        let problems = count(found.problem_count, "problem");
        write!(f, "NOT INTACT: {problems}; {checked} passed.")
    }
}

fn write_problem(f: &mut fmt::Formatter, problem: &Problem) -> fmt::Result {
    f.write_str("\n  ")?;
    if let Some(room) = &problem.room {
        write!(f, "room {room:?}")?;
        if let Some(position) = problem.position {
            write!(f, ", journal position {position}")?;
        }
        f.write_str(": ")?;
    }
    f.write_str(&printable(&problem.cause))
}

fn write_anchor(f: &mut fmt::Formatter, anchor: &AnchorUsed) -> fmt::Result {
    write!(f, "\nHeld to the anchor of {}", anchor.created)?;
    if anchor.signer_checked
        && let Some(key) = anchor.public_key
    {
        write!(f, ", signed by {key}")?;
    }
    f.write_str(".")?;

    if anchor.newer_records == 0 {
        f.write_str(" No record is newer.")?;
    }
    Ok(())
}
