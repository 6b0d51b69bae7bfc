//! Following the feeds for one build: which partitions get a turn, and when it has caught up.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::Result;
use roomlog_event_store::{Cursor, Lease, LeaseSet, Progress, Step, WorkerOptions};
use tokio::time::Instant;

use super::backlog::BuildBacklog;
use super::context::BuildContext;
use super::turn::{self, FeedPass, TurnOutcome, TurnStart};
use crate::builds::catalog::Build;
use crate::builds::lifecycle;

/// Partitions that are worked on at once, so that the database and this process both have work.
const CONCURRENT_TURNS: usize = 4;

/// A step ends after about this long, so that a rebuild does not hold up the builds that are being
/// read.
const STEP_TIME: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Follower {
    context: BuildContext,
    lease_set: LeaseSet,
    lease_term: Duration,
    /// Those that are unfinished, by partition.
    passes: BTreeMap<i64, FeedPass>,
    /// The partition that had the last turn.
    last_turn: i64,
    /// The feeds' ends when this worker started. It is not idle until every partition, whoever
    /// holds it, is past them.
    ends_at_start: Option<Vec<Cursor>>,
    /// A build that gets past these within a lease's term has caught up.
    recent_ends: Option<RecentEnds>,
}

#[derive(Debug)]
struct RecentEnds {
    ends: Vec<Cursor>,
    noted_at: Instant,
}

impl Follower {
    pub fn new(context: BuildContext, job: &str, options: WorkerOptions) -> Self {
        Self {
            lease_set: LeaseSet::new(context.store.leases(), job, options),
            lease_term: options.lease,
            context,
            passes: BTreeMap::new(),
            last_turn: -1,
            ends_at_start: None,
            recent_ends: None,
        }
    }

    /// Does a batch in each partition that has work, as far as time allows. `ends` was read before
    /// this call.
    pub async fn step(
        &mut self,
        build: &Build,
        ends: &[Cursor],
        progress: Progress<'_>,
    ) -> Result<Step> {
        let mut leases = self.lease_set.share().await?;
        let started = Instant::now();
        self.passes.retain(|_, pass| leases.contains(&pass.lease));

        let mut backlog = BuildBacklog::read(self.context.store.db(), build.id, ends).await?;
        let mut step = self.idle_or_waiting(&leases, &backlog);

        leases
            .retain(|lease| backlog.has_work(lease.part) || self.passes.contains_key(&lease.part));
        // Round robin, from where the last step stopped.
        leases.sort_by_key(|lease| (lease.part <= self.last_turn, lease.part));
        for (nth, group) in leases.chunks(CONCURRENT_TURNS).enumerate() {
            if nth > 0 && started.elapsed() >= STEP_TIME {
                step = Step::Worked;
                break;
            }
            let finished = self.take_turns(group, &mut backlog, progress).await?;
            if !finished {
                step = Step::Worked;
            }
        }

        if build.is_waiting() {
            if self.has_caught_up(&backlog) {
                lifecycle::complete(self.context.store.db(), build).await?;
            } else {
                step = step.and(Step::Waiting);
            }
        }
        Ok(step)
    }

    pub async fn leave(mut self) -> Result<()> {
        self.lease_set.leave().await
    }

    /// What the step comes to if this worker finishes its own partitions.
    fn idle_or_waiting(&mut self, held: &[Lease], backlog: &BuildBacklog) -> Step {
        let goals = self
            .ends_at_start
            .get_or_insert_with(|| backlog.ends.to_vec());
        for (part, goal) in (0..).zip(goals.iter()) {
            let is_held = held.iter().any(|lease| lease.part == part);
            if !is_held && backlog.has_work_before(part, *goal) {
                return Step::Waiting;
            }
        }

        Step::Idle {
            due_in: backlog.next_retry(),
        }
    }

    /// Gives these partitions a turn each, at once. Returns whether all reached their feeds' ends.
    async fn take_turns(
        &mut self,
        leases: &[Lease],
        backlog: &mut BuildBacklog<'_>,
        progress: Progress<'_>,
    ) -> Result<bool> {
        let mut turns = Vec::new();
        for lease in leases {
            let start = match self.passes.remove(&lease.part) {
                Some(pass) => TurnStart::Resume(pass),
                None => TurnStart::Begin(lease.clone(), backlog.cursor(lease.part)),
            };
            let due = backlog.due_rooms(lease.part);
            turns.push(turn::take(&self.context, start, due, progress));
        }
        let outcomes = self.lease_set.renewing(join_all(turns)).await;

        let mut at_their_ends = 0;
        for (lease, outcome) in leases.iter().zip(outcomes) {
            match outcome? {
                TurnOutcome::Reached(cursor) if cursor.feed >= backlog.end(lease.part).feed => {
                    backlog.advance(lease.part, cursor);
                    at_their_ends += 1;
                }
                TurnOutcome::Unfinished(pass) => {
                    self.passes.insert(lease.part, pass);
                }
                TurnOutcome::LeaseLost => self.lease_set.lost(lease),
                TurnOutcome::Reached(_) | TurnOutcome::Rewound => {}
            }
        }

        self.last_turn = leases[leases.len() - 1].part;
        Ok(at_their_ends == leases.len())
    }

    /// Under load no moment has every partition at its end, so it is enough to be past where they
    /// all were a short while ago.
    fn has_caught_up(&mut self, backlog: &BuildBacklog) -> bool {
        let recent = match self.recent_ends.take() {
            Some(recent) if recent.noted_at.elapsed() < self.lease_term => recent,
            _ => RecentEnds {
                ends: backlog.ends.to_vec(),
                noted_at: Instant::now(),
            },
        };
        if backlog.is_past(backlog.ends) || backlog.is_past(&recent.ends) {
            return true;
        }

        self.recent_ends = Some(recent);
        false
    }
}
