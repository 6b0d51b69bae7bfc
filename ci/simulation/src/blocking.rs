//! Holds the threads for blocking work back until the runtime has nothing else to do.

use std::sync::{Condvar, Mutex, MutexGuard};

const UNPOISONED: &str = "nothing panics with it locked";

pub struct BlockingThreads {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// Those that were asked for and have not ended.
    threads: usize,
    may_run: bool,
}

impl BlockingThreads {
    pub const fn new() -> Self {
        Self {
            state: Mutex::new(State {
                threads: 0,
                may_run: false,
            }),
            changed: Condvar::new(),
        }
    }

    pub fn add(&self) {
        self.lock().threads += 1;
    }

    pub fn remove(&self) {
        self.lock().threads -= 1;
        self.changed.notify_all();
    }

    pub fn wait_for_turn(&self) {
        let mut state = self.lock();
        while !state.may_run {
            state = self.changed.wait(state).expect(UNPOISONED);
        }
    }

    /// Lets them run, and returns when all have ended.
    pub fn run_all(&self) {
        let mut state = self.lock();
        state.may_run = true;
        self.changed.notify_all();

        while state.threads > 0 {
            state = self.changed.wait(state).expect(UNPOISONED);
        }
        state.may_run = false;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect(UNPOISONED)
    }
}
