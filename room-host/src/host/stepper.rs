//! Which thread takes a step of a room's machine. One room's views must not hold up the others,
//! which share the runtime's threads and the host's cores.

use std::sync::LazyLock;
use std::time::Duration;

use cpu_time::ThreadTime;
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;

use super::shared::Shared;
use crate::machine::{Clocks, Input, Machine, Moment, Output, ViewWork};

/// Views that take longer are made on a thread of their own. Going there and back costs a tenth of
/// this.
const SLOW: Duration = Duration::from_micros(500);

/// Views that take longer also give way to every other thread. This is about a time slice.
const HEAVY: Duration = Duration::from_millis(5);

/// How long a costly step is remembered, since a room with costly views has cheap steps too.
const MEMORY: Duration = Duration::from_secs(60);

/// On Linux this is a niceness of 9, which still gets an eighth of a busy core.
const LOW_PERCENT: u8 = 25;

/// Threads for heavy views. They have a pool of their own, since a thread that has lowered its
/// priority cannot raise it again. Only the blocking threads of this runtime are used.
static LOW_PRIORITY: LazyLock<Runtime> = LazyLock::new(|| {
    let lower_priority = || {
        let low = LOW_PERCENT.try_into().expect("it is below 100");
        if let Err(error) = set_current_thread_priority(ThreadPriority::Crossplatform(low)) {
            tracing::debug!("heavy views are made at the usual priority: {error}");
        }
    };
    let mut builder = Builder::new_current_thread();
    builder.thread_name("heavy-views");
    builder.on_thread_start(lower_priority);
    builder.build().expect("it opens no file")
});

/// A machine, and what its views have lately cost.
pub(super) struct Stepper {
    machine: Machine,
    slow_until: Moment,
    heavy_until: Moment,
}

impl Stepper {
    pub fn new(machine: Machine) -> Box<Self> {
        Box::new(Self {
            machine,
            slow_until: Moment::LONG_AGO,
            heavy_until: Moment::LONG_AGO,
        })
    }

    pub fn next_wake(&self) -> Option<Moment> {
        self.machine.next_wake()
    }

    /// None if the machine has panicked on another thread, or the runtime is shutting down.
    pub async fn step(
        mut self: Box<Self>,
        input: Input,
        shared: &Shared,
    ) -> Option<(Box<Self>, Vec<Output>)> {
        self.machine.set_may_roll_back(shared.may_roll_back());
        let clocks = shared.clocks();
        let now = clocks.monotonic;
        let work = self.machine.view_work(&input, now);
        let is_slow = work == ViewWork::Whole || now < self.slow_until;
        let is_heavy = now < self.heavy_until;

        let step = move || {
            let outputs = self.handle(input, clocks, work);
            (self, outputs)
        };
        if work == ViewWork::None || !is_slow {
            Some(step())
        } else if is_heavy {
            LOW_PRIORITY.spawn_blocking(step).await.ok()
        } else {
            spawn_blocking(step).await.ok()
        }
    }

    fn handle(&mut self, input: Input, clocks: Clocks, work: ViewWork) -> Vec<Output> {
        // What a whole view costs says nothing of what a patch will.
        if matches!(work, ViewWork::None | ViewWork::Whole) {
            return self.machine.handle(input, clocks);
        }

        // On a busy host, the time that has passed would include other threads' turns.
        let started = ThreadTime::now();
        let outputs = self.machine.handle(input, clocks);
        let cost = started.elapsed();

        if cost > SLOW {
            self.slow_until = clocks.monotonic + MEMORY;
        }
        if cost > HEAVY {
            self.heavy_until = clocks.monotonic + MEMORY;
        }
        outputs
    }
}
