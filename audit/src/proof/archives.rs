//! Verifying archive files, and holding them to what the database knows of their rooms.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use roomlog_core::text::excerpt;
use roomlog_core::{Code, Error, Result, Time};
use roomlog_event_store::{Progress, RecordedErasure, Store};

use super::findings::AuditFindings;
use super::options::{Purpose, VerifyOptions};
use super::partition::{PartitionTask, SharedContext};
use super::prefix::Prefixes;
use super::report::Problem;
use super::row::RoomRow;
use crate::archive::{self, ArchiveManifest, OpenArchive};

pub(super) async fn verify_files(
    store: Option<&Store>,
    options: &VerifyOptions,
    prefixes: &Prefixes,
    findings: &mut AuditFindings,
    progress: Progress<'_>,
) -> Result<VerifiedArchives> {
    let unpack_in = options.unpack_in.clone().unwrap_or_else(std::env::temp_dir);

    // A room that was archived twice has two files, and the later one goes first.
    let mut paths: Vec<_> = options.archives.iter().collect();
    paths.sort_by_cached_key(|path| {
        let claimed = ArchiveManifest::claimed_by(path);
        Reverse(claimed.map(|manifest| manifest.position))
    });

    let mut erased = BTreeMap::new();
    if let Some(store) = store.filter(|_| !paths.is_empty()) {
        erased = latest_erasures(store).await?;
    }

    let mut archives = VerifiedArchives::default();
    for path in paths {
        let opened = match archive::open(path, &unpack_in, progress).await {
            Ok(opened) => opened,
            Err(Error::Refused(refusal)) if refusal.code == Code::DamagedArchive => {
                let room = ArchiveManifest::claimed_by(path).map(|manifest| manifest.room);
                let cause = refusal.at(path.display());
                findings.report(Problem::new(room.as_deref(), None, cause));
                continue;
            }
            Err(other) => return Err(other),
        };
        let outcome = archives.add(store, path, &opened, prefixes).await;
        opened.store.close().await;

        let mut of_file = outcome?;
        if let Some(store) = store.filter(|_| !erased.is_empty())
            && let Some(text) = archive::find_unerased_text(store, path, &erased)?
        {
            let cause = format!(
                "{} was erased, but this file still holds their text: erase again, with --archives",
                excerpt(&text.subject)
            );
            let room = Some(opened.manifest.room.as_str());
            of_file.report(Problem::new(room, Some(text.position), cause));
        }
        for problem in &mut of_file.problems {
            problem.cause = format!("{}: {}", path.display(), problem.cause);
        }
        findings.add(of_file);
        archives.manifests.push(opened.manifest);
    }
    Ok(archives)
}

/// When each subject's latest finished erasure began.
async fn latest_erasures(store: &Store) -> Result<BTreeMap<String, Time>> {
    let mut erasures = store.erasures().all().await?;
    erasures.retain(|erasure| erasure.finished);
    erasures.sort_by_key(|erasure| erasure.time);

    let times = erasures.into_iter().map(|one| (one.subject, one.time));
    Ok(times.collect())
}

/// What the files came to.
#[derive(Default)]
pub(super) struct VerifiedArchives {
    /// For each room that one accounts for, the file that is its history now.
    latest: BTreeMap<String, LatestArchive>,
    /// Of every file that is not damaged.
    pub manifests: Vec<ArchiveManifest>,
}

struct LatestArchive {
    path: PathBuf,
    records: u64,
}

impl VerifiedArchives {
    /// The rooms that a file accounts for.
    pub fn rooms(&self) -> BTreeSet<String> {
        self.latest.keys().cloned().collect()
    }

    pub fn has_room(&self, name: &str) -> bool {
        self.latest.contains_key(name)
    }

    /// The erasures that the files say were recorded when they were made.
    pub fn erasures(&self) -> Vec<RecordedErasure> {
        let mut distinct = BTreeMap::new();
        for manifest in &self.manifests {
            for erasure in &manifest.erasures {
                distinct.insert((&erasure.subject, erasure.time), erasure);
            }
        }
        distinct.into_values().cloned().collect()
    }

    /// Holds a file that passes by itself to the room's longer file, or else to the database and
    /// the anchor.
    async fn add(
        &mut self,
        store: Option<&Store>,
        path: &Path,
        opened: &OpenArchive,
        prefixes: &Prefixes,
    ) -> Result<AuditFindings> {
        let name = &opened.manifest.room;
        let file = RoomRow::find(&opened.store, opened.store.key(name))
            .await?
            .expect("an open archive holds its room");
        if let Some(later) = self.latest.get(name)
            && later.records > file.records()
        {
            return compare_with_later_file(&later.path, &file);
        }

        let comparison = match store {
            Some(store) => compare_with_database(store, &file).await?,
            None => DatabaseComparison::default(),
        };

        // A live room answers to the anchor itself, and may rightly have outgrown its file.
        let mut anchored = Prefixes::new();
        if !comparison.is_live
            && let Some(prefix) = prefixes.get(name)
        {
            anchored.insert(name.clone(), prefix.clone());
        }
        let context = SharedContext::new(opened.store.clone(), Purpose::VerifyArchive);
        let task = PartitionTask::for_room(Arc::new(context), file.room.key, anchored);
        let mut findings = task.verify().await?;

        // A copy of a live room or of another file adds no records.
        if comparison.is_live || comparison.mismatch.is_some() || self.has_room(name) {
            findings = findings.only_problems();
        } else {
            let latest = LatestArchive {
                path: path.into(),
                records: file.records(),
            };
            self.latest.insert(name.clone(), latest);
        }
        if let Some(cause) = comparison.mismatch {
            findings.report(file.problem(None, cause));
        }
        Ok(findings)
    }
}

fn compare_with_later_file(later: &Path, file: &RoomRow) -> Result<AuditFindings> {
    let mut findings = AuditFindings::default();
    if archive::hash_at(later, file.records())? != file.end.hash {
        let cause = format!(
            "{} does not start with this file's history",
            later.display()
        );
        findings.report(file.problem(None, cause));
    }
    Ok(findings)
}

/// What the database says of a file's room. The default is for a room that it does not have.
#[derive(Default)]
struct DatabaseComparison {
    is_live: bool,
    /// How the two disagree.
    mismatch: Option<String>,
}

async fn compare_with_database(store: &Store, file: &RoomRow) -> Result<DatabaseComparison> {
    let key = store.key(&file.room.name);
    loop {
        let Some(row) = RoomRow::find(store, key).await? else {
            return Ok(DatabaseComparison::default());
        };
        let mismatch = if row.room.cartridge != file.room.cartridge {
            Some("the file has another cartridge than the room in the database".to_owned())
        } else if row.is_deleted() {
            Some("the room was deleted, but this file still holds it".to_owned())
        } else if row.is_marker() {
            let column = row.end.differs_from(&file.end);
            column
                .map(|column| format!("the file does not match the {column} in the room's marker"))
        } else if starts_with(store, &row, file).await? {
            None
        } else if has_changed_hands(store, &row).await? {
            // It may have been archived between the two reads.
            continue;
        } else if row.records() < file.records() {
            Some("the room in the database has fewer records than the file".to_owned())
        } else {
            Some("the room in the database does not start with the file's history".to_owned())
        };
        return Ok(DatabaseComparison {
            is_live: !row.is_marker(),
            mismatch,
        });
    }
}

async fn has_changed_hands(store: &Store, before: &RoomRow) -> Result<bool> {
    let now = RoomRow::find(store, before.room.key).await?;
    Ok(now.is_some_and(|now| now.epoch != before.epoch))
}

async fn starts_with(store: &Store, live: &RoomRow, file: &RoomRow) -> Result<bool> {
    if file.records() == 0 {
        return Ok(true);
    }
    match store.journal().record(&live.room, file.records()).await {
        Ok(record) => Ok(record.hash == file.end.hash),
        Err(Error::Unreadable { .. }) => Ok(false),
        Err(other) => Err(other),
    }
}
