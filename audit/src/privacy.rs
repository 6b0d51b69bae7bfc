//! One subject's data: exporting it, and erasing their personal texts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use roomlog_core::{At, Error, Refusal, Result, Time, check_name};
use roomlog_event_store::{
    DocumentName, Progress, RecordedErasure, Store, TextPage, scrub_erased_texts,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::archive::{self, ArchiveManifest};

/// Texts that one query reads.
const TEXTS_AT_ONCE: usize = 64;

/// What no erasure can reach, apart from the files of rooms that are archived now.
const BEYOND_REACH: [&str; 5] = [
    "exports made earlier",
    "any other archive file that was not given to --archives, such as a restored room's",
    "backups and replicas of the database, and on PostgreSQL its write-ahead log",
    "what subscriptions, event streams and players' screens were sent",
    "the subject's id, which records keep as their actor",
];

/// One of a subject's personal texts.
#[derive(Clone, Debug, Serialize)]
pub struct Text {
    /// Its room.
    pub room: String,
    /// The event that brought it.
    pub at: At,
    /// That event's time.
    pub time: Time,
    /// That event's type, as stored.
    #[serde(rename = "type")]
    pub kind: String,
    /// The text; null once erased.
    pub value: Option<Box<RawValue>>,
    #[serde(skip)]
    page: TextPage,
}

/// A page of a subject's texts, on all branches, after the last one of the page before.
pub async fn texts(store: &Store, subject: &str, after: Option<&Text>) -> Result<Vec<Text>> {
    check_name("subject", subject)?;

    let mut previous = after.map(|after| after.page);
    while let Some(page) = store
        .erasures()
        .text_page(subject, previous, TEXTS_AT_ONCE)
        .await?
    {
        // A room that is half archived has texts left, which may fill a page.
        let texts = texts_in(store, subject, page).await?;
        if !texts.is_empty() {
            return Ok(texts);
        }
        previous = Some(page);
    }
    Ok(Vec::new())
}

async fn texts_in(store: &Store, subject: &str, page: TextPage) -> Result<Vec<Text>> {
    let texts = store.subjects().texts(subject, page).await?;
    let texts = texts.into_iter().map(|text| Text {
        room: text.room,
        at: text.at,
        time: text.time,
        kind: text.kind,
        value: text.value,
        page,
    });
    Ok(texts.collect())
}

/// A document in an archive file.
#[derive(Clone, Debug, Serialize)]
pub struct ArchivedDocument {
    /// The file.
    pub file: PathBuf,
    /// Its room's name.
    pub room: String,
    /// The document's.
    pub name: String,
}

/// What an erasure did, or would do.
#[derive(Clone, Debug, Serialize)]
pub struct Erasure {
    /// The subject.
    pub subject: String,
    /// False for a dry run.
    pub erased: bool,
    /// The texts that were not erased already.
    pub texts: u64,
    /// The rooms that they are in.
    pub rooms: Vec<String>,
    /// The archive files that held any.
    pub files: Vec<PathBuf>,
    /// How many they held.
    pub archived_texts: u64,
    /// Archived rooms whose files were not given. Restoring one drops the subject's text.
    pub archived_rooms: Vec<String>,
    /// The documents that they wrote in. Others' words may quote or continue theirs, so these are
    /// only named.
    pub documents: Vec<DocumentName>,
    /// The same in the archive files that were given.
    pub archived_documents: Vec<ArchivedDocument>,
    /// Whatever else it cannot reach.
    pub out_of_reach: Vec<&'static str>,
    /// Every erasure of the subject so far.
    pub history: Vec<RecordedErasure>,
}

/// Says what erasing a subject would do. Writes nothing.
pub async fn preview(store: &Store, subject: &str) -> Result<Erasure> {
    check_name("subject", subject)?;

    let counts = store.subjects().text_counts(subject).await?;
    Ok(Erasure {
        subject: subject.into(),
        erased: false,
        texts: counts.iter().map(|count| count.texts).sum(),
        rooms: counts.into_iter().map(|count| count.room).collect(),
        files: Vec::new(),
        archived_texts: 0,
        archived_rooms: store.subjects().archived_rooms().await?,
        documents: store.documents().written_by(subject).await?,
        archived_documents: Vec::new(),
        out_of_reach: BEYOND_REACH.into(),
        history: store.erasures().of_subject(subject).await?,
    })
}

/// Deletes a subject's texts and salts, records that `actor` did, and scrubs the storage. No hash
/// or state changes.
pub async fn erase(
    store: &Store,
    subject: &str,
    actor: &str,
    progress: Progress<'_>,
) -> Result<Erasure> {
    let mut erasure = preview(store, subject).await?;
    erasure.texts = store.erasures().erase(subject, actor, progress).await?;
    erasure.erased = true;

    if let Some(residue) = scrub_erased_texts(store.db()).await.map_err(not_scrubbed)? {
        erasure.out_of_reach.push(residue);
    }

    // A room may have been archived meanwhile.
    erasure.archived_rooms = store.subjects().archived_rooms().await?;
    erasure.history = store.erasures().of_subject(subject).await?;
    Ok(erasure)
}

impl Erasure {
    /// Whether there is any other trace of the subject. If there is none, the id may be mistyped.
    pub async fn is_of_known_subject(&self, store: &Store) -> Result<bool> {
        let has_texts = self.texts > 0 || self.archived_texts > 0;
        let has_documents = !self.documents.is_empty() || !self.archived_documents.is_empty();
        // Unless this is a dry run, it is in the history itself.
        let was_erased_before = self.history.len() > usize::from(self.erased);
        if has_texts || has_documents || was_erased_before {
            return Ok(true);
        }

        let rooms = store.search().rooms_of_actor(&self.subject, -1, 1).await?;
        Ok(!rooms.is_empty())
    }

    /// Does to these archive files what was done, or would be, to the database. A file that cannot
    /// be read or written is an error, once the others are done.
    pub async fn reach_archives(
        &mut self,
        store: &Store,
        paths: &[PathBuf],
        progress: Progress<'_>,
    ) -> Result<()> {
        let mut reached = BTreeSet::new();
        let mut faults = Vec::new();
        for path in paths {
            match self.reach_archive(store, path) {
                Ok(manifest) => {
                    // An earlier archive of the room leaves its latest one out of reach.
                    if is_latest_archive(store, &manifest).await? {
                        reached.insert(manifest.room);
                    }
                }
                Err(fault) => faults.push(format!("{}: {fault}", path.display())),
            }
            progress(1);
        }
        self.archived_rooms.retain(|room| !reached.contains(room));

        if faults.is_empty() {
            return Ok(());
        }
        Err(Error::invalid(format_args!(
            "these files may still hold the subject's text. Put them right, and erase again:\n{}",
            faults.join("\n")
        )))
    }

    fn reach_archive(&mut self, store: &Store, path: &Path) -> Result<ArchiveManifest> {
        // Replacing a link would leave the file itself as it was.
        let file = path.canonicalize().map_err(Error::invalid)?;
        let traces = archive::find_traces(store, &file, &self.subject)?;
        for name in traces.documents {
            self.archived_documents.push(ArchivedDocument {
                file: path.into(),
                room: traces.manifest.room.clone(),
                name,
            });
        }
        if traces.texts > 0 {
            if self.erased
                && let Some(erasure) = self.history.last()
            {
                archive::erase_texts(store, &file, erasure)?;
            }
            self.files.push(path.into());
            self.archived_texts += traces.texts;
        }
        Ok(traces.manifest)
    }
}

async fn is_latest_archive(store: &Store, manifest: &ArchiveManifest) -> Result<bool> {
    let key = store.key(&manifest.room);
    let marker = store.rooms().marker(key).await?;
    let has_latest_records = marker.is_some_and(|marker| marker.hash == manifest.hash);
    let documents_written = store.markers().documents_written(key).await?;
    Ok(has_latest_records && manifest.documents_written >= documents_written)
}

fn not_scrubbed(cause: Error) -> Error {
    let message = format!(
        "the texts now read as erased, but their bytes are still in the database's files: \
         {cause}. Put that right, and erase again"
    );
    match cause {
        Error::Refused(refusal) => Refusal { message, ..refusal }.into(),
        _ => Error::Unavailable(message),
    }
}
