//! `audit anchor`: verifying the rooms, and writing their hashes to a file to check them against
//! later.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use roomlog_audit::proof::{self, AnchorOptions, Anchored, Anchoring, PublicKey, SigningKey};
use roomlog_audit::receipts;

use super::source;
use super::text::{unchecked_rooms, write_deletions, write_erasures};
use super::verify::VerifyReport;
use crate::cli::context::Context;
use crate::cli::examples::example;
use crate::cli::exit::Verdict;
use crate::cli::output::count;

#[derive(Debug, clap::Args)]
#[command(after_help = example(
    "audit anchor --out february.anchor --previous january.anchor --sign anchor.key"
))]
pub(super) struct Anchor {
    /// The file to make
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Sign it with this key, from `audit keygen`
    #[arg(long, value_name = "KEYFILE")]
    sign: Option<PathBuf>,
    /// Hold the rooms to the last anchor first, and name it in the new one
    #[arg(long, visible_alias = "anchor", value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Fail unless this key signed the last anchor
    #[arg(long, value_name = "HEX", requires = "previous")]
    public_key: Option<PublicKey>,
    /// Receipts for the deletions since the last anchor
    #[arg(long = "receipt", value_name = "FILE")]
    receipts: Vec<PathBuf>,
    /// Pass over a room that is damaged for good. It keeps what the last anchor said of it
    #[arg(long, value_name = "ROOM")]
    except: Vec<String>,
}

impl Anchor {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<Verdict> {
        let archive = source::at_most_one(archives)?;
        anyhow::ensure!(
            archive.is_none() || self.previous.is_none(),
            "--archive anchors one file in place of the database. With --previous, leave it out: \
             archived rooms are carried forward without their files"
        );

        let key = match &self.sign {
            Some(path) => Some(SigningKey::read(path)?),
            None => None,
        };
        let options = AnchorOptions {
            key: key.as_ref(),
            previous: self.previous,
            public_key: self.public_key,
            receipts: receipts::read(&self.receipts)?,
            except: self.except.into_iter().collect(),
        };

        let store = source::open(context, archives).await?;

        let bar = context.progress("Verifying", "records", None);
        let progress = |records| bar.inc(records);
        let outcome = proof::anchor(store, &self.out, &options, &progress).await?;
        drop(bar);

        match outcome {
            Anchoring::Made(made) => {
                let text = AnchorReport {
                    made: &made,
                    path: &self.out,
                };
                context.out.result(&made, text)?;
                Ok(Verdict::Yes)
            }
            Anchoring::Refused(found) => {
                let text = format!("{}\nNo anchor was written.", VerifyReport(&found));
                context.out.result(&found, text)?;
                Ok(Verdict::No)
            }
        }
    }
}

struct AnchorReport<'a> {
    made: &'a Anchored,
    path: &'a Path,
}

impl Display for AnchorReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let made = self.made;
        let records = count(made.records, "record");
        let rooms = count(made.rooms, "room");
        let path = self.path.display();
        let signer = match made.public_key {
            Some(key) => format!("signed by {key}"),
            None => "unsigned".into(),
        };
        write!(f, "Anchored {records} of {rooms} in {path}, {signer}.")?;

        match made.previous {
            Some(digest) => write!(f, "\nThe rooms were held to the previous anchor, {digest}.")?,
            None => f.write_str(
                "\nThe rooms were held to no earlier anchor: \
                 if there is one, give it to --previous.",
            )?,
        }
        if !made.unchecked.is_empty() {
            let unchecked = unchecked_rooms(&made.unchecked);
            write!(f, "\nArchived, and carried forward unchecked: {unchecked}.")?;
        }
        write_erasures(f, "that no earlier anchor covered", &made.erasures)?;
        write_deletions(f, &made.deletions)?;
        f.write_str("\nKeep the file where those who can write to the database cannot.")
    }
}
