//! `audit verify`, `anchor` and `keygen`.

use std::path::PathBuf;

use roomlog_audit::proof::{self, AnchorOptions, Anchoring, PublicKey, SigningKey, VerifyOptions};
use roomlog_core::Error;

use super::report::{AnchorReport, VerifyReport};
use crate::cli::Verdict;
use crate::cli::context::{Access, Context};

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Check that history is unaltered, and name each room's first bad record
    Verify(Verify),
    /// Verify, and then write what passed to a file, to keep outside the database
    Anchor(Anchor),
    /// Make an Ed25519 key for signing anchors, and print its public half
    Keygen {
        /// The private file to make
        #[arg(long, value_name = "KEYFILE")]
        out: PathBuf,
    },
}

#[derive(Debug, clap::Args)]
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
    /// As --archive, for each file in this folder
    #[arg(long = "archives", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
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
    /// Pass over a room that is damaged for good. It keeps what the last anchor said of it
    #[arg(long, value_name = "ROOM")]
    except: Vec<String>,
}

impl Command {
    pub async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<Verdict> {
        match self {
            Self::Verify(verify) => verify.run(context, archives.to_vec()).await,
            Self::Anchor(anchor) => anchor.run(context, archives).await,
            Self::Keygen { out } => {
                anyhow::ensure!(archives.is_empty(), "this command reads no archive");
                let key = SigningKey::generate(&out)?.public();
                Ok(context
                    .out
                    .result(&serde_json::json!({ "public_key": key }), key)?
                    .into())
            }
        }
    }
}

impl Verify {
    async fn run(self, context: &Context, mut archives: Vec<PathBuf>) -> anyhow::Result<Verdict> {
        let Self {
            room,
            anchor,
            public_key,
            folders,
        } = self;
        for folder in &folders {
            archives.extend(proof::archives_in(folder, room.as_deref())?);
        }
        let unpack_in = if archives.is_empty() {
            None
        } else {
            Some(context.scratch().await?.into())
        };
        let options = VerifyOptions {
            room,
            anchor,
            public_key,
            archives,
            unpack_in,
        };

        let bar = context.progress("Verifying", "records", None);
        let progress = |records| bar.inc(records);
        let found = match context.store(Access::Read).await {
            Err(error)
                if !options.archives.is_empty()
                    && matches!(error.downcast_ref(), Some(Error::NotFound(_))) =>
            {
                proof::verify_archives(&options, &progress).await?
            }
            store => proof::verify(store?, &options, &progress).await?,
        };
        drop(bar);
        found
            .manifests
            .iter()
            .for_each(|manifest| crate::cli::archive::warn_of_other_versions(context, manifest));
        context.out.result(&found, VerifyReport(&found))?;
        Ok(found.intact.into())
    }
}

impl Anchor {
    async fn run(self, context: &Context, archives: &[PathBuf]) -> anyhow::Result<Verdict> {
        anyhow::ensure!(
            archives.len() <= 1,
            "this command reads one archive at a time"
        );
        anyhow::ensure!(
            archives.is_empty() || self.previous.is_none(),
            "--archive anchors one file in place of the database. With --previous, leave it out: \
             archived rooms are carried forward without their files"
        );
        let key = self.sign.as_deref().map(SigningKey::read).transpose()?;
        let options = AnchorOptions {
            key: key.as_ref(),
            previous: self.previous,
            public_key: self.public_key,
            except: self.except.into_iter().collect(),
        };
        context
            .read_archive(archives.first().map(PathBuf::as_path))
            .await?;
        let store = context.store(Access::Read).await?;

        let bar = context.progress("Verifying", "records", None);
        let outcome =
            proof::anchor(store, &self.out, &options, &|records| bar.inc(records)).await?;
        drop(bar);
        match outcome {
            Anchoring::Made(made) => {
                context.out.result(
                    &made,
                    AnchorReport {
                        made: &made,
                        path: &self.out,
                    },
                )?;
                Ok(Verdict::Yes)
            }
            Anchoring::Refused(found) => {
                context.out.result(
                    &found,
                    format_args!("{}\nNo anchor was written.", VerifyReport(&found)),
                )?;
                Ok(Verdict::No)
            }
        }
    }
}
