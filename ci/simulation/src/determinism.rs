//! Takes from this process everything that could differ between two runs: randomness, the clock,
//! and other threads.
//!
//! The first two replace the C library's functions, so that roomlog, tokio, hash maps and SQLite
//! all use them unchanged.

use std::cell::RefCell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use libc::{c_int, c_uint, c_void};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use roomlog::Time;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::Instant;

use crate::blocking::BlockingThreads;

/// The start of 2030.
const EPOCH_MICROS: i64 = 1_893_456_000_000_000;

static SEED: AtomicU64 = AtomicU64::new(0);
static START: OnceLock<Instant> = OnceLock::new();
static LAST_READING: AtomicI64 = AtomicI64::new(EPOCH_MICROS);

/// How far the hosts' wall clocks are ahead of the database's, in microseconds.
static WALL_CLOCK_ERROR: AtomicI64 = AtomicI64::new(0);

static BLOCKING: BlockingThreads = BlockingThreads::new();

/// A runtime whose clock moves only when every task waits, and whose blocking work runs only then.
pub fn runtime(seed: u64) -> Runtime {
    SEED.store(seed, SeqCst);
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .max_blocking_threads(1)
        .thread_keep_alive(Duration::ZERO)
        // Unlike `on_thread_start`, this is called by the thread that asks for the work.
        .thread_name_fn(|| {
            BLOCKING.add();
            "blocking".into()
        })
        .on_thread_start(|| BLOCKING.wait_for_turn())
        .on_thread_stop(|| BLOCKING.remove())
        .on_thread_park(|| BLOCKING.run_all())
        .build()
        .expect("a runtime needs nothing of the system");
    START.get_or_init(|| runtime.block_on(async { Instant::now() }));
    runtime
}

/// Each statement goes to SQLite's thread and back, which is several times faster on one core.
/// Processes that this thread starts stay there too. `nth` counts the cores that it may use.
pub fn stay_on_one_core(nth: usize) {
    // SAFETY: a zeroed set is an empty one, and the calls are given its true size.
    unsafe {
        let mut allowed = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        let cores = 0..libc::CPU_SETSIZE as usize;
        if let Some(core) = cores
            .filter(|core| libc::CPU_ISSET(*core, &allowed))
            .nth(nth)
        {
            let mut only = std::mem::zeroed();
            libc::CPU_SET(core, &mut only);
            libc::sched_setaffinity(0, size_of_val(&only), &only);
        }
    }
}

/// The true time. SQLite's thread, which has no runtime, gets the last reading.
pub fn database_time() -> Time {
    if Handle::try_current().is_ok()
        && let Some(start) = START.get()
    {
        LAST_READING.store(EPOCH_MICROS + start.elapsed().as_micros() as i64, SeqCst);
    }
    Time::from_micros(LAST_READING.load(SeqCst))
}

pub fn set_wall_clocks_wrong_by(micros: i64) {
    WALL_CLOCK_ERROR.store(micros, SeqCst);
}

/// Virtual microseconds since 1970. Only the database has them right.
fn read_clock() -> i64 {
    let is_host = Handle::try_current().is_ok();
    let error = if is_host {
        WALL_CLOCK_ERROR.load(SeqCst)
    } else {
        0
    };
    database_time().micros() + error
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, _flags: c_uint) -> isize {
    thread_local! {
        static RANDOM: RefCell<ChaCha8Rng> =
            RefCell::new(ChaCha8Rng::seed_from_u64(!SEED.load(SeqCst)));
    }

    if length > 0 {
        // SAFETY: the caller gives a buffer of this length.
        let bytes = unsafe { std::slice::from_raw_parts_mut(buffer, length) };
        RANDOM.with_borrow_mut(|random| random.fill_bytes(bytes));
    }
    length as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    let micros = match clock {
        libc::CLOCK_REALTIME => read_clock(),
        // A host moves views to another thread once they have cost much.
        libc::CLOCK_THREAD_CPUTIME_ID => 0,
        // SAFETY: the caller's arguments go to the call that they were meant for.
        _ => return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as c_int },
    };
    // SAFETY: the caller gives a place for the time.
    unsafe {
        time.write(libc::timespec {
            tv_sec: micros / 1_000_000,
            tv_nsec: micros % 1_000_000 * 1000,
        })
    };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gettimeofday(time: *mut libc::timeval, _zone: *mut c_void) -> c_int {
    let micros = read_clock();
    // SAFETY: the caller gives a place for the time.
    unsafe {
        time.write(libc::timeval {
            tv_sec: micros / 1_000_000,
            tv_usec: micros % 1_000_000,
        })
    };
    0
}
