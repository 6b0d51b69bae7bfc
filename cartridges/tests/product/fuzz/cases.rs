//! Runs a target's cases, and shows the input of one that fails or hangs.

use std::fmt::Display;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

/// The slowest targets run this many cases, unless `ROOMLOG_FUZZ_CASES` says otherwise.
const QUICK_CASES: u64 = 100;

/// A case takes milliseconds. This only keeps a hang from lasting for ever.
const PATIENCE: Duration = Duration::from_secs(120);

/// A message may quote the start of its input, and never all of it.
const LONGEST_MESSAGE: usize = 1500;

pub struct Cases {
    target: String,
    seed: u64,
    total: u64,
    started: u64,
    accepted: u64,
    current: String,
    watchdog: Sender<String>,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| {
        value
            .parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

impl Cases {
    /// A target whose cases are cheap runs `times` as many.
    pub fn new(times: u64) -> Self {
        let (watchdog, inputs) = mpsc::channel::<String>();
        std::thread::spawn(move || {
            let mut last = String::new();
            loop {
                match inputs.recv_timeout(PATIENCE) {
                    Ok(input) => last = input,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        // The test harness would lose what `eprintln!` wrote.
                        let _ = writeln!(std::io::stderr(), "no end to {last}");
                        std::process::exit(1);
                    }
                }
            }
        });
        Self {
            target: std::thread::current().name().unwrap_or_default().into(),
            seed: setting("ROOMLOG_FUZZ_SEED", 1),
            total: setting("ROOMLOG_FUZZ_CASES", QUICK_CASES) * times,
            started: 0,
            accepted: 0,
            current: String::new(),
            watchdog,
        }
    }

    /// The next case's dice, which depend on the seed and its number alone.
    pub fn start(&mut self) -> Option<ChaCha8Rng> {
        (self.started < self.total).then(|| {
            self.started += 1;
            let mut random = ChaCha8Rng::seed_from_u64(self.seed);
            random.set_stream(self.started);
            random
        })
    }

    pub fn number(&self) -> u64 {
        self.started
    }

    /// Call it before the product gets the input.
    pub fn trying(&mut self, input: impl AsRef<[u8]>) {
        let input = String::from_utf8_lossy(input.as_ref());
        self.current = format!(
            "case {} of {} with seed {}:\n{input}",
            self.started, self.target, self.seed
        );
        self.watchdog.send(self.current.clone()).unwrap();
    }

    pub fn accepted(&mut self) {
        self.accepted += 1;
    }

    /// A target that accepts everything or nothing is not reaching what it is meant to.
    pub fn finish(self) {
        println!(
            "{}: {} cases, {} accepted",
            self.target, self.total, self.accepted
        );
        assert!(self.total < QUICK_CASES || (1..self.total).contains(&self.accepted));
    }
}

impl Drop for Cases {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("it failed at {}", self.current);
        }
    }
}

/// A refusal must be one short line that cannot drive a terminal, and no caught panic.
#[track_caller]
pub fn assert_clear(refusal: impl Display) {
    let message = refusal.to_string();
    let is_plain = !message.contains(char::is_control) && !message.contains("panicked");
    assert!(
        is_plain && (8..LONGEST_MESSAGE).contains(&message.len()),
        "an unclear refusal: {message:?}"
    );
}

/// The same for the store, which must blame the input and not the database.
#[track_caller]
pub fn assert_refused(error: roomlog::Error) -> roomlog::Refusal {
    let roomlog::Error::Refused(refusal) = error else {
        panic!("no refusal: {error:?}")
    };
    assert_clear(&refusal);
    refusal
}
