//! The limits on one call of a script. They count steps and bytes, and never time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

/// QuickJS reports once in this many calls and jumps, or steps of a regular expression.
pub(super) const STEPS_A_REPORT: usize = 10_000;

/// Filling this much memory is a step, so that a loop of costly built-in functions ends too.
pub(super) const BYTES_A_STEP: usize = 64;

/// Past the limit, QuickJS still needs some memory to say where it was.
const BYTES_FOR_THE_ERROR: i64 = 1 << 20;

/// QuickJS tells nobody of an overflow of its stack, and a script can catch it. But the error's
/// backtrace needs memory, so a request from this near the end is taken for one.
const LAST_OF_THE_STACK: usize = 32 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub steps: i64,
    pub bytes: i64,
    pub stack_bytes: usize,
}

impl Budget {
    /// For a new command or event, a view, and all else that is not a stored event. The steps take
    /// about half a second.
    pub const USUAL: Self = Self {
        steps: 20_000_000,
        bytes: 64 << 20,
        stack_bytes: 512 << 10,
    };

    /// For an event that was accepted once. Its cost varies a little with the interpreter's past and
    /// with the build, so this is far more. It is not endless, since the script may have been edited.
    pub const REPLAY: Self = Self {
        steps: 50 * Self::USUAL.steps,
        bytes: 8 * Self::USUAL.bytes,
        // Half of a thread's.
        stack_bytes: 1 << 20,
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Limit {
    Steps,
    Memory,
    Stack,
}

/// An interpreter is on one thread at a time. The atomics only let it move to another.
#[derive(Default)]
pub(super) struct Meter {
    steps_left: AtomicI64,
    /// All that QuickJS holds.
    heap: AtomicI64,
    /// How far the heap may grow in this call.
    ceiling: AtomicI64,
    is_out_of_memory: AtomicBool,
    /// The stack grows down to this address.
    stack_floor: AtomicUsize,
    is_out_of_stack: AtomicBool,
}

fn stack_address() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

fn add(counter: &AtomicI64, amount: i64) -> i64 {
    let sum = counter.load(Relaxed).saturating_add(amount);
    counter.store(sum, Relaxed);
    sum
}

fn signed(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

impl Meter {
    pub fn start(&self, budget: Budget) {
        self.steps_left.store(budget.steps, Relaxed);
        self.ceiling.store(self.heap() + budget.bytes, Relaxed);
        self.is_out_of_memory.store(false, Relaxed);
        let floor = stack_address() - budget.stack_bytes + LAST_OF_THE_STACK;
        self.stack_floor.store(floor, Relaxed);
        self.is_out_of_stack.store(false, Relaxed);
    }

    pub fn heap(&self) -> i64 {
        self.heap.load(Relaxed)
    }

    pub fn steps_left(&self) -> i64 {
        self.steps_left.load(Relaxed)
    }

    /// A limit that is passed stays passed for the rest of the call, even if the script catches the
    /// error.
    pub fn exceeded(&self) -> Option<Limit> {
        if self.is_out_of_memory.load(Relaxed) {
            Some(Limit::Memory)
        } else if self.is_out_of_stack.load(Relaxed) {
            Some(Limit::Stack)
        } else if self.steps_left() < 0 {
            Some(Limit::Steps)
        } else {
            None
        }
    }

    /// Counts steps, and returns whether the call may go on.
    pub fn step(&self, steps: usize) -> bool {
        add(&self.steps_left, -signed(steps));
        self.exceeded().is_none()
    }

    /// Counts memory outside QuickJS, which the call does not give back, and returns whether the
    /// call may go on.
    pub fn keep(&self, bytes: usize) -> bool {
        if add(&self.ceiling, -signed(bytes)) < self.heap() {
            self.run_out();
        }
        self.step(bytes / BYTES_A_STEP)
    }

    /// Whether QuickJS may have this much more.
    pub fn allows(&self, bytes: usize) -> bool {
        if stack_address() < self.stack_floor.load(Relaxed) {
            self.is_out_of_stack.store(true, Relaxed);
        }
        self.step(bytes / BYTES_A_STEP);
        let fits = signed(bytes) <= self.ceiling.load(Relaxed) - self.heap();
        if !fits {
            self.run_out();
        }
        fits
    }

    /// For a recursion of our own, which is bounded, and whose frames are large in a debug build.
    pub fn ignoring_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        let floor = self.stack_floor.load(Relaxed);
        self.stack_floor.store(0, Relaxed);
        let result = work();
        self.stack_floor.store(floor, Relaxed);
        result
    }

    pub fn count_heap(&self, gained: usize, freed: usize) {
        add(&self.heap, signed(gained) - signed(freed));
    }

    fn run_out(&self) {
        if !self.is_out_of_memory.swap(true, Relaxed) {
            let ceiling = self.heap() + BYTES_FOR_THE_ERROR;
            self.ceiling.store(ceiling, Relaxed);
        }
    }
}
