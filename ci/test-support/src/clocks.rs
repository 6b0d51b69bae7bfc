//! Clocks that a test sets, for the processes that it starts. libfaketime gives them to those.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::binary::Binary;
use crate::http::Served;

/// A wall clock. The process's monotonic clock is left alone.
#[derive(Debug)]
pub struct WallClock(TempDir);

impl WallClock {
    /// One that is this many seconds ahead of the true time, or behind it.
    pub fn off_by(seconds: i64) -> Self {
        let clock = Self(TempDir::new().expect("a temporary folder"));
        clock.set_off_by(seconds);
        clock
    }

    /// Sets it at once, for processes that are running too.
    pub fn set_off_by(&self, seconds: i64) {
        let draft = self.0.path().join("draft");
        std::fs::write(&draft, format!("{seconds:+}\n")).expect("the folder is ours");
        std::fs::rename(draft, self.file()).expect("the folder is ours");
    }

    /// The same binary, going by this clock.
    pub fn given_to(&self, binary: &Binary) -> Binary {
        binary
            .with("LD_PRELOAD", library().display())
            .with("FAKETIME_TIMESTAMP_FILE", self.file().display())
            .with("FAKETIME_NO_CACHE", 1)
            .with("FAKETIME_DONT_FAKE_MONOTONIC", 1)
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("offset")
    }
}

/// A wall clock and a monotonic clock that skip ahead together, as if time had passed.
#[derive(Debug)]
pub struct SkippingClock {
    clock: WallClock,
    skipped: i64,
}

impl Default for SkippingClock {
    fn default() -> Self {
        Self {
            clock: WallClock::off_by(0),
            skipped: 0,
        }
    }
}

impl SkippingClock {
    /// The same binary, going by this clock.
    pub fn given_to(&self, binary: &Binary) -> Binary {
        self.clock
            .given_to(binary)
            .with("FAKETIME_DONT_FAKE_MONOTONIC", 0)
    }

    /// Skips ahead, and wakes the host, which sees what is due only when it next looks at its
    /// clock.
    pub fn skip(&mut self, seconds: i64, host: &Served) {
        self.skipped += seconds;
        self.clock.set_off_by(self.skipped);
        host.get("/healthz", "");
    }
}

fn library() -> PathBuf {
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [
        multiarch.as_str(),
        "/usr/lib64",
        "/usr/lib",
        "/usr/local/lib",
    ];
    let candidates =
        folders.map(|folder| PathBuf::from(folder).join("faketime/libfaketimeMT.so.1"));
    candidates
        .into_iter()
        .find(|path| path.exists())
        .expect("this test needs libfaketime, which ci/test installs")
}
