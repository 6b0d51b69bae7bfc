//! Verifying archive files, and holding them to what the database knows of their rooms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use roomlog_core::Code;
use roomlog_core::{Error, Result};
use roomlog_event_store::{Progress, RecordedErasure, Store};

use super::partition::{Partition, Purpose};
use super::prefix::Prefixes;
use super::report::Tally;
use super::row::RoomRow;
use super::{Problem, VerifyOptions};
use crate::archive::{self, MANIFEST_BYTES, Manifest, OpenArchive};

/// The archives in a folder, by name: every file but hidden ones, or given a room, those that say they are of it.
pub fn archives_in(folder: &Path, room: Option<&str>) -> Result<Vec<PathBuf>> {
    let unreadable = |error| {
        Error::invalid(format_args!(
            "the folder {} cannot be read: {error}",
            folder.display()
        ))
    };
    let mut paths = Vec::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if !is_hidden
            && path.is_file()
            && room.is_none_or(|room| claim(&path).is_some_and(|it| it.room == room))
        {
            paths.push(path);
        }
    }
    paths.sort_unstable();
    Ok(paths)
}

/// What the files came to.
#[derive(Default)]
pub(super) struct Files {
    /// For each room that one accounts for, the file that is its history now.
    pub rooms: BTreeMap<String, StandingFile>,
    /// Of every file that is not damaged.
    pub manifests: Vec<Manifest>,
}

pub(super) struct StandingFile {
    path: PathBuf,
    records: u64,
}

impl Files {
    /// The erasures that the files say were recorded when they were made.
    pub fn erasures(&self) -> Vec<RecordedErasure> {
        let all = self
            .manifests
            .iter()
            .flat_map(|manifest| &manifest.erasures);
        let distinct: BTreeMap<_, _> = all
            .map(|erasure| ((&erasure.subject, erasure.time), erasure))
            .collect();
        distinct.into_values().cloned().collect()
    }

    /// Holds a file that passes by itself to the room's longer file, or else to the database and the anchor.
    async fn add(
        &mut self,
        store: Option<&Store>,
        path: &Path,
        opened: &OpenArchive,
        prefixes: &Prefixes,
    ) -> Result<Tally> {
        let name = &opened.manifest.room;
        let file = RoomRow::find(&opened.store, opened.store.key(name))
            .await?
            .expect("an open archive holds its room");
        if let Some(later) = self
            .rooms
            .get(name)
            .filter(|later| later.records > file.records())
        {
            let mut tally = Tally::default();
            if archive::hash_at(&later.path, file.records())? != file.end.hash {
                let cause = format!(
                    "{} does not start with this file's history",
                    later.path.display()
                );
                tally.report(file.problem(None, cause));
            }
            return Ok(tally);
        }

        let (row, mismatch) = match store {
            Some(store) => compare(store, &file).await?,
            None => (None, None),
        };
        // A live room answers to the anchor itself, and may rightly have outgrown its file.
        let is_live = row.is_some_and(|row| !row.is_marker());
        let anchored = prefixes.get_key_value(name).filter(|_| !is_live);
        let partition = Partition {
            store: opened.store.clone(),
            part: file.room.key.part,
            ids: file.room.key.id..=file.room.key.id,
            purpose: Purpose::VerifyArchive,
            prefixes: anchored
                .map(|(name, prefix)| (name.clone(), prefix.clone()))
                .into_iter()
                .collect(),
            filed: Default::default(),
            left_out: Default::default(),
            read: Default::default(),
        };
        let mut tally = partition.verify().await?;

        // A copy of a live room or of another file adds no records.
        if is_live || mismatch.is_some() || self.rooms.contains_key(name) {
            tally = tally.uncounted();
        } else {
            self.rooms.insert(
                name.clone(),
                StandingFile {
                    path: path.into(),
                    records: file.records(),
                },
            );
        }
        if let Some(problem) = mismatch {
            tally.report(problem);
        }
        Ok(tally)
    }
}

pub(super) async fn verify_files(
    store: Option<&Store>,
    options: &VerifyOptions,
    prefixes: &Prefixes,
    tally: &mut Tally,
    progress: Progress<'_>,
) -> Result<Files> {
    let unpack_in = options.unpack_in.clone().unwrap_or_else(std::env::temp_dir);
    // A room that was archived twice has two files, and the later one goes first.
    let mut paths: Vec<_> = options.archives.iter().collect();
    paths.sort_by_cached_key(|path| Reverse(claim(path).map(|claimed| claimed.position)));

    let mut files = Files::default();
    for path in paths {
        let opened = match archive::open(path, &unpack_in, progress).await {
            Err(Error::Refused(refusal)) if refusal.code == Code::DamagedArchive => {
                let room = claim(path).map(|claimed| claimed.room);
                tally.report(Problem::new(
                    room.as_deref(),
                    None,
                    refusal.at(path.display()),
                ));
                continue;
            }
            opened => opened?,
        };
        let found = files.add(store, path, &opened, prefixes).await;
        opened.store.close().await;
        let mut found = found?;
        for problem in &mut found.problems {
            problem.cause = format!("{}: {}", path.display(), problem.cause);
        }
        tally.add(found);
        files.manifests.push(opened.manifest);
    }
    Ok(files)
}

/// The database's row of the file's room, and how the two disagree.
async fn compare(store: &Store, file: &RoomRow) -> Result<(Option<RoomRow>, Option<Problem>)> {
    let key = store.key(&file.room.name);
    loop {
        let Some(row) = RoomRow::find(store, key).await? else {
            return Ok((None, None));
        };
        let cause = if row.room.cartridge != file.room.cartridge {
            Some("the file has another cartridge than the room in the database".to_owned())
        } else if row.is_marker() {
            let column = row.end.differs_from(&file.end);
            column
                .map(|column| format!("the file does not match the {column} in the room's marker"))
        } else if starts_with(store, &row, file).await? {
            None
        } else if RoomRow::find(store, key)
            .await?
            .is_some_and(|now| now.epoch != row.epoch)
        {
            // It may have been archived between the two reads.
            continue;
        } else {
            Some("the room in the database does not start with the file's history".to_owned())
        };
        return Ok((Some(row), cause.map(|cause| file.problem(None, cause))));
    }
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

/// What a file's first line says, however damaged the rest is.
pub(super) fn claim(path: &Path) -> Option<Manifest> {
    let mut line = String::new();
    BufReader::new(MultiGzDecoder::new(File::open(path).ok()?).take(MANIFEST_BYTES as u64))
        .read_line(&mut line)
        .ok()?;
    serde_json::from_str(&line).ok()
}
