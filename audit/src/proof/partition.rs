//! Verifying the rooms of one partition while others write to them.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use roomlog_core::{Result, RoomKey};
use roomlog_event_store::Store;

use super::chain::check_row_against_anchor;
use super::deletions::{BACK_AGAIN, is_anchored};
use super::findings::AuditFindings;
use super::options::Purpose;
use super::prefix::{Prefix, Prefixes};
use super::report::Problem;
use super::room_checker::{CheckedRoom, RoomChecker};
use super::row::{LiveRoom, RoomRow};

/// What the tasks of one verification share.
pub(super) struct SharedContext {
    pub store: Store,
    pub purpose: Purpose,
    /// Rooms that an archive file has accounted for.
    pub rooms_in_files: BTreeSet<String>,
    /// Rooms that are not to be verified.
    pub left_out: BTreeSet<String>,
    /// For the caller's progress.
    pub records_read: AtomicU64,
}

impl SharedContext {
    pub fn new(store: Store, purpose: Purpose) -> Self {
        Self {
            store,
            purpose,
            rooms_in_files: BTreeSet::new(),
            left_out: BTreeSet::new(),
            records_read: AtomicU64::new(0),
        }
    }
}

/// One task's work. It owns all that it needs.
pub(super) struct PartitionTask {
    context: Arc<SharedContext>,
    part: i64,
    ids: RangeInclusive<i64>,
    /// What the anchor says of this partition's rooms. Each is taken out as its row is met.
    prefixes: Prefixes,
}

impl PartitionTask {
    pub fn for_partition(context: Arc<SharedContext>, part: i64, prefixes: Prefixes) -> Self {
        Self {
            context,
            part,
            ids: i64::MIN..=i64::MAX,
            prefixes,
        }
    }

    pub fn for_room(context: Arc<SharedContext>, key: RoomKey, prefixes: Prefixes) -> Self {
        Self {
            context,
            part: key.part,
            ids: key.id..=key.id,
            prefixes,
        }
    }

    pub async fn verify(mut self) -> Result<AuditFindings> {
        let mut findings = AuditFindings::default();
        let mut first_id = *self.ids.start();
        let last_id = *self.ids.end();
        loop {
            let rows = RoomRow::page(&self.context.store, self.part, first_id..=last_id).await?;
            let Some(reached) = rows.last().map(RoomRow::id) else {
                break;
            };
            self.verify_rows(rows, &mut findings).await?;
            if reached >= last_id {
                break;
            }
            first_id = reached + 1;
        }

        self.report_missing_rows(&mut findings).await?;
        Ok(findings)
    }

    async fn verify_rows(
        &mut self,
        rows: Vec<RoomRow>,
        findings: &mut AuditFindings,
    ) -> Result<()> {
        let mut live = Vec::new();
        for row in rows {
            let name = row.room.name.as_str();
            if self.context.left_out.contains(name) {
                continue;
            }
            let anchored = self.prefixes.remove(name);
            if let Some(problem) = row.flaw(&self.context.store) {
                findings.report(problem);
            } else if row.is_deleted() {
                self.note_deletion(&row, anchored.as_ref(), findings)
                    .await?;
            } else if anchored.as_ref().is_some_and(|one| one.deleted.is_some()) {
                findings.report(row.problem(None, BACK_AGAIN));
            } else if row.is_marker() {
                self.note_marker(&row, anchored.as_ref(), findings);
            } else {
                live.push(LiveRoom { row, anchored });
            }
        }

        let checker = RoomChecker {
            store: &self.context.store,
            purpose: self.context.purpose,
            records_read: &self.context.records_read,
        };
        for mut checked in checker.check(live).await? {
            let removed_meanwhile = checker.confirm(&mut checked).await?;
            let anchored = checked.room.anchored.as_ref();
            match removed_meanwhile {
                Some(row) if row.is_deleted() => {
                    self.note_deletion(&row, anchored, findings).await?;
                }
                Some(marker) => self.note_marker(&marker, anchored, findings),
                None => self.note_room(checked, findings),
            }
        }
        Ok(())
    }

    fn note_room(&self, checked: CheckedRoom, findings: &mut AuditFindings) {
        let CheckedRoom { room, texts, .. } = &checked;
        let anchored_position = match &room.anchored {
            Some(anchored) => anchored.head.position,
            None => 0,
        };
        findings.rooms += 1;
        findings.records += checked.passed;
        findings.newer_records += checked.passed.saturating_sub(anchored_position);
        if let Some(problem) = checked.problem {
            findings.report(problem);
            return;
        }

        if texts.has_unvouched(anchored_position) {
            findings.unvouched_rooms += 1;
        }

        let name = room.row.room.name.to_string();
        let mut null_texts = texts.null_since_stored();
        if let Some(anchored) = room.anchored_texts() {
            null_texts.extend(texts.null_since(anchored));
        }
        if !null_texts.is_empty() {
            findings.null_texts.push((name.clone(), null_texts));
        }

        if let Purpose::Anchor { erasures } = self.context.purpose {
            let prefix = Prefix {
                head: room.row.link(),
                earlier: Vec::new(),
                archived: false,
                deleted: None,
                cartridge: Some(room.row.room.cartridge.to_string()),
                texts: Some(texts.to_anchor(erasures)),
            };
            findings.new_prefixes.insert(name, prefix);
        }
    }

    fn note_marker(
        &self,
        marker: &RoomRow,
        anchored: Option<&Prefix>,
        findings: &mut AuditFindings,
    ) {
        let name = marker.room.name.to_string();
        if self.context.rooms_in_files.contains(&name) {
            return;
        }

        if let Err(problem) = check_row_against_anchor(marker, anchored) {
            findings.report(problem);
        }
        if let Purpose::Anchor { .. } = self.context.purpose {
            let prefix = Prefix::of_marker(marker.link(), &marker.room.cartridge, anchored);
            findings.new_prefixes.insert(name.clone(), prefix);
        }
        findings.unchecked.push(name);
    }

    async fn note_deletion(
        &self,
        row: &RoomRow,
        anchored: Option<&Prefix>,
        findings: &mut AuditFindings,
    ) -> Result<()> {
        let Some(recorded) = self.context.store.deletions().of(row.room.key).await? else {
            findings.report(row.problem(None, "the room's row is malformed"));
            return Ok(());
        };
        if let Purpose::Anchor { .. } = self.context.purpose {
            let name = row.room.name.to_string();
            findings
                .new_prefixes
                .insert(name, Prefix::from(&recorded.deletion));
        }

        match anchored {
            Some(anchored) if is_anchored(&recorded.deletion, anchored) => {
                findings.anchored_deletions += 1;
            }
            Some(anchored) if anchored.deleted.is_some() => {
                findings.report(row.problem(None, BACK_AGAIN));
            }
            _ => {
                if let Err(problem) = check_row_against_anchor(row, anchored) {
                    findings.report(problem);
                }
                findings.deletions.push(recorded);
            }
        }
        Ok(())
    }

    async fn report_missing_rows(&self, findings: &mut AuditFindings) -> Result<()> {
        let store = &self.context.store;
        let mut orphans = store
            .inspector()
            .orphans(self.part, self.ids.clone())
            .await?;
        for name in &self.context.left_out {
            orphans.remove(&store.key(name).id);
        }

        for (name, anchored) in &self.prefixes {
            // No export carries an empty room, and an anchor of the first format says nothing of
            // one but its name.
            let says_nothing = anchored.head.position == 0 && anchored.cartridge.is_none();
            // Nor does one carry a deleted room.
            let may_be_absent = says_nothing
                || anchored.deleted.is_some()
                || self.context.rooms_in_files.contains(name);
            let has_left_rows = orphans.remove(&store.key(name).id);
            if has_left_rows || !may_be_absent {
                let cause = "the room is in the anchor, but gone from the database";
                findings.report(Problem::new(Some(name), None, cause));
            }
        }

        for id in orphans {
            let cause = format!(
                "the row of the room with id {id} is gone, but records or feed entries of it are \
                 left"
            );
            findings.report(Problem::new(None, None, cause));
        }
        Ok(())
    }
}
