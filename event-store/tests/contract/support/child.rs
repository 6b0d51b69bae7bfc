//! Runs a test again in another process, where it plays the child's part.
//!
//! There is no test that only serves as a child, and so none that passes by doing nothing.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};

use super::TestDatabase;

const LOCATION: &str = "ROOMLOG_TEST_CHILD_DATABASE";
const REPORT: &str = "the child reports: ";

/// In a child, the database that its parent named.
pub fn location() -> Option<String> {
    std::env::var(LOCATION).ok()
}

pub fn report(text: impl std::fmt::Display) {
    println!("{REPORT}{text}");
}

/// Waits until the parent calls [`start_together`].
pub fn wait_for_start() {
    report("ready");
    assert_eq!(std::io::stdin().lines().next().unwrap().unwrap(), "go");
}

pub struct Child {
    process: std::process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    /// `test` is the path of a test on both backends. Its SQLite half runs, whose own database
    /// costs nothing.
    pub fn spawn(test: &str, database: &TestDatabase, variables: &[(&str, &str)]) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([&format!("{test}::sqlite"), "--exact", "--nocapture"])
            .env(LOCATION, database.location())
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            output: BufReader::new(process.stdout.take().unwrap()),
            process,
        }
    }

    fn next_report(&mut self) -> Option<String> {
        (&mut self.output)
            .lines()
            .find_map(|line| Some(line.unwrap().split_once(REPORT)?.1.to_owned()))
    }

    /// Waits for the child to succeed, and returns what else it reported.
    pub fn finish(mut self) -> Vec<String> {
        let reports = std::iter::from_fn(|| self.next_report()).collect();
        assert!(self.process.wait().unwrap().success(), "the child failed");
        reports
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn start_together(children: &mut [Child]) {
    children
        .iter_mut()
        .for_each(|child| assert_eq!(child.next_report().as_deref(), Some("ready")));
    children
        .iter_mut()
        .for_each(|child| writeln!(child.process.stdin.as_mut().unwrap(), "go").unwrap());
}
