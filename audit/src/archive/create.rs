use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use roomlog_core::{Error, Hash, Head, Result, Span};
use roomlog_event_store::{
    ARTEFACT, Detail, Progress, RecordedErasure, RoomData, Store, delete_room_data, history_line,
};
use sha2::{Digest, Sha256};

use super::file::{Extra, FORMAT, FORMAT_VERSION, Item, Manifest, Reader};
use crate::new_file::{NewFile, unwritable};

/// With the longest names, this many take about half of a manifest's bytes.
const ERASURES_LISTED: usize = 500;

/// What archiving did.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Created {
    /// What the file holds.
    #[serde(flatten)]
    pub manifest: Manifest,
    /// Its size.
    pub bytes: u64,
}

/// Writes a room to a new file, syncs it, reads it back, and only then removes the room, leaving a marker.
///
/// Cut short at any point, it has lost nothing, and running it again finishes it. Unless `force`, it refuses a room
/// that is in play, or that one of `owners` objects to archiving.
pub async fn create(
    store: &Store,
    owners: &[&dyn RoomData],
    room: &str,
    path: &Path,
    force: bool,
    progress: Progress<'_>,
) -> Result<Created> {
    let marker = store
        .rooms()
        .marker(store.key(room))
        .await?
        .filter(|_| path.exists());
    let head = match &marker {
        Some(marker) => marker.clone(),
        None => store.head(room).await?,
    };
    if marker.is_none() && !force {
        check_not_in_play(&head)?;
        check_no_objection(store, owners, &head).await?;
    }
    let failed = |error| unwritable(path, error);
    let is_new = !path.exists();
    if is_new {
        write(store, owners, &head, path, progress).await?;
    }

    let (manifest, read_back) =
        Reader::open(path, |name, cartridge| store.room(name, cartridge))?.check()?;
    let same_head = (&read_back.room, read_back.position, read_back.hash)
        == (&head.room, head.position, head.hash);
    if !same_head || !(is_new || marker.is_some() || holds_all(store, &head, path).await?) {
        return Err(Error::invalid(format_args!(
            "{} exists, and is not an archive of {} as it is now",
            path.display(),
            head.room
        )));
    }
    let sync = || {
        File::open(path)?
            .sync_all()
            .and(File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all())
    };
    sync().map_err(failed)?;
    let marker = match marker {
        Some(marker) => marker,
        None => store
            .markers()
            .archive(&head)
            .await
            .map_err(|error| match error {
                Error::Conflict { .. } => {
                    // Only a file that this run made, of a room that is certainly still there.
                    let _ = is_new.then(|| std::fs::remove_file(path));
                    Error::invalid(format_args!(
                        "{} is in use, and was not archived",
                        head.room
                    ))
                }
                other => other,
            })?,
    };
    delete_room_data(store, owners, &marker).await?;
    Ok(Created {
        manifest,
        bytes: path.metadata().map_err(failed)?.len(),
    })
}

/// Personal texts and blobs are outside the head's hash, so a file from an earlier run is compared line by line.
async fn holds_all(store: &Store, head: &Head, path: &Path) -> Result<bool> {
    let mut file = Reader::open(path, |name, cartridge| store.room(name, cartridge))?;
    let mut next_filed = || match file.next()? {
        Some(Item::Record(record)) => history_line(&head.room, &record).map(Some),
        Some(Item::Blob(blob)) => to_line(&Extra::Blob(blob)).map(Some),
        Some(Item::Diagnostic(_)) | None => Ok(None),
    };
    let mut same = true;
    let compare = |line| next_filed().map(|filed| same &= filed == Some(line));
    records_and_blobs(store, head, &|_| {}, compare).await?;
    Ok(same && next_filed()?.is_none())
}

/// A host that takes the room after this look raises its epoch, which stops the archiving too.
fn check_not_in_play(head: &Head) -> Result<()> {
    let sign_of_play = match (&head.owner, head.next_due) {
        (Some(host), _) => {
            format!("the host {host} has loaded it, or stopped without letting it go")
        }
        (None, Some(due)) => format!("it has a timer that is due at {due}"),
        (None, None) => return Ok(()),
    };
    Err(Error::invalid(format_args!(
        "{} is in play: {sign_of_play}. To archive it anyway, use --force",
        head.room
    )))
}

async fn check_no_objection(store: &Store, owners: &[&dyn RoomData], head: &Head) -> Result<()> {
    for owner in owners {
        if let Some(objection) = owner.objection(store, head).await? {
            return Err(Error::invalid(format_args!(
                "{objection}. To archive it anyway, use --force"
            )));
        }
    }
    Ok(())
}

async fn manifest(store: &Store, owners: &[&dyn RoomData], head: &Head) -> Result<Manifest> {
    let mut artefacts = BTreeMap::<_, BTreeSet<_>>::from([(
        "roomlog".to_owned(),
        [env!("CARGO_PKG_VERSION").to_owned()].into(),
    )]);
    for version in store.inspector().cartridge_versions(head.room.key).await? {
        artefacts
            .entry("cartridge".into())
            .or_default()
            .insert(version);
    }
    for noted in store
        .blobs()
        .of_rooms(&[head.room.key], Some(ARTEFACT))
        .await?
        .remove(0)
    {
        let (name, version) = noted.key.rsplit_once(' ').unwrap_or((&noted.key, ""));
        artefacts
            .entry(name.into())
            .or_default()
            .insert(version.into());
    }
    Ok(Manifest {
        format: FORMAT.into(),
        format_version: FORMAT_VERSION,
        room: head.room.name.to_string(),
        cartridge: head.room.cartridge.to_string(),
        position: head.position,
        at: head.at,
        hash: head.hash,
        time: head.time,
        next_due: head.next_due,
        created: store.now(),
        artefacts,
        tables: owners
            .iter()
            .flat_map(|owner| owner.tables())
            .map(|(table, policy)| ((*table).into(), *policy))
            .collect(),
        erasures: erasures(store, head).await?,
    })
}

/// The latest erasures of the subjects who have null texts in the room.
async fn erasures(store: &Store, head: &Head) -> Result<Vec<RecordedErasure>> {
    let mut erasures = Vec::new();
    for subject in store.subjects().erased_in(head.room.key).await? {
        erasures.extend(store.erasures().of_subject(&subject).await?.pop());
    }
    erasures.sort_by_key(|erasure| Reverse(erasure.time));
    erasures.truncate(ERASURES_LISTED);
    Ok(erasures)
}

async fn write(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    path: &Path,
    progress: Progress<'_>,
) -> Result<()> {
    let (file, failed) = (
        NewFile::start(path, ".roomlog-archive-")?,
        |error: io::Error| unwritable(path, error),
    );
    let mut output = BufWriter::new(GzEncoder::new(
        file.handle(),
        flate2::Compression::default(),
    ));
    let mut digest = Sha256::new();
    let lines = contents(store, owners, head, progress, |line| {
        let line = line + "\n";
        digest.update(&line);
        output.write_all(line.as_bytes()).map_err(failed)
    });
    lines.await?;
    let end = to_line(&Extra::End(Hash(digest.finalize().into())))?;
    writeln!(output, "{end}").map_err(failed)?;
    output
        .into_inner()
        .map_err(io::IntoInnerError::into_error)
        .and_then(GzEncoder::finish)
        .map_err(failed)?;
    file.finish()
}

async fn contents(
    store: &Store,
    owners: &[&dyn RoomData],
    head: &Head,
    progress: Progress<'_>,
    mut line: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    line(to_line(&manifest(store, owners, head).await?)?)?;
    records_and_blobs(store, head, progress, &mut line).await?;
    let mut diagnostics = store
        .diagnostics()
        .of_room(head.room.key)
        .await?
        .into_iter();
    diagnostics.try_for_each(|diagnostic| line(to_line(&Extra::Diagnostic(diagnostic))?))
}

async fn records_and_blobs(
    store: &Store,
    head: &Head,
    progress: Progress<'_>,
    mut line: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let room = &head.room;
    let mut pages = store.journal().pages(
        vec![Span {
            room: room.clone(),
            first: 1,
            last: head.position,
        }],
        Detail::Whole,
    );
    while let Some(page) = pages.next().await? {
        let mut records = page.records().collect::<Result<Vec<_>>>()?;
        store.texts().attach_own(room.key, &mut records).await?;
        records
            .iter()
            .try_for_each(|record| line(history_line(room, record)?))?;
        progress(page.count());
    }
    store
        .blobs()
        .of_rooms(&[room.key], None)
        .await?
        .remove(0)
        .into_iter()
        .try_for_each(|blob| line(to_line(&Extra::Blob(blob))?))
}

fn to_line(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::invalid)
}
