use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use roomlog_event_store::text::excerpt;
use roomlog_event_store::{Error, Progress, Result, Store, check_name};
use tokio::task::JoinSet;

use super::anchor::{Anchor, Prefixes, UNTRUSTED};
use super::archives::{claimed_room, verify_file};
use super::orphans::strays;
use super::partition::Partition;
use super::report::Tally;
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
pub async fn verify(store: &Store, options: &VerifyOptions, progress: Progress<'_>) -> Result<Verification> {
    run(Some(store), options, progress).await
}

/// Checks [`archives`](VerifyOptions::archives) with no database. The anchor's other rooms are left unchecked.
pub async fn verify_archives(options: &VerifyOptions, progress: Progress<'_>) -> Result<Verification> {
    run(None, options, progress).await
}

async fn run(store: Option<&Store>, options: &VerifyOptions, progress: Progress<'_>) -> Result<Verification> {
    check_options(options)?;
    let (mut tally, room) = (Tally::default(), options.room.as_deref());
    let mut anchor = match options.anchor.as_ref().map(|path| Anchor::read(path, options.public_key)).transpose() {
        Err(refusal) if refusal.code == UNTRUSTED => {
            tally.report(Problem::new(None, None, refusal));
            None
        }
        anchor => anchor?,
    };
    let mut prefixes = anchor.as_mut().map(|anchor| std::mem::take(&mut anchor.prefixes)).unwrap_or_default();
    prefixes.retain(|name, _| room.is_none_or(|room| room == name));

    let (mut filed, mut manifests) = (BTreeSet::new(), Vec::new());
    let unpack_in = options.unpack_in.clone().unwrap_or_else(std::env::temp_dir);
    for path in &options.archives {
        let mut file = verify_file(store, path, &unpack_in, &prefixes, progress).await?;
        if let Some(manifest) = file.manifest {
            if file.stands_for_room && !filed.insert(manifest.room.clone()) {
                // A second copy adds no records.
                (file.tally.rooms, file.tally.records, file.tally.newer_records) = (0, 0, 0);
            }
            manifests.push(manifest);
        }
        tally.add(file.tally);
    }
    match store {
        Some(store) => tally.add(verify_store(store, room, prefixes, filed, progress).await?),
        None => tally.unchecked.extend(prefixes.into_keys().filter(|name| !filed.contains(name))),
    }
    if let Some(room) = room.filter(|_| tally.rooms + tally.problem_count == 0 && tally.unchecked.is_empty()) {
        return Err(Error::NotFound(format!("there is no room named {}", excerpt(room))));
    }

    let Tally { rooms, records, newer_records, problems, problem_count, mut unchecked } = tally;
    unchecked.sort_unstable();
    let anchor = anchor.map(|Anchor { created, public_key, .. }| AnchorUsed {
        created,
        public_key,
        signer_checked: options.public_key.is_some(),
        newer_records,
    });
    Ok(Verification {
        intact: problem_count == 0,
        rooms,
        records,
        anchored: anchor.is_some(),
        caveat: caveat(anchor.as_ref(), store.is_some(), !unchecked.is_empty()),
        anchor,
        problems,
        problem_count,
        unchecked,
        manifests,
    })
}

fn check_options(options: &VerifyOptions) -> Result<()> {
    if options.public_key.is_some() && options.anchor.is_none() {
        return Err(Error::invalid("a public key needs an anchor to check"));
    }
    let Some(room) = &options.room else { return Ok(()) };
    check_name("room name", room)?;
    match options.archives.iter().find(|path| claimed_room(path).is_some_and(|claimed| claimed != *room)) {
        Some(path) => Err(Error::invalid(format_args!("{} is not an archive of {}", path.display(), excerpt(room)))),
        None => Ok(()),
    }
}

async fn verify_store(
    store: &Store,
    room: Option<&str>,
    prefixes: Prefixes,
    filed: BTreeSet<String>,
    progress: Progress<'_>,
) -> Result<Tally> {
    let mut by_part = BTreeMap::<_, Prefixes>::new();
    for (name, prefix) in prefixes {
        by_part.entry(store.key(&name).part).or_default().insert(name, prefix);
    }
    let (mut parts, ids) = match room.map(|room| store.key(room)) {
        Some(key) => (key.part..key.part + 1, key.id..=key.id),
        None => (0..i64::from(store.partitions()), i64::MIN..=i64::MAX),
    };
    let (filed, read) = (Arc::new(filed), Arc::new(AtomicU64::new(0)));
    let (mut tasks, mut tally) = (JoinSet::new(), Tally::default());
    while !(parts.is_empty() && tasks.is_empty()) {
        for part in parts.by_ref().take(PARTITIONS_AT_ONCE - tasks.len()) {
            let (prefixes, filed) = (by_part.remove(&part).unwrap_or_default(), filed.clone());
            let partition =
                Partition { store: store.clone(), part, ids: ids.clone(), prefixes, filed, read: read.clone() };
            tasks.spawn(partition.verify());
        }
        if let Ok(Some(done)) = tokio::time::timeout(PROGRESS_EVERY, tasks.join_next()).await {
            tally.add(done.map_err(|stopped| Error::Unavailable(stopped.to_string()))??);
        }
        progress(read.swap(0, Ordering::Relaxed));
    }
    match room {
        // Only the caller knows the name of a room whose row is gone.
        Some(room) => tally.problems.iter_mut().for_each(|problem| _ = problem.room.get_or_insert_with(|| room.into())),
        None => strays(store).await?.into_iter().for_each(|problem| tally.report(problem)),
    }
    Ok(tally)
}

fn caveat(anchor: Option<&AnchorUsed>, has_store: bool, has_unchecked: bool) -> Option<String> {
    let mut sentences = Vec::new();
    match anchor {
        None => sentences.push(
            "Without an anchor, a rewrite with recomputed hashes, a truncation or a dropped room would not show."
                .into(),
        ),
        Some(anchor) => {
            match anchor.newer_records {
                0 => {}
                1 => sentences.push("1 record is newer than the anchor, which does not vouch for it.".into()),
                newer => {
                    sentences.push(format!("{newer} records are newer than the anchor, which does not vouch for them."))
                }
            }
            match anchor.public_key {
                _ if anchor.signer_checked => {}
                Some(_) => sentences.push("The anchor's signer was not checked, since no public key was given.".into()),
                None => sentences.push("The anchor is unsigned, so who made it was not checked.".into()),
            }
        }
    }
    if has_store && has_unchecked {
        sentences.push("Until its file is given, an archived room cannot be told from a deleted one.".into());
    }
    if !has_store {
        sentences.push("There is no database, so the files were compared with no marker.".into());
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
