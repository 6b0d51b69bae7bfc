//! The queue of things to store, and deciding what each comes to. One is stored at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::rngs::ChaCha12Rng;
use roomlog_core::Code;
use roomlog_core::cartridge::Decision;
use roomlog_core::{
    Append, At, Cause, Command, Commit, ENGINE_ACTOR, EngineEvent, Limits, Origin, Reads, Receipt,
    Refusal, RequestDigest, RoomState, Submission, Time, check_name, migration,
};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::audience::next_tick;
use super::intents::Queue;
use super::lateness::{CROSSING, OwnCommits};
use super::{Answer, Candidate, Machine, Moment, Note, Table, Ticket};
use crate::{Premise, Rejection, Seen};
use roomlog_core::Batch;
use roomlog_core::Caller;

pub(super) struct Job {
    pub ticket: Option<Ticket>,
    pub task: Task,
    /// How often another writer has got in first.
    pub setbacks: u32,
    /// For a command that names the view that it was made on.
    pub view: Option<SendersView>,
}

#[derive(Clone, Copy)]
pub(super) struct SendersView {
    pub client: Ticket,
    pub at: At,
    /// From here on the command is late, whatever its sender has been shown.
    on_time_until: Moment,
}

impl SendersView {
    pub fn new(client: Ticket, seen: Seen, now: Moment) -> Self {
        Self {
            client,
            at: seen.at,
            on_time_until: now + CROSSING.saturating_sub(seen.age),
        }
    }
}

/// What must hold of the view that a command was made on.
enum ViewCheck {
    /// It names none.
    None,
    /// It came on time, so only a rewind stands in its way.
    SameBranch(At),
    /// It came late, and is judged as an intent.
    Unchanged(At, OwnCommits),
    Failed(Refusal),
}

pub(super) enum Task {
    Command {
        caller: Caller,
        id: SmolStr,
        command: Box<RawValue>,
    },
    Effect {
        actor: SmolStr,
        id: SmolStr,
        request: Submission,
        premise: Premise,
        batch: Batch,
    },
    Intents(Queue),
    Confirm {
        caller: Caller,
        id: SmolStr,
    },
    Timer(SmolStr),
    Migrate,
}

/// What a job comes to, with the room as it is.
pub(super) enum Plan {
    /// Store this; then give the answer, and for a checkout, swap.
    Store(Append, Answer, Option<Box<Candidate>>),
    /// Nothing to store, for now. The command may have been stored before, and then that result stands.
    Unless(SmolStr, Submission, Result<Answer, Rejection>),
    /// Plan again with the receipts of these commands.
    Ask(Vec<SmolStr>),
    /// Plan this instead, later.
    Defer(Moment, Task),
    Reply(Result<Answer, Rejection>),
}

pub(super) type Receipts = BTreeMap<SmolStr, Receipt>;

impl Job {
    pub fn own(task: Task) -> Self {
        Self {
            ticket: None,
            task,
            setbacks: 0,
            view: None,
        }
    }
}

pub(super) fn check_id(id: &str) -> Result<(), Refusal> {
    check_name("command id", id)?;
    match id
        .strip_prefix(ENGINE_ACTOR)
        .is_some_and(|rest| rest.starts_with(':'))
    {
        true => Err(Refusal::invalid(format_args!(
            "command ids that start with {ENGINE_ACTOR}: are the host's"
        ))),
        false => Ok(()),
    }
}

impl Task {
    pub fn command(caller: Caller, id: SmolStr, command: Box<RawValue>) -> Result<Self, Refusal> {
        check_id(&id).map(|()| Self::Command {
            caller,
            id,
            command,
        })
    }

    pub fn effect(
        actor: SmolStr,
        id: SmolStr,
        premise: Premise,
        batch: Batch,
    ) -> Result<Self, Refusal> {
        check_id(&id).map(|()| Self::Effect {
            request: batch.digest(&actor).into(),
            actor,
            id,
            premise,
            batch,
        })
    }

    pub fn confirm(caller: Caller, candidate: &str) -> Result<Self, Refusal> {
        let id = super::candidate::command_id(candidate);
        caller
            .must_be_gm()
            .and(check_name("candidate", &id))
            .map(|()| Self::Confirm { caller, id })
    }
}

/// A loaded room, and all else that deciding needs.
pub(super) struct Planner<'a> {
    pub table: &'a mut Table,
    pub dice: &'a mut ChaCha12Rng,
    pub now: Moment,
    pub time: Time,
    pub limits: Limits,
    pub notes: Vec<Note>,
}

impl Machine {
    pub(super) fn enqueue(
        &mut self,
        ticket: Ticket,
        task: Result<Task, Refusal>,
    ) -> Result<(), Rejection> {
        self.queue.push_back(Job {
            ticket: Some(ticket),
            task: task?,
            setbacks: 0,
            view: None,
        });
        Ok(())
    }

    pub(super) fn enqueue_from_view(
        &mut self,
        ticket: Ticket,
        task: Result<Task, Refusal>,
        view: SendersView,
    ) -> Result<(), Rejection> {
        self.queue.push_back(Job {
            ticket: Some(ticket),
            task: task?,
            setbacks: 0,
            view: Some(view),
        });
        Ok(())
    }

    fn is_on_time(&self, view: SendersView) -> bool {
        self.now < view.on_time_until && self.audience.is_up_to_date(view.client, view.at, self.now)
    }

    /// Call it before the append is folded. A commit that covers up a change that its sender missed is not theirs alone.
    pub(super) fn note_own_commit(&mut self, view: SendersView, append: &Append) {
        let on_time = self.is_on_time(view);
        let (Some(table), Some(own)) = (self.phase.table(), self.audience.own_commits(view.client))
        else {
            return;
        };
        let touched = || Reads {
            names: append
                .records()
                .iter()
                .flat_map(|record| record.entities.iter().cloned())
                .collect(),
            scanned: false,
        };
        if on_time || own.are_all_changes(&table.state, view.at, &touched()) {
            own.add(table.head.at.with_seq(table.head.at.seq + 1)..=append.head().at);
        }
    }

    fn view_check(&mut self, job: &Job) -> ViewCheck {
        let (Some(view), Task::Command { caller, id, .. }) = (job.view, &job.task) else {
            return ViewCheck::None;
        };
        match self.refused_intents.check(&caller.actor, id) {
            Err(refusal) => ViewCheck::Failed(refusal),
            Ok(()) if self.is_on_time(view) => ViewCheck::SameBranch(view.at),
            Ok(()) => {
                let own = self.audience.own_commits(view.client).cloned();
                ViewCheck::Unchanged(view.at, own.unwrap_or_default())
            }
        }
    }

    /// When the last effect batch is due that this job sends again as an intent. Its fate is the intent's answer.
    fn awaited_effect(&self, job: &Job) -> Option<Moment> {
        let Task::Intents(queue) = &job.task else {
            return None;
        };
        let is_resent =
            |job: &Job| matches!(&job.task, Task::Effect { id, .. } if queue.contains(id));
        self.deferred
            .iter()
            .rfind(|(_, job)| is_resent(job))
            .map(|(due, _)| *due)
    }

    fn defer(&mut self, due: Moment, job: Job) {
        let place = self.deferred.partition_point(|(other, _)| *other <= due);
        self.deferred.insert(place, (due, job));
    }

    pub(super) fn advance_jobs(&mut self) {
        while let Some(job) = self.next_job() {
            self.run(job, None);
        }
        self.recheck_or_save();
    }

    /// What is overdue goes ahead of commands, so that a busy room does not put it off for ever.
    fn next_job(&mut self) -> Option<Job> {
        let (now, table) = (
            self.now,
            self.phase.table().filter(|table| table.busy.is_none())?,
        );
        // A room that has rested is rechecked first. The store's idea of the database's clock may be as old as the rest.
        if table.probed == Moment::LONG_AGO {
            return None;
        }
        if self
            .queue
            .front()
            .is_some_and(|job| matches!(job.task, Task::Migrate))
        {
            return self.queue.pop_front();
        }
        // Timers that keep setting themselves take turns with commands and effects.
        let others_wait =
            !self.queue.is_empty() || self.deferred.front().is_some_and(|(due, _)| *due <= now);
        let timers_turn = !others_wait || !std::mem::take(&mut table.timer_went_last);
        if timers_turn
            && table.has_timer_due(now, self.time)
            && let Some((name, _)) = table
                .state
                .engine()
                .timers()
                .iter()
                .min_by_key(|(_, timer)| (timer.due, timer.set_at))
        {
            table.timer_went_last = true;
            return Some(Job::own(Task::Timer(name.clone())));
        }
        self.deferred
            .pop_front_if(|(due, _)| *due <= now)
            .map(|(_, job)| job)
            .or_else(|| self.queue.pop_front())
    }

    /// Plans a job, and starts on the plan. `receipts` answers an earlier [`Plan::Ask`].
    pub(super) fn run(&mut self, mut job: Job, receipts: Option<Receipts>) {
        if let Some(due) = self.awaited_effect(&job) {
            return self.defer(due, job);
        }
        let view_check = self.view_check(&job);
        let confirmed = if let Task::Confirm { id, .. } = &job.task {
            Some(self.take_candidate(id))
        } else {
            None
        };
        let Some(table) = self.phase.table() else {
            return;
        };
        let mut planner = Planner {
            table,
            dice: &mut self.dice,
            now: self.now,
            time: self.time,
            limits: self.options.limits,
            notes: Vec::new(),
        };
        let plan = match (&job.task, confirmed) {
            (
                Task::Command {
                    caller,
                    id,
                    command,
                },
                _,
            ) => planner.command(caller, id, command, view_check),
            (
                Task::Effect {
                    actor,
                    id,
                    request,
                    premise,
                    batch,
                },
                _,
            ) => planner.effect(actor, id, request.clone(), premise, batch),
            (Task::Intents(queue), _) => planner.intents(queue, receipts),
            (Task::Confirm { caller, id }, candidate) => {
                planner.confirm(caller, id, candidate.expect("it was just taken"))
            }
            (Task::Timer(name), _) => planner.timer(name),
            (Task::Migrate, _) => planner.migrate(),
        };
        planner.notes.into_iter().for_each(|note| self.note(note));
        match plan {
            Ok(Plan::Store(append, answer, candidate)) => {
                self.store(job, Arc::new(append), answer, candidate)
            }
            Ok(Plan::Unless(id, request, otherwise)) => {
                self.probe_for(job, vec![id], Some((request, otherwise)))
            }
            Ok(Plan::Ask(ids)) => self.probe_for(job, ids, None),
            Ok(Plan::Defer(due, task)) => {
                job.task = task;
                self.defer(due, job);
            }
            Ok(Plan::Reply(answer)) => self.conclude(job, answer),
            Err(refusal) if matches!(job.task, Task::Migrate) => self.fail_migration(&refusal),
            Err(refusal) if is_panic(&refusal) => {
                self.conclude(job, Err(Rejection::panicked()));
                self.reload(&refusal.message);
            }
            Err(refusal) => self.conclude(job, Err(refusal.into())),
        }
    }
}

pub(super) fn is_panic(refusal: &Refusal) -> bool {
    refusal.code == Code::Panicked
}

impl Planner<'_> {
    fn command(
        &mut self,
        caller: &Caller,
        id: &SmolStr,
        command: &RawValue,
        view_check: ViewCheck,
    ) -> Result<Plan, Refusal> {
        let (command, request) = self.read(caller, command)?;
        let state = self.table.state.clone();
        let Decision {
            batch: decided,
            reads,
        } = state.decide(&command, caller, self.time, self.dice);
        let still_meant = match view_check {
            ViewCheck::None => Ok(()),
            ViewCheck::SameBranch(seen) => self.check_history(seen),
            ViewCheck::Unchanged(seen, own) => self.check_premise(seen, &reads, &own),
            ViewCheck::Failed(refusal) => Err(refusal),
        };
        match still_meant.and(state.check_open(self.time)).and(decided) {
            Ok(
                batch @ Batch {
                    delay: Some(delay), ..
                },
            ) if !batch.is_empty() => {
                let premise = Premise {
                    at: self.table.head.at,
                    reads: Some(reads),
                };
                let effect = Task::Effect {
                    actor: caller.actor.clone(),
                    id: id.clone(),
                    request,
                    premise,
                    batch,
                };
                Ok(Plan::Defer(next_tick(self.now + delay), effect))
            }
            decided => self.store(id, request, &Origin::new(&caller.actor, self.time), decided),
        }
    }

    fn effect(
        &mut self,
        actor: &str,
        id: &SmolStr,
        request: Submission,
        premise: &Premise,
        batch: &Batch,
    ) -> Result<Plan, Refusal> {
        let origin = Cause::Effect(premise.at).origin(actor, self.time);
        if premise.holds(&self.table.head, &self.table.state) {
            return self.store(id, request, &origin, Ok(batch.clone()));
        }
        self.notes.push(Note::EffectStale);
        self.store(
            id,
            request,
            &origin,
            Err(Refusal::new(
                Code::EffectStale,
                "something that it read changed before it could be applied",
            )),
        )
    }

    /// A timer fires once whatever its command comes to, or it would be due for ever.
    fn timer(&mut self, name: &SmolStr) -> Result<Plan, Refusal> {
        let timer = self.table.state.engine().timers()[name].clone();
        let cause = Cause::Timer(self.table.head.at.with_seq(timer.set_at));
        self.fire(name, cause, Some(&timer.command))
            .or_else(|refusal| {
                self.notes
                    .push(Note::Trouble("timer_refused", format!("{name}: {refusal}")));
                self.fire(name, cause, None)
            })
    }

    fn fire(
        &mut self,
        name: &SmolStr,
        cause: Cause,
        command: Option<&str>,
    ) -> Result<Plan, Refusal> {
        let origin = cause.origin(ENGINE_ACTOR, self.time);
        let mut commit = self.commit(&cause.command_id(), RequestDigest::default().into())?;
        let mut trial = self.trial();
        commit.event(
            &mut trial,
            &origin,
            &EngineEvent::TimerFired { name: name.clone() },
        )?;
        if let Some(command) = command {
            let command = trial.cartridge().read_timer_command(command)?;
            let decision = trial.decide(&command, &Caller::gm(ENGINE_ACTOR), self.time, self.dice);
            commit.add(&mut trial, &origin, &decision.batch?)?;
        }
        self.seal(commit, trial)
    }

    fn migrate(&mut self) -> Result<Plan, Refusal> {
        let mut trial = self.trial();
        let Some(append) = migration(&self.table.head, &mut trial, self.time, self.limits)? else {
            self.table.state = Arc::new(trial);
            return Ok(Plan::Reply(Ok(Answer::Done)));
        };
        self.table.trial = Some(trial);
        let at = append.head().at;
        Ok(Plan::Store(append, Answer::At(at), None))
    }

    fn store(
        &mut self,
        id: &SmolStr,
        request: Submission,
        origin: &Origin,
        decided: Result<Batch, Refusal>,
    ) -> Result<Plan, Refusal> {
        let planned = decided.and_then(|batch| {
            if batch.is_empty() {
                return Ok(Plan::Unless(
                    id.clone(),
                    request.clone(),
                    Ok(Answer::At(self.table.head.at)),
                ));
            }
            let (mut commit, mut trial) = (self.commit(id, request.clone())?, self.trial());
            commit.add(&mut trial, origin, &batch)?;
            self.seal(commit, trial)
        });
        planned.or_else(|refusal| {
            if is_panic(&refusal) {
                Err(refusal)
            } else {
                Ok(Plan::Unless(id.clone(), request, Err(refusal.into())))
            }
        })
    }

    /// Reads a command as it came off the wire.
    pub fn read(&self, caller: &Caller, sent: &RawValue) -> Result<(Command, Submission), Refusal> {
        let cartridge = self.table.state.cartridge();
        let command = cartridge.read_command(sent.get())?;
        let submission = Submission::of_command(cartridge, &caller.actor, sent, &command);
        Ok((command, submission))
    }

    pub fn commit(&self, id: &str, request: Submission) -> Result<Commit, Refusal> {
        Ok(Commit::new(id, request)?.within(self.limits))
    }

    /// A copy of the state to fold into. Unless it is given back, the next one is made afresh.
    pub fn trial(&mut self) -> RoomState {
        self.table
            .trial
            .take()
            .unwrap_or_else(|| RoomState::clone(&self.table.state))
    }

    fn seal(&mut self, commit: Commit, trial: RoomState) -> Result<Plan, Refusal> {
        let append = commit.after(&self.table.head)?;
        self.table.trial = Some(trial);
        let at = append.head().at;
        Ok(Plan::Store(append, Answer::At(at), None))
    }
}
