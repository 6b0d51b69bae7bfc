//! Following the feeds for one build: which partitions get a turn, and when it has caught up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roomlog_core::Result;
use roomlog_event_store::{Cursor, Lease, LeaseSet, Progress, Step, WorkerOptions};
use tokio::time::Instant;

use super::backlog::BuildBacklog;
use super::combining::Combining;
use super::context::BuildContext;
use super::pass::FeedPass;
use super::turn::{Turn, TurnOutcome, TurnStart};
use crate::across::combiner::Combined;
use crate::builds::catalog::Build;
use crate::builds::lifecycle;

/// Partitions that are worked on at once, so that the database and this process both have work.
const CONCURRENT_TURNS: usize = 4;

/// A step ends after about this long, so that a rebuild does not hold up the builds that are being
/// read.
const STEP_TIME: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Follower {
    context: Arc<BuildContext>,
    lease_set: LeaseSet,
    lease_term: Duration,
    /// The passes that are unfinished, by partition.
    passes: BTreeMap<i64, Box<FeedPass>>,
    combining: Combining,
    /// Whether the last step left nothing to do.
    is_idle: bool,
    /// The partition that had the last turn.
    last_turn: i64,
    /// The feeds' ends when this worker started. It is not idle until every partition, whoever
    /// holds it, is past them.
    ends_at_start: Option<Vec<Cursor>>,
    /// A build that gets past these within a lease's term has caught up.
    recent_ends: Option<RecentEnds>,
    held_back: Option<HeldBack>,
}

/// A build that has caught up, but was found to lack archived rooms that it needs.
#[derive(Debug)]
struct HeldBack {
    build: Build,
    noted_at: Instant,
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
            context: Arc::new(context),
            passes: BTreeMap::new(),
            combining: Combining::default(),
            is_idle: false,
            held_back: None,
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
        self.is_idle = false;
        let mut leases = self.lease_set.share().await?;
        let started = Instant::now();
        self.passes.retain(|_, pass| leases.contains(&pass.lease));

        let db = self.context.store.db();
        let mut backlog = BuildBacklog::read(db, self.context.room_rows, ends).await?;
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
            let turns = self.take_turns(group, build, &mut backlog, progress);
            step = step.and(turns.await?);
        }

        let is_resting = leases.is_empty() && !backlog.is_starting() && backlog.is_past(ends);
        let resting_at = is_resting.then_some(ends);
        let combined = self
            .combining
            .step(&self.context, backlog.is_starting(), resting_at)
            .await?;
        let has_caught_up = !build.is_waiting() || self.has_caught_up(&backlog);
        if combined.is_none() || !has_caught_up {
            step = step.and(Step::Waiting);
        } else if build.is_waiting() && combined == Some(Combined::All) {
            self.complete(build).await?;
        }
        self.is_idle = matches!(step, Step::Idle { due_in: None }) && !build.is_waiting();
        Ok(step)
    }

    /// Whether it can do without a step in which only these cartridges' rooms have changed.
    pub fn can_rest(&self, changed: &BTreeSet<String>) -> bool {
        let own = self.context.definition.schema.cartridge.as_ref();
        self.is_idle && own.is_some_and(|own| !changed.contains(own))
    }

    pub fn follows_one_cartridge(&self) -> bool {
        self.context.definition.schema.cartridge.is_some()
    }

    async fn complete(&mut self, build: &Build) -> Result<()> {
        // Looking for lacking rooms goes through every room, so it is done at most once a term.
        let is_known =
            |held: &HeldBack| held.build == *build && held.noted_at.elapsed() < self.lease_term;
        if self.held_back.as_ref().is_some_and(is_known) {
            return Ok(());
        }

        let db = self.context.store.db();
        if lifecycle::would_lose_archived_rooms(db, build).await? {
            self.held_back = Some(HeldBack {
                build: build.clone(),
                noted_at: Instant::now(),
            });
            return Ok(());
        }
        lifecycle::complete(db, build).await
    }

    pub async fn leave(&mut self) -> Result<()> {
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

    /// Gives these partitions a turn each, at once.
    async fn take_turns(
        &mut self,
        leases: &[Lease],
        build: &Build,
        backlog: &mut BuildBacklog<'_>,
        progress: Progress<'_>,
    ) -> Result<Step> {
        let mut turns = Vec::new();
        for lease in leases {
            let start = match self.passes.remove(&lease.part) {
                Some(pass) => TurnStart::Resume(pass),
                None => TurnStart::Begin(lease.clone(), backlog.cursor(lease.part)),
            };
            let turn = Turn {
                context: &self.context,
                end: backlog.end(lease.part),
                due: backlog.due_rooms(lease.part),
                is_read: build.is_complete(),
                progress,
                has_parked: false,
            };
            turns.push(turn.take(start));
        }
        let outcomes = self.lease_set.renewing(join_all(turns)).await;

        let mut step = Step::Idle { due_in: None };
        for (lease, outcome) in leases.iter().zip(outcomes) {
            step = step.and(self.conclude_turn(lease, outcome?, backlog));
        }
        self.last_turn = leases[leases.len() - 1].part;
        Ok(step)
    }

    fn conclude_turn(
        &mut self,
        lease: &Lease,
        outcome: TurnOutcome,
        backlog: &mut BuildBacklog,
    ) -> Step {
        match outcome {
            TurnOutcome::Reached(cursor) if cursor.feed >= backlog.end(lease.part).feed => {
                backlog.advance(lease.part, cursor);
                return Step::Idle { due_in: None };
            }
            TurnOutcome::Unfinished(pass) => {
                let waits_for_background = !pass.has_rooms() && pass.newcomers.is_empty();
                self.passes.insert(lease.part, pass);
                if waits_for_background {
                    return Step::Waiting;
                }
            }
            TurnOutcome::LeaseLost => self.lease_set.lost(lease),
            TurnOutcome::Reached(_) | TurnOutcome::Parked | TurnOutcome::Rewound => {}
        }
        Step::Worked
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
