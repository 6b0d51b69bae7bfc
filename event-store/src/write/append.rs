use std::sync::Arc;

use smol_str::SmolStr;

use super::group::Verdict;
use crate::db::{Dialect, Rows, sql};
use crate::text::excerpt;
use crate::{
    Append, At, Error, Hash, Refusal, RequestDigest, Result, RoomKey, Store, by_partition,
};

type ReceiptRow = (i64, String, i64, i64, i64, Vec<u8>, i64, Vec<u8>);

/// What a stored command came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The address of its commit's last record.
    pub at: At,
    /// That record's journal position.
    pub position: u64,
    /// That record's hash.
    pub hash: Hash,
    /// The number of records in the commit.
    pub records: u32,
    /// The digest of the request that it was stored for.
    pub request: RequestDigest,
}

impl Receipt {
    /// Accepts a repeat of the same request, and refuses another under the same id.
    pub fn repeated_by(self, command: &str, request: RequestDigest) -> Result<Self, Refusal> {
        if self.request == request {
            Ok(self)
        } else {
            Err(self.reused(command))
        }
    }

    pub(crate) fn reused(&self, command: &str) -> Refusal {
        let (command, at) = (excerpt(command), self.at);
        Refusal::new(
            "CommandIdReused",
            format_args!("the command id {command} was used for something else, at {at}"),
        )
    }

    /// The receipt of the commit that `last` ends.
    pub fn of(last: &crate::Record) -> Self {
        Self {
            at: last.at,
            position: last.position,
            hash: last.hash,
            records: last.commit_size,
            request: last.request,
        }
    }
}

/// How an append succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Appended {
    /// It is durable, and the room's head is the append's.
    Stored,
    /// Nothing was stored, because this command of the append already is, with this result.
    Repeated(SmolStr, Receipt),
}

/// An append that is on its way.
pub(crate) struct PendingAppend(Arc<Append>, Verdict);

impl Store {
    /// Stores the append if its room is still at the head that it was placed after, under the same epoch.
    ///
    /// Dropping the future does not withdraw the append.
    pub async fn append(&self, append: impl Into<Arc<Append>>) -> Result<Appended> {
        self.finish(self.submit(append.into()).await).await
    }

    pub(crate) async fn submit(&self, append: Arc<Append>) -> PendingAppend {
        PendingAppend(append.clone(), self.group.submit(append).await)
    }

    pub(crate) async fn finish(
        &self,
        PendingAppend(append, verdict): PendingAppend,
    ) -> Result<Appended> {
        match verdict
            .await
            .unwrap_or_else(|_| Err(Error::OutcomeUnknown("the store was shut down".into())))?
        {
            true => Ok(Appended::Stored),
            false => self.explain_loss(&append).await,
        }
    }

    /// The common path asks nothing but "stored or not". Only an append that lost pays to learn why.
    async fn explain_loss(&self, append: &Append) -> Result<Appended> {
        let room = &append.head.room;
        let firsts = || {
            append
                .records
                .iter()
                .filter(|record| record.commit_index == 0)
        };
        let known = self
            .receipts(
                firsts()
                    .map(|record| (room.key, record.command.as_str()))
                    .collect(),
            )
            .await?;
        if let Some((_, command, receipt)) = known.into_iter().next() {
            let request = firsts()
                .find(|record| record.command == command)
                .map(|record| record.request);
            let receipt = receipt.repeated_by(&command, request.unwrap_or_default())?;
            return Ok(Appended::Repeated(command, receipt));
        }
        match self.head(&room.name).await?.epoch == append.head.epoch {
            true => Err(Error::Conflict {
                room: room.name.clone(),
                expected: append.expected,
            }),
            false => Err(Error::Fenced(room.to_string())),
        }
    }

    /// The result of the command with this id, if the room has stored it on any branch.
    pub async fn receipt(&self, room: RoomKey, command: &str) -> Result<Option<Receipt>> {
        crate::check_name("command id", command)?;
        Ok(self
            .receipts(vec![(room, command)])
            .await?
            .pop()
            .map(|(_, _, receipt)| receipt))
    }

    /// The results of those commands that are stored.
    pub async fn receipts(
        &self,
        commands: Vec<(RoomKey, &str)>,
    ) -> Result<Vec<(RoomKey, SmolStr, Receipt)>> {
        let mut receipts = Vec::new();
        for (part, commands) in by_partition(commands, |(room, _)| *room) {
            let query = sql("SELECT last.room, last.command, last.branch, last.seq, last.position, last.hash,
                    CAST(last.commit_size AS BIGINT), last.request
                 FROM {rows} AS wanted
                 {each roomlog_records first BY roomlog_commands ON first.part = $1 AND first.room = wanted.room
                    AND first.command BETWEEN wanted.command AND wanted.command AND first.commit_index = 0
                    ORDER BY first.command}
                 {each roomlog_records last ON last.part = $1 AND last.room = first.room
                    AND last.position = first.position + first.commit_size - 1}");
            let wanted = Rows::default()
                .integer("room", commands.iter().map(|(room, _)| room.id))
                .text("command", commands.iter().map(|(_, command)| *command));
            let rows: Vec<ReceiptRow> = self.db().read(query.bind(part).rows(wanted)).await?;
            if !rows.is_empty() {
                self.await_standbys(part).await?;
            }
            receipts.extend(rows.into_iter().map(
                |(id, command, branch, seq, position, hash, records, request)| {
                    let receipt = Receipt {
                        at: At {
                            branch: branch as u32,
                            seq: seq as u64,
                        },
                        position: position as u64,
                        hash: Hash::from_stored(&hash),
                        records: records as u32,
                        request: RequestDigest::from_stored(&request),
                    };
                    (RoomKey { part, id }, command.into(), receipt)
                },
            ));
        }
        Ok(receipts)
    }

    /// Waits until the synchronous standbys, if there are any, have all that can be read now.
    ///
    /// A commit whose wait for them was cut short can be read though they lack it. A receipt for it would be an
    /// acknowledgement that a failover could lose. They get commits in order, so it is enough to make another.
    async fn await_standbys(&self, part: i64) -> Result<()> {
        if self.db().dialect() == Dialect::Postgres && !self.db().is_read_only() {
            let touch = sql("UPDATE roomlog_partitions SET feed = feed
                 WHERE part = $1 AND current_setting('synchronous_standby_names') <> ''");
            self.db().execute(touch.bind(part)).await?;
        }
        Ok(())
    }
}
