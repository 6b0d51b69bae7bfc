//! Asking the binary that a release replaces for rooms' states.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;

use anyhow::Context as _;
use roomlog_core::{At, Error};
use roomlog_snapshotter::{Abilities, OldBinary, OldState};
use serde_json::value::RawValue;
use tokio::sync::{Semaphore, oneshot};

use super::states::{Greeting, Question};
use crate::cli::settings::Settings;
use crate::scripts::is_script;

/// Processes of roomlog 0.1.0 that run at once. Each connects to the database.
const PROCESSES_AT_ONCE: usize = 3;

type Reply = oneshot::Sender<OldState>;

pub(super) struct OldProgram {
    launcher: Launcher,
    cartridges: BTreeMap<String, Abilities>,
    method: Method,
}

/// How the old binary is asked.
enum Method {
    /// One `snapshots states` answers for every room.
    Stream(mpsc::Sender<(Question, Reply)>),
    /// roomlog 0.1.0 has only `state`, which is run for each room.
    ProcessEach(Semaphore),
}

/// Starts the old binary on this database, with the old scripts.
struct Launcher {
    program: PathBuf,
    scripts: Vec<PathBuf>,
    has_only_scripts: bool,
    database: String,
}

impl Launcher {
    /// `old` has scripts, and at most one binary. With no binary, this one runs the scripts.
    fn new(old: &[PathBuf], settings: &Settings) -> anyhow::Result<Self> {
        let (scripts, mut programs): (Vec<_>, Vec<_>) =
            old.iter().cloned().partition(|path| is_script(path));
        anyhow::ensure!(programs.len() <= 1, "--with takes one binary");

        let has_only_scripts = programs.is_empty() || (settings.only_rules && !scripts.is_empty());
        let program = match programs.pop() {
            // A bare name would be looked for only on the `PATH`.
            Some(program) if program.is_relative() && program.is_file() => {
                Path::new(".").join(program)
            }
            Some(program) => program,
            None => std::env::current_exe()?,
        };
        Ok(Self {
            has_only_scripts,
            program,
            scripts,
            database: settings.db.clone(),
        })
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        // A URL may hold a password, which other users could read among the arguments.
        command.env("ROOMLOG_DB", &self.database);
        // It would else inherit the new scripts, and find that they agree with themselves.
        command.env_remove("ROOMLOG_RULES");
        command.env("ROOMLOG_ONLY_RULES", self.has_only_scripts.to_string());
        for script in &self.scripts {
            command.arg("--rules").arg(script);
        }
        command
            .args(["--json", "--log", "error"])
            .args(words)
            .stdin(Stdio::null());
        command
    }
}

impl OldProgram {
    pub fn start(old: &[PathBuf], settings: &Settings) -> anyhow::Result<Self> {
        let launcher = Launcher::new(old, settings)?;
        let name = launcher.program.display();
        let mut help = launcher.command(&["snapshots", "states", "--help"]);
        let help = help
            .output()
            .with_context(|| format!("{name} cannot be run"))?;

        let can_stream = help.status.success();
        let (greeting, method) = if can_stream {
            start_stream(&launcher)?
        } else {
            prepare_process_each(&launcher)?
        };
        let Ok(Greeting { cartridges }) = serde_json::from_slice(&greeting) else {
            anyhow::bail!(
                "{name} did not list its cartridges: it must be a roomlog binary that can open this database"
            );
        };
        Ok(Self {
            launcher,
            cartridges,
            method,
        })
    }

    async fn run_state(&self, room: &str, at: At) -> anyhow::Result<OldState> {
        #[derive(serde::Deserialize)]
        struct Report {
            state: Box<RawValue>,
        }

        let mut command =
            self.launcher
                .command(&["state", "--replay", "--at", &at.to_string(), "--", room]);
        let output = tokio::task::spawn_blocking(move || command.output()).await??;
        if !output.status.success() {
            let cause = String::from_utf8_lossy(&output.stderr);
            return Ok(OldState::Failed(cause.trim().into()));
        }
        // serde's message might quote personal text.
        let report: Option<Report> = serde_json::from_slice(&output.stdout).ok();
        let report = report.context("it printed no state")?;
        Ok(OldState::State(report.state))
    }
}

/// For roomlog 0.1.0. Returns its `schema export`, which stands in for the [`Greeting`].
fn prepare_process_each(launcher: &Launcher) -> anyhow::Result<(Vec<u8>, Method)> {
    // One that cannot open the database would fail on every room, and that result would be stored.
    let opened = launcher.command(&["snapshots", "status"]).output()?;
    anyhow::ensure!(
        opened.status.success(),
        "{} cannot open the database: {}",
        launcher.program.display(),
        String::from_utf8_lossy(&opened.stderr).trim()
    );

    let export = launcher.command(&["schema", "export"]).output()?;
    let permits = Semaphore::new(PROCESSES_AT_ONCE);
    Ok((export.stdout, Method::ProcessEach(permits)))
}

/// Starts `snapshots states`, and returns its [`Greeting`]. It ends when the sender is dropped.
fn start_stream(launcher: &Launcher) -> anyhow::Result<(Vec<u8>, Method)> {
    let mut command = launcher.command(&["snapshots", "states"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut input = child.stdin.take().expect("it is piped");
    let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
    let greeting = lines.next().transpose()?.unwrap_or_default();

    // A thread for each direction, since either pipe may fill while the other has something to
    // give.
    let (questions, asked) = mpsc::channel::<(Question, Reply)>();
    let (awaiting, replies) = mpsc::channel::<Reply>();
    std::thread::spawn(move || -> anyhow::Result<()> {
        for (question, reply) in asked {
            awaiting.send(reply)?;
            input.write_all((serde_json::to_string(&question)? + "\n").as_bytes())?;
        }
        Ok(())
    });
    std::thread::spawn(move || -> anyhow::Result<()> {
        for (line, reply) in lines.zip(replies) {
            let _ = reply.send(serde_json::from_str(&line?)?);
        }
        child.wait()?;
        Ok(())
    });
    Ok((greeting.into(), Method::Stream(questions)))
}

impl OldBinary for OldProgram {
    fn cartridges(&self) -> &BTreeMap<String, Abilities> {
        &self.cartridges
    }

    fn fills_in_texts(&self) -> bool {
        matches!(self.method, Method::ProcessEach(_))
    }

    async fn state(&self, room: &str, at: At) -> Result<OldState, Error> {
        let answered = match &self.method {
            Method::Stream(questions) => {
                let (reply, answer) = oneshot::channel();
                let question = Question {
                    room: room.into(),
                    at,
                };
                // If the process is gone, the reply is dropped.
                let _ = questions.send((question, reply));
                answer.await.context("it stopped")
            }
            Method::ProcessEach(permits) => {
                let _permit = permits.acquire().await;
                self.run_state(room, at).await
            }
        };
        answered
            .map_err(|cause| Error::Unavailable(format!("the old binary gave no answer: {cause}")))
    }
}
