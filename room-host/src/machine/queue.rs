//! The jobs that wait, and which goes next. One is stored at a time.

use std::collections::VecDeque;

use roomlog_core::{Admission, RoomState};

use super::clocks::{Clocks, Moment};
use super::io::{Request, Ticket};
use super::job::{Job, Task};
use super::lateness::RefusedIntents;
use super::outbox::Outbox;
use super::recall::Recalls;
use super::room::LoadedRoom;
use super::view_work::ViewWork;
use crate::messages::Rejection;

/// With this many jobs waiting, visitors who are not players are turned away. Anyone can become a
/// new guest, so a limit for each would not keep a crowd of them from holding up play.
const MOST_JOBS_BEFORE_AN_OUTSIDERS: usize = 128;

#[derive(Default)]
pub(super) struct JobQueue {
    pub refused_intents: RefusedIntents,
    pub recalls: Recalls,
    ready: VecDeque<Job>,
    /// Effect batches, with when they are due, soonest first.
    deferred: VecDeque<(Moment, Job)>,
}

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.deferred.is_empty() && self.recalls.is_empty()
    }

    /// The most that it may take to judge the jobs that are decided next.
    pub fn view_work(&self, room: Option<&LoadedRoom>, now: Moment) -> ViewWork {
        if !self.recalls.is_empty() {
            return ViewWork::Whole;
        }
        let in_flight = room.and_then(|room| room.in_flight.job());
        let mut most = in_flight.map_or(ViewWork::None, Job::view_work);
        for job in &self.ready {
            most = most.max(job.view_work());
        }
        for (_, job) in self.deferred.iter().take_while(|(due, _)| *due <= now) {
            most = most.max(job.view_work());
        }
        most
    }

    /// Whether the room's state is still in the terms of earlier rules.
    pub fn is_migrating(&self, room: &LoadedRoom) -> bool {
        let first = room.in_flight.job().or(self.ready.front());
        first.is_some_and(Job::is_migration)
    }

    /// A visitor who is not a player joins only a short queue. The rest of it is the players'.
    pub fn check_room_for_outsider(
        &self,
        request: &Request,
        state: &RoomState,
    ) -> Result<(), Rejection> {
        let is_job = !matches!(
            request,
            Request::Join { .. } | Request::View(_) | Request::ReadFor(_)
        );
        if is_job
            && self.ready.len() >= MOST_JOBS_BEFORE_AN_OUTSIDERS
            && let Some(caller) = request.caller()
            && state.admit(caller) != Admission::Play
        {
            return Err(Rejection::overloaded());
        }
        Ok(())
    }

    /// Returns the job, for whatever else is known of its sender.
    pub fn enqueue(&mut self, ticket: Ticket, task: Task, is_visitor: bool) -> &mut Job {
        let last = self.ready.len();
        self.ready.push_back(Job {
            ticket: Some(ticket),
            is_visitor,
            ..Job::internal(task)
        });
        &mut self.ready[last]
    }

    /// A presence command waits its turn like any other, so that neither kind starves the other.
    pub fn enqueue_presence(&mut self) {
        let is_presence = |job: &Job| matches!(job.task, Task::Presence);
        if !self.ready.iter().any(is_presence) {
            self.ready.push_back(Job::internal(Task::Presence));
        }
    }

    pub fn push_front(&mut self, job: Job) {
        self.ready.push_front(job);
    }

    pub fn defer(&mut self, due: Moment, job: Job) {
        let index = self.deferred.partition_point(|(other, _)| *other <= due);
        self.deferred.insert(index, (due, job));
    }

    /// An intent may repeat a command whose effect batch still waits. Its queue must then wait too,
    /// to learn that batch's fate. Returns when the last such batch is due.
    pub fn awaited_effect(&self, job: &Job) -> Option<Moment> {
        let Task::Intents(intents) = &job.task else {
            return None;
        };
        // Two copies of a queue that have each decided the batch would wait for each other.
        if intents.pause.is_some() {
            return None;
        }
        for (due, deferred) in self.deferred.iter().rev() {
            if let Some(effect) = deferred.effect()
                && intents.contains(&effect.id)
            {
                return Some(*due);
            }
        }
        None
    }

    pub fn next_wake(&self, room: &LoadedRoom, now: Moment) -> Option<Moment> {
        let deferred = self
            .first_deferred_due()
            .filter(|_| !room.in_flight.is_busy());
        [deferred, self.recalls.next_wake(now)]
            .into_iter()
            .flatten()
            .min()
    }

    /// What is overdue goes ahead of commands, so that a busy room does not put it off for ever.
    pub fn next_job(&mut self, room: &mut LoadedRoom, clocks: Clocks) -> Option<Job> {
        if room.in_flight.is_busy() {
            return None;
        }
        // A room that has rested is rechecked first. The store's idea of the database's clock may
        // be as old as the rest.
        if room.ownership.is_forgotten() {
            return None;
        }
        if self.is_migrating(room) {
            return self.ready.pop_front();
        }

        let deferred_is_due = self
            .first_deferred_due()
            .is_some_and(|due| due <= clocks.monotonic);
        let first_ready = self
            .ready
            .iter()
            .position(|job| !self.recalls.holds_up(job));
        let others_wait = deferred_is_due || first_ready.is_some();
        let timer = room
            .timers
            .take_turn(&room.head, &room.state, others_wait, clocks);

        if let Some(name) = timer {
            Some(Job::internal(Task::Timer(name)))
        } else if deferred_is_due {
            self.deferred.pop_front().map(|(_, job)| job)
        } else {
            self.ready.remove(first_ready?)
        }
    }

    /// Before a reload, drops the engine's own jobs and the earlier states that were loaded. The
    /// next load finds out for itself what is due, and may find another history.
    pub fn suspend(&mut self, outbox: &mut Outbox) {
        for job in self.recalls.break_off(outbox).into_iter().rev() {
            self.ready.push_front(job);
        }
        self.ready.retain(|job| job.ticket.is_some());
        for job in &mut self.ready {
            job.past.clear();
        }
    }

    /// Drops every job, and returns their tickets.
    pub fn clear(&mut self, outbox: &mut Outbox) -> Vec<Ticket> {
        self.ready.extend(self.recalls.break_off(outbox));
        let deferred = self.deferred.drain(..).map(|(_, job)| job);
        let jobs = self.ready.drain(..).chain(deferred);
        jobs.filter_map(|job| job.ticket).collect()
    }

    fn first_deferred_due(&self) -> Option<Moment> {
        self.deferred.front().map(|(due, _)| *due)
    }
}
