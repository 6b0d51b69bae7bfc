//! `audit verify`, `anchor` and `keygen`.

use std::fmt::{self, Display};
use std::path::PathBuf;

use roomlog_audit::proof::{self, Problem, PublicKey, SigningKey, Verification, VerifyOptions};
use roomlog_event_store::Error;

use crate::cli::Verdict;
use crate::cli::context::{Access, Context};
use crate::cli::output::{count, number, printable};

/// Unchecked rooms that are named for people. `--json` has them all.
const UNCHECKED_NAMED: usize = 20;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Check that history is unaltered, and name each room's first bad record
    Verify {
        /// Only this room
        #[arg(long)]
        room: Option<String>,
        /// Hold the rooms to this anchor. Without one, a rewrite or truncation does not show
        #[arg(long, value_name = "FILE")]
        anchor: Option<PathBuf>,
        /// Fail unless this key signed the anchor
        #[arg(long, value_name = "HEX", requires = "anchor")]
        public_key: Option<PublicKey>,
    },
    /// Write every room's head to a file, to keep outside the database
    Anchor {
        /// The file to make
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
        /// Sign it with this key, from `audit keygen`
        #[arg(long, value_name = "KEYFILE")]
        sign: Option<PathBuf>,
    },
    /// Make an Ed25519 key for signing anchors, and print its public half
    Keygen {
        /// The private file to make
        #[arg(long, value_name = "KEYFILE")]
        out: PathBuf,
    },
}

impl Command {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<Verdict> {
        match self {
            Self::Verify { room, anchor, public_key } => {
                let unpack_in = if archives.is_empty() { None } else { Some(context.scratch().await?.into()) };
                verify(context, &VerifyOptions { room, anchor, public_key, archives: archives.to_vec(), unpack_in })
                    .await
            }
            Self::Anchor { out, sign } => {
                anyhow::ensure!(archives.len() <= 1, "this command reads one archive at a time");
                let key = sign.as_deref().map(SigningKey::read).transpose()?;
                context.read_archive(archives.first().map(PathBuf::as_path)).await?;
                let made = proof::anchor(context.store(Access::Read).await?, &out, key.as_ref()).await?;
                let text = format!(
                    "Anchored {} of {} in {}, {}.\nKeep it where those who can write to the database cannot.",
                    count(made.records, "record"),
                    count(made.rooms, "room"),
                    out.display(),
                    made.public_key.map_or("unsigned".into(), |key| format!("signed by {key}")),
                );
                Ok(context.out.result(&made, text)?.into())
            }
            Self::Keygen { out } => {
                anyhow::ensure!(archives.is_empty(), "this command reads no archive");
                let key = SigningKey::generate(&out)?.public();
                Ok(context.out.result(&serde_json::json!({ "public_key": key }), key)?.into())
            }
        }
    }
}

async fn verify(context: &Context, options: &VerifyOptions) -> anyhow::Result<Verdict> {
    let bar = context.progress("Verifying", "records", None);
    let progress = |records| bar.inc(records);
    let found = match context.store(Access::Read).await {
        Err(error) if !options.archives.is_empty() && matches!(error.downcast_ref(), Some(Error::NotFound(_))) => {
            proof::verify_archives(options, &progress).await?
        }
        store => proof::verify(store?, options, &progress).await?,
    };
    drop(bar);
    found.manifests.iter().for_each(|manifest| crate::cli::archive::warn_of_other_versions(context, manifest));
    context.out.result(&found, Report(&found))?;
    Ok(found.intact.into())
}

struct Report<'a>(&'a Verification);

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Verification { intact, rooms, records, anchor, caveat, problems, problem_count, unchecked, .. } = self.0;
        let checked = format!("{} in {}", count(*records, "record"), count(*rooms, "room"));
        match intact {
            true => write!(f, "Intact: {checked}.")?,
            false => write!(f, "NOT INTACT: {}; {checked} passed.", count(*problem_count, "problem"))?,
        }
        for Problem { room, position, cause } in problems {
            let position = position.map_or(String::new(), |position| format!(", journal position {position}"));
            let place = room.as_ref().map_or(String::new(), |room| format!("room {room:?}{position}: "));
            write!(f, "\n  {place}{}", printable(cause))?;
        }
        if *problem_count > problems.len() as u64 {
            write!(f, "\n  and {} more", number(problem_count - problems.len() as u64))?;
        }
        if let Some(anchor) = anchor {
            write!(f, "\nHeld to the anchor of {}", anchor.created)?;
            if let Some(key) = anchor.public_key.filter(|_| anchor.signer_checked) {
                write!(f, ", signed by {key}")?;
            }
            f.write_str(if anchor.newer_records == 0 { ". No record is newer." } else { "." })?;
        }
        if !unchecked.is_empty() {
            let named: Vec<_> = unchecked.iter().take(UNCHECKED_NAMED).map(|name| printable(name)).collect();
            let more = if unchecked.len() > named.len() { ", …" } else { "" };
            let rooms = count(unchecked.len() as u64, "room");
            write!(f, "\nNot checked, for want of --archive FILE: {rooms} ({}{more}).", named.join(", "))?;
        }
        caveat.iter().try_for_each(|caveat| write!(f, "\n{caveat}"))
    }
}
