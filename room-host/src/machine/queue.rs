//! The jobs that wait, and which goes next. One is stored at a time.

use std::collections::VecDeque;

use super::clocks::{Clocks, Moment};
use super::io::Ticket;
use super::job::{Job, SendersView, Task};
use super::lateness::RefusedIntents;
use super::room::LoadedRoom;

#[derive(Default)]
pub(super) struct JobQueue {
    pub refused_intents: RefusedIntents,
    ready: VecDeque<Job>,
    /// Effect batches, with when they are due, soonest first.
    deferred: VecDeque<(Moment, Job)>,
}

impl JobQueue {
    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.deferred.is_empty()
    }

    /// Whether the room's state is still in the terms of earlier rules.
    pub fn is_migrating(&self, room: &LoadedRoom) -> bool {
        let first = room.in_flight.job().or(self.ready.front());
        first.is_some_and(Job::is_migration)
    }

    pub fn enqueue(&mut self, ticket: Ticket, task: Task, view: Option<SendersView>) {
        self.ready.push_back(Job {
            ticket: Some(ticket),
            task,
            conflicts: 0,
            view,
        });
    }

    pub fn push_front(&mut self, job: Job) {
        self.ready.push_front(job);
    }

    pub fn defer(&mut self, due: Moment, job: Job) {
        let index = self.deferred.partition_point(|(other, _)| *other <= due);
        self.deferred.insert(index, (due, job));
    }

    /// When the last effect batch is due that this job sends again as an intent. Its fate is the
    /// intent's answer.
    pub fn awaited_effect(&self, job: &Job) -> Option<Moment> {
        let Task::Intents(intents) = &job.task else {
            return None;
        };
        for (due, deferred) in self.deferred.iter().rev() {
            if let Task::Effect(effect) = &deferred.task
                && intents.contains(&effect.id)
            {
                return Some(*due);
            }
        }
        None
    }

    pub fn next_wake(&self, room: &LoadedRoom) -> Option<Moment> {
        if room.in_flight.is_busy() {
            return None;
        }
        self.first_deferred_due()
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
        let others_wait = deferred_is_due || !self.ready.is_empty();
        let timer = room
            .timers
            .take_turn(&room.head, &room.state, others_wait, clocks);

        if let Some(name) = timer {
            Some(Job::internal(Task::Timer(name)))
        } else if deferred_is_due {
            self.deferred.pop_front().map(|(_, job)| job)
        } else {
            self.ready.pop_front()
        }
    }

    /// The next load finds out for itself which timers and migrations are due.
    pub fn drop_internal(&mut self) {
        self.ready.retain(|job| job.ticket.is_some());
    }

    /// Drops every job, and returns their tickets.
    pub fn clear(&mut self) -> Vec<Ticket> {
        let deferred = self.deferred.drain(..).map(|(_, job)| job);
        let jobs = self.ready.drain(..).chain(deferred);
        jobs.filter_map(|job| job.ticket).collect()
    }

    fn first_deferred_due(&self) -> Option<Moment> {
        self.deferred.front().map(|(due, _)| *due)
    }
}
