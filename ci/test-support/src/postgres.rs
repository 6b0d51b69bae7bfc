//! A PostgreSQL server for one test alone, which it may restart and whose log it may read.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// A throwaway server that logs every connection and statement. It is stopped when this is dropped.
#[derive(Debug)]
pub struct OwnPostgres {
    keeper: Child,
    url: String,
    home: PathBuf,
}

impl OwnPostgres {
    /// Starts one through `ci/with-postgres`, which keeps it until its standard input closes.
    pub fn start() -> Self {
        let mut keeper = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../with-postgres"))
            .args(["sh", "-c", "echo $ROOMLOG_TEST_DATABASE_URL $ROOMLOG_TEST_POSTGRES_HOME; cat"])
            .env_remove("ROOMLOG_TEST_DATABASE_URL")
            .env("ROOMLOG_TEST_POSTGRES_SETTINGS", "-c log_statement=all -c log_connections=on")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the script runs");
        let mut line = String::new();
        BufReader::new(keeper.stdout.as_mut().expect("it is piped")).read_line(&mut line).expect("it prints");
        let (url, home) = line.trim().split_once(' ').expect("the server started");
        Self { url: url.into(), home: home.into(), keeper }
    }

    /// The URL of its one database.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The lines of its log that tell of a client's connection or statement.
    pub fn client_log(&self) -> Vec<String> {
        let log = std::fs::read(self.home.join("log")).expect("there is a log");
        let from_client =
            |line: &&str| ["connection received", "statement:", "execute "].iter().any(|sign| line.contains(sign));
        String::from_utf8_lossy(&log).lines().filter(from_client).map(Into::into).collect()
    }

    /// Stops it with no checkpoint, as a crash would, and starts it again.
    pub fn crash_and_restart(&self) {
        let restarted = Command::new(self.home.join("restart")).stdout(Stdio::null()).status();
        assert!(restarted.expect("the script runs").success());
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        let _ = self.keeper.wait();
    }
}
