//! How a command's outcome becomes the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

pub(super) const HELP: &str = "Exit status: 0 done, or yes; 1 a check said no; 2 could not run.";

pub(super) const COULD_NOT_RUN: u8 = 2;

/// The exit status of a command that ran.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    Yes = 0,
    No = 1,
}

impl From<bool> for Verdict {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

pub(super) fn status(outcome: anyhow::Result<Verdict>) -> ExitCode {
    match outcome {
        Ok(verdict) => ExitCode::from(verdict as u8),
        // The reader has all that it wants, as with `| head`.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => fail(&format!("error: {error:#}")),
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub(super) fn fail(message: &str) -> ExitCode {
    // `eprintln!` would panic if standard error is on a full disk, which may be the very failure.
    let _ = writeln!(io::stderr(), "{}", without_passwords(message));
    ExitCode::from(COULD_NOT_RUN)
}

/// Messages quote arguments, and a database URL in the wrong place is an argument like any other.
fn without_passwords(message: &str) -> String {
    let mut message = message.to_owned();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let Some((_scheme, rest)) = argument.split_once("://") else {
            continue;
        };
        if rest.contains('@') || rest.contains("password=") {
            message = message.replace(rest, "…");
        }
    }
    message
}
