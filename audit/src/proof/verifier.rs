//! One verification: the anchor, then archive files, then the database, and last the erasures.

use std::collections::BTreeSet;
use std::mem;

use roomlog_core::text::excerpt;
use roomlog_core::{Code, Error, Result};
use roomlog_event_store::{Progress, RecordedErasure, Store};

use super::anchor_file::AnchorFile;
use super::archives::{VerifiedArchives, verify_files};
use super::caveat::caveat;
use super::database::verify_database;
use super::deletions::account_for;
use super::erasures::{ErasureIndex, check_null_texts, check_recorded};
use super::findings::AuditFindings;
use super::options::{Purpose, VerifyOptions};
use super::partition::SharedContext;
use super::prefix::Prefixes;
use super::report::{AnchorUsed, Problem, Verification};

/// A verification under way.
pub(super) struct Verifier<'a> {
    options: &'a VerifyOptions,
    /// Its prefixes have been moved to `prefixes`.
    anchor: Option<AnchorFile>,
    /// What the anchor says of the rooms in scope, until they are checked.
    prefixes: Prefixes,
    left_out: BTreeSet<String>,
    archives: VerifiedArchives,
    findings: AuditFindings,
}

impl<'a> Verifier<'a> {
    pub fn start(options: &'a VerifyOptions) -> Result<Self> {
        options.check()?;

        let mut findings = AuditFindings::default();
        let mut anchor = read_anchor(options, &mut findings)?;
        let mut prefixes = match &mut anchor {
            Some(anchor) => mem::take(&mut anchor.contents.prefixes),
            None => Prefixes::new(),
        };
        if let Some(room) = &options.room {
            prefixes.retain(|name, _| name == room);
        }

        Ok(Self {
            options,
            anchor,
            prefixes,
            left_out: BTreeSet::new(),
            archives: VerifiedArchives::default(),
            findings,
        })
    }

    /// Has these rooms passed over, and returns what the anchor says of them.
    pub fn leave_out(&mut self, rooms: &BTreeSet<String>) -> Prefixes {
        self.left_out.clone_from(rooms);

        let mut anchored = Prefixes::new();
        for room in rooms {
            if let Some(prefix) = self.prefixes.remove(room) {
                anchored.insert(room.clone(), prefix);
            }
        }
        anchored
    }

    pub fn anchored_erasures(&self) -> &[RecordedErasure] {
        match &self.anchor {
            Some(anchor) => &anchor.contents.erasures,
            None => &[],
        }
    }

    /// Those of the erasures that the anchor does not cover, oldest first.
    pub fn not_anchored(&self, mut erasures: Vec<RecordedErasure>) -> Vec<RecordedErasure> {
        let anchored = ErasureIndex::new(self.anchored_erasures());
        erasures.retain(|erasure| anchored.place_of(erasure).is_none());
        erasures.sort_by_key(|erasure| erasure.time);
        erasures
    }

    /// What a new anchor is to say of each room.
    pub fn take_new_prefixes(&mut self) -> Prefixes {
        mem::take(&mut self.findings.new_prefixes)
    }

    pub async fn check_files(
        &mut self,
        store: Option<&Store>,
        progress: Progress<'_>,
    ) -> Result<()> {
        self.archives = verify_files(
            store,
            self.options,
            &self.prefixes,
            &mut self.findings,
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
        let context = SharedContext {
            rooms_in_files: self.archives.rooms(),
            left_out: self.left_out.clone(),
            ..SharedContext::new(store.clone(), purpose)
        };
        let room = self.options.room.as_deref();
        let prefixes = mem::take(&mut self.prefixes);

        let findings = verify_database(context, room, prefixes, progress).await?;
        self.findings.add(findings);
        Ok(())
    }

    /// `recorded` is the database's erasures, read after all the rooms; none if there is no
    /// database.
    pub fn finish(mut self, recorded: Option<Vec<RecordedErasure>>) -> Result<Verification> {
        self.note_unchecked_rooms();
        if let Some(room) = &self.options.room
            && self.findings.is_empty()
        {
            let message = format!("there is no room named {}", excerpt(room));
            return Err(Error::NotFound(message));
        }

        let has_store = recorded.is_some();
        let erasures = self.check_erasures(recorded);
        let unanchored = mem::take(&mut self.findings.deletions);
        let (deletions, problems) =
            account_for(unanchored, &self.options.receipts, self.anchor.is_some());
        for problem in problems {
            self.findings.report(problem);
        }

        let anchor = self.anchor_used();
        let findings = self.findings;
        Ok(Verification {
            intact: findings.problem_count == 0 && findings.unchecked.is_empty(),
            rooms: findings.rooms,
            records: findings.records,
            anchored: anchor.is_some(),
            caveat: caveat(&findings, anchor.as_ref(), has_store),
            anchor,
            erasures,
            deletions,
            problems: findings.problems,
            problem_count: findings.problem_count,
            unchecked: findings.unchecked,
            manifests: self.archives.manifests,
        })
    }

    /// Adds the anchor's rooms that neither a database nor a file has answered for.
    fn note_unchecked_rooms(&mut self) {
        for (name, prefix) in mem::take(&mut self.prefixes) {
            if prefix.deleted.is_none() && !self.archives.has_room(&name) {
                self.findings.unchecked.push(name);
            }
        }
        self.findings.unchecked.sort_unstable();
    }

    /// Returns the erasures that the anchor does not cover; with no anchor, none.
    fn check_erasures(&mut self, recorded: Option<Vec<RecordedErasure>>) -> Vec<RecordedErasure> {
        let anchored = self.anchored_erasures();
        let mut problems = match &recorded {
            Some(recorded) => check_recorded(recorded, anchored),
            None => Vec::new(),
        };
        let recorded = recorded.unwrap_or_else(|| self.archives.erasures());
        let null_texts = &self.findings.null_texts;
        problems.extend(check_null_texts(null_texts, &recorded, anchored));
        for problem in problems {
            self.findings.report(problem);
        }

        if self.anchor.is_none() {
            return Vec::new();
        }
        self.not_anchored(recorded)
    }

    fn anchor_used(&self) -> Option<AnchorUsed> {
        let anchor = self.anchor.as_ref()?;
        Some(AnchorUsed {
            created: anchor.contents.created,
            digest: anchor.digest,
            previous: anchor.contents.previous,
            public_key: anchor.public_key,
            signer_checked: self.options.public_key.is_some(),
            newer_records: self.findings.newer_records,
        })
    }
}

/// An anchor that cannot be trusted is a problem to report, and verifying goes on without it.
fn read_anchor(
    options: &VerifyOptions,
    findings: &mut AuditFindings,
) -> Result<Option<AnchorFile>> {
    let Some(path) = &options.anchor else {
        return Ok(None);
    };
    let name = options
        .anchor_name
        .clone()
        .unwrap_or_else(|| path.display().to_string());
    match AnchorFile::read(path, &name, options.public_key) {
        Ok(anchor) => Ok(Some(anchor)),
        Err(refusal) if refusal.code == Code::UntrustedAnchor => {
            findings.report(Problem::new(None, None, refusal));
            Ok(None)
        }
        Err(refusal) => Err(refusal.into()),
    }
}
