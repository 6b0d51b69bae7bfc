//! One verification: the anchor, then archive files, then the database, and last the erasures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result, check_name};
use roomlog_event_store::{Progress, RecordedErasure, Store};
use tokio::task::JoinSet;

use super::anchor_file::Anchor;
use super::archives::{self, Files};
use super::erasures::{Covered, check_null_texts, check_records};
use super::partition::{Partition, Purpose};
use super::prefix::Prefixes;
use super::report::Tally;
use super::strays::strays;
use super::{AnchorUsed, Problem, PublicKey, Verification};

/// Keeps two cores busy while one task waits for the database, and leaves connections for others.
const PARTITIONS_AT_ONCE: usize = 3;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);

/// What to verify, and against what.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// Only this room.
    pub room: Option<String>,
    /// An anchor file to hold the rooms to.
    pub anchor: Option<PathBuf>,
    /// The key that must have signed the anchor.
    pub public_key: Option<PublicKey>,
    /// Archive files to verify too.
    pub archives: Vec<PathBuf>,
    /// Where to unpack them, in place of the system's temporary folder.
    pub unpack_in: Option<PathBuf>,
}

/// Checks journals, and all that readers trust about them. It only reads, and others may write meanwhile.
///
/// Damage is reported in the result; an error means that the check could not be made.
pub async fn verify(
    store: &Store,
    options: &VerifyOptions,
    progress: Progress<'_>,
) -> Result<Verification> {
    let mut run = Run::start(options)?;
    run.check_files(Some(store), progress).await?;
    run.check_store(store, Purpose::VerifyDatabase, progress)
        .await?;
    run.finish(Some(store.erasures().all().await?))
}

/// Checks [`archives`](VerifyOptions::archives) with no database. The anchor's other rooms are left unchecked.
pub async fn verify_archives(
    options: &VerifyOptions,
    progress: Progress<'_>,
) -> Result<Verification> {
    let mut run = Run::start(options)?;
    run.check_files(None, progress).await?;
    run.finish(None)
}

/// A verification under way.
pub(super) struct Run<'a> {
    options: &'a VerifyOptions,
    /// Without its prefixes.
    anchor: Option<Anchor>,
    /// What the anchor says of the rooms in scope, until they are checked.
    prefixes: Prefixes,
    left_out: BTreeSet<String>,
    files: Files,
    tally: Tally,
}

impl<'a> Run<'a> {
    pub fn start(options: &'a VerifyOptions) -> Result<Self> {
        check_options(options)?;
        let mut tally = Tally::default();
        let mut anchor = match options
            .anchor
            .as_ref()
            .map(|path| Anchor::read(path, options.public_key))
            .transpose()
        {
            Err(refusal) if refusal.code == roomlog_core::Code::UntrustedAnchor => {
                tally.report(Problem::new(None, None, refusal));
                None
            }
            anchor => anchor?,
        };
        let mut prefixes = anchor
            .as_mut()
            .map(|it| std::mem::take(&mut it.contents.prefixes))
            .unwrap_or_default();
        if let Some(room) = &options.room {
            prefixes.retain(|name, _| name == room);
        }
        Ok(Self {
            options,
            anchor,
            prefixes,
            left_out: BTreeSet::new(),
            files: Files::default(),
            tally,
        })
    }

    /// Has these rooms passed over, and returns what the anchor says of them.
    pub fn leave_out(&mut self, rooms: &BTreeSet<String>) -> Prefixes {
        self.left_out.clone_from(rooms);
        rooms
            .iter()
            .filter_map(|room| self.prefixes.remove_entry(room))
            .collect()
    }

    pub fn anchored_erasures(&self) -> &[RecordedErasure] {
        self.anchor
            .as_ref()
            .map_or(&[], |anchor| &anchor.contents.erasures)
    }

    /// Those of the erasures that the anchor does not cover, oldest first.
    pub fn not_anchored(&self, mut erasures: Vec<RecordedErasure>) -> Vec<RecordedErasure> {
        let covered = Covered::new(self.anchored_erasures());
        erasures.retain(|erasure| covered.place_of(erasure).is_none());
        erasures.sort_by_key(|erasure| erasure.time);
        erasures
    }

    /// What a new anchor is to say of each room.
    pub fn take_prefixes(&mut self) -> Prefixes {
        std::mem::take(&mut self.tally.prefixes)
    }

    async fn check_files(&mut self, store: Option<&Store>, progress: Progress<'_>) -> Result<()> {
        self.files = archives::verify_files(
            store,
            self.options,
            &self.prefixes,
            &mut self.tally,
            progress,
        )
        .await?;
        Ok(())
    }

    pub async fn check_store(
        &mut self,
        store: &Store,
        purpose: Purpose,
        progress: Progress<'_>,
    ) -> Result<()> {
        let mut by_part = BTreeMap::<_, Prefixes>::new();
        for (name, prefix) in std::mem::take(&mut self.prefixes) {
            by_part
                .entry(store.key(&name).part)
                .or_default()
                .insert(name, prefix);
        }
        let (mut parts, ids) = match self.options.room.as_ref().map(|room| store.key(room)) {
            Some(key) => (key.part..key.part + 1, key.id..=key.id),
            None => (0..i64::from(store.partitions()), i64::MIN..=i64::MAX),
        };
        let filed = Arc::new(self.files.rooms.keys().cloned().collect::<BTreeSet<_>>());
        let left_out = Arc::new(self.left_out.clone());
        let read = Arc::new(AtomicU64::new(0));
        let mut tasks = JoinSet::new();
        let mut tally = Tally::default();
        while !(parts.is_empty() && tasks.is_empty()) {
            for part in parts.by_ref().take(PARTITIONS_AT_ONCE - tasks.len()) {
                let partition = Partition {
                    store: store.clone(),
                    part,
                    ids: ids.clone(),
                    purpose,
                    prefixes: by_part.remove(&part).unwrap_or_default(),
                    filed: filed.clone(),
                    left_out: left_out.clone(),
                    read: read.clone(),
                };
                tasks.spawn(partition.verify());
            }
            if let Ok(Some(done)) = tokio::time::timeout(PROGRESS_EVERY, tasks.join_next()).await {
                tally.add(done.map_err(|stopped| Error::Unavailable(stopped.to_string()))??);
            }
            progress(read.swap(0, Ordering::Relaxed));
        }

        if let Some(room) = &self.options.room {
            // Only the caller knows the name of a room whose row is gone.
            for problem in &mut tally.problems {
                problem.room.get_or_insert_with(|| room.clone());
            }
        } else {
            strays(store)
                .await?
                .into_iter()
                .for_each(|problem| tally.report(problem));
        }
        self.tally.add(tally);
        Ok(())
    }

    /// `recorded` is the database's erasures, read after all the rooms; none if there is no database.
    pub fn finish(mut self, recorded: Option<Vec<RecordedErasure>>) -> Result<Verification> {
        let unmet = std::mem::take(&mut self.prefixes).into_keys();
        self.tally
            .unchecked
            .extend(unmet.filter(|name| !self.files.rooms.contains_key(name)));
        self.tally.unchecked.sort_unstable();
        let met_nothing =
            self.tally.rooms + self.tally.problem_count == 0 && self.tally.unchecked.is_empty();
        if let Some(room) = self.options.room.as_ref().filter(|_| met_nothing) {
            return Err(Error::NotFound(format!(
                "there is no room named {}",
                excerpt(room)
            )));
        }

        let has_store = recorded.is_some();
        let anchored = self.anchored_erasures();
        let mut problems = recorded
            .as_ref()
            .map(|recorded| check_records(recorded, anchored))
            .unwrap_or_default();
        let recorded = recorded.unwrap_or_else(|| self.files.erasures());
        problems.extend(check_null_texts(
            &self.tally.null_texts,
            &recorded,
            anchored,
        ));
        problems
            .into_iter()
            .for_each(|problem| self.tally.report(problem));

        let erasures = if self.anchor.is_some() {
            self.not_anchored(recorded)
        } else {
            Vec::new()
        };
        let Self {
            options,
            anchor,
            files,
            tally,
            ..
        } = self;
        let anchor = anchor.map(|anchor| AnchorUsed {
            created: anchor.contents.created,
            digest: anchor.digest,
            previous: anchor.contents.previous,
            public_key: anchor.public_key,
            signer_checked: options.public_key.is_some(),
            newer_records: tally.newer_records,
        });
        Ok(Verification {
            intact: tally.problem_count == 0 && tally.unchecked.is_empty(),
            rooms: tally.rooms,
            records: tally.records,
            anchored: anchor.is_some(),
            caveat: tally.caveat(anchor.as_ref(), has_store),
            anchor,
            erasures,
            problems: tally.problems,
            problem_count: tally.problem_count,
            unchecked: tally.unchecked,
            manifests: files.manifests,
        })
    }
}

fn check_options(options: &VerifyOptions) -> Result<()> {
    if options.public_key.is_some() && options.anchor.is_none() {
        return Err(Error::invalid("a public key needs an anchor to check"));
    }
    let Some(room) = &options.room else {
        return Ok(());
    };
    check_name("room name", room)?;
    let is_anothers =
        |path: &&PathBuf| archives::claim(path).is_some_and(|claimed| claimed.room != *room);
    match options.archives.iter().find(is_anothers) {
        Some(path) => Err(Error::invalid(format_args!(
            "{} is not an archive of {}",
            path.display(),
            excerpt(room)
        ))),
        None => Ok(()),
    }
}
