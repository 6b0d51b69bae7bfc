use std::collections::HashMap;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::db::{Rows, sql};
use crate::{
    At, Cartridge, Checkout, Detail, Error, Hash, Head, Record, Result, Room, RoomState, Span,
    Store, Time, Tree,
};

/// Told how many more units of long work are done.
pub type Progress<'a> = &'a (dyn Fn(u64) + Sync);

/// An address that is known to exist and to end a commit: a valid target for a checkout, a snapshot or a read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Point {
    /// The address, as it was asked for.
    pub at: At,
    /// The hash of the event there; zeros at the start.
    pub hash: Hash,
    /// That event's time and the version of the rules that wrote it; none at the start.
    pub written: Option<(Time, SmolStr)>,
}

impl Point {
    /// The address `at`, given the event there, or none for the start. There is no point inside a commit.
    pub fn after(at: At, event: Option<&Record>) -> Option<Self> {
        let (hash, written) = event
            .map(|event| (event.hash, (event.time, event.cartridge_version.clone())))
            .unzip();
        event.is_none_or(Record::ends_commit).then(|| Self {
            at,
            hash: hash.unwrap_or_default(),
            written,
        })
    }
}

impl Store {
    /// The room's branches as of `head`.
    pub async fn tree(&self, head: &Head) -> Result<Tree> {
        self.trees(std::slice::from_ref(head)).await?.remove(0)
    }

    /// The branches of rooms of one partition, in the same order, by at most one query. A damaged room fails alone.
    pub async fn trees(&self, heads: &[Head]) -> Result<Vec<Result<Tree>>> {
        let branched: Vec<_> = heads.iter().filter(|head| head.at.branch > 1).collect();
        let mut checkouts = HashMap::new();
        if let Some(first) = branched.first() {
            let query = sql("SELECT wanted.room, (
                    SELECT string_agg(concat_ws(' ', position, data), '\n') FROM (
                        SELECT position, data FROM roomlog_records {sqlite: INDEXED BY roomlog_checkouts}
                        WHERE part = $1 AND room = wanted.room AND type = 'roomlog.Checkout' AND branch <= wanted.branch
                        ORDER BY branch
                    ) AS checkouts
                 ) FROM {rows} AS wanted");
            let wanted = Rows::default()
                .integer("room", branched.iter().map(|head| head.room.key.id))
                .integer("branch", branched.iter().map(|head| head.at.branch));
            checkouts.extend(
                self.db()
                    .read::<(i64, Option<String>)>(query.bind(first.room.key.part).rows(wanted))
                    .await?,
            );
        }
        let tree = |head: &Head| {
            let lines = checkouts
                .get(&head.room.key.id)
                .and_then(Option::as_deref)
                .unwrap_or("")
                .lines();
            // A line that does not parse leaves a branch out, which `Tree::new` notices.
            let mut checkouts: Vec<_> = lines.filter_map(parse_checkout).collect();
            checkouts.sort_unstable();
            Tree::new(head, checkouts)
        };
        Ok(heads.iter().map(tree).collect())
    }

    /// The record at a position that the room has reached.
    pub async fn record(&self, room: &Arc<Room>, position: u64) -> Result<Record> {
        let page = self
            .pages(
                vec![Span {
                    room: room.clone(),
                    first: position,
                    last: position,
                }],
                Detail::Whole,
            )
            .next()
            .await?;
        page.and_then(|page| page.records().next())
            .unwrap_or_else(|| Err(room.damaged(position, "the record is missing")))
    }

    /// Checks that `at` exists and is not inside a commit.
    pub async fn point(&self, tree: &Tree, at: At) -> Result<Point> {
        let end = self.commit_end(tree, at).await?;
        match end.at.seq - at.seq {
            0 => Ok(end),
            _ => Err(Error::invalid(format_args!(
                "{at} of {} is inside a commit, which ends at {}",
                tree.room(),
                end.at
            ))),
        }
    }

    /// The end of the commit that holds the event `at`.
    pub async fn commit_end(&self, tree: &Tree, at: At) -> Result<Point> {
        tree.check(at)?;
        if at.seq == 0 {
            return Ok(Point {
                at,
                hash: Hash::default(),
                written: None,
            });
        }
        let mut record = self.record(tree.room(), tree.position(at)).await?;
        let end = at.with_seq(
            at.seq
                + u64::from(
                    record
                        .commit_size
                        .saturating_sub(record.commit_index.saturating_add(1)),
                ),
        );
        if end != at {
            let cut_short = |_| {
                tree.room()
                    .damaged(record.position, "the commit is cut short")
            };
            tree.check(end).map_err(cut_short)?;
            record = self.record(tree.room(), tree.position(end)).await?;
        }
        Ok(Point {
            at: end,
            hash: record.hash,
            written: Some((record.time, record.cartridge_version)),
        })
    }

    /// Folds the lineage of `to` into `state`, which is at an earlier point of that lineage.
    pub async fn replay(
        &self,
        tree: &Tree,
        state: &mut RoomState,
        to: At,
        progress: Progress<'_>,
    ) -> Result<()> {
        tree.check(to)?;
        let mut pages = self.pages(tree.lineage(to, state.seq()), Detail::Payload);
        while let Some(page) = pages.next().await? {
            for payload in page.payloads() {
                let (kind, version, data) = payload?;
                let folded = state.fold(kind, version, data);
                folded.map_err(|cause| {
                    tree.room()
                        .unreadable(tree.original(to.with_seq(state.seq())), cause)
                })?;
            }
            progress(page.count());
        }
        Ok(())
    }

    /// The state at `at`, by replay from the start.
    pub async fn state_at(&self, head: &Head, cartridge: &Cartridge, at: At) -> Result<RoomState> {
        let (tree, mut state) = (self.tree(head).await?, RoomState::new(cartridge));
        if at != head.at {
            self.point(&tree, at).await?;
        }
        self.replay(&tree, &mut state, at, &|_| {}).await?;
        Ok(state)
    }
}

fn parse_checkout(line: &str) -> Option<(u64, At)> {
    let (position, data) = line.split_once(' ')?;
    Some((
        position.parse().ok()?,
        serde_json::from_str::<Checkout>(data).ok()?.to,
    ))
}
