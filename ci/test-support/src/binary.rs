//! Running a roomlog binary as a user would.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A binary, pointed at one database.
#[derive(Clone, Debug)]
pub struct Binary {
    program: &'static str,
    variables: Vec<(&'static str, String)>,
    prelude: Option<String>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    /// None if a signal ended it.
    pub status: Option<i32>,
    /// What it printed.
    pub stdout: String,
    /// What it logged.
    pub stderr: String,
}

/// A process that is killed when this is dropped.
#[derive(Debug)]
pub struct Running(pub Child);

impl Binary {
    /// `program` is a path.
    pub fn new(program: &'static str, database: &str) -> Self {
        Self {
            program,
            variables: vec![("ROOMLOG_DB", database.into())],
            prelude: None,
        }
    }

    /// The same, with one more environment variable.
    pub fn with(&self, variable: &'static str, value: impl ToString) -> Self {
        let mut binary = self.clone();
        binary.variables.push((variable, value.to_string()));
        binary
    }

    /// The same, started by a shell that first runs this, to set a limit or redirect a stream.
    /// The process id is the binary's.
    pub fn after(&self, prelude: impl Into<String>) -> Self {
        Self {
            prelude: Some(prelude.into()),
            ..self.clone()
        }
    }

    /// Starts a command, with all three streams piped. `arguments` are split at spaces.
    pub fn start(&self, arguments: &str) -> Running {
        let mut command = match &self.prelude {
            Some(prelude) => {
                let script = format!(r#"{prelude}; exec "$0" "$@""#);
                let mut shell = Command::new("sh");
                shell.args(["-c", &script, self.program]);
                shell
            }
            None => Command::new(self.program),
        };
        let child = command
            .envs(self.variables.clone())
            .args(arguments.split_whitespace())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("it starts");
        Running(child)
    }

    /// Runs a command on some input.
    pub fn pipe(&self, arguments: &str, input: &str) -> Ran {
        let mut running = self.start(arguments);
        let mut stdin = running.0.stdin.take().expect("it is piped");
        let input = input.to_owned();
        // A command that refuses its input stops reading it.
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        running.finish()
    }

    /// Runs a command.
    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe(arguments, "")
    }

    /// The lines that a command prints with `--json`. It must succeed.
    #[track_caller]
    pub fn list(&self, arguments: &str) -> Vec<Value> {
        self.run(&format!("{arguments} --json")).json(0)
    }

    /// The one object that a command prints with `--json`. It must succeed.
    #[track_caller]
    pub fn get(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).object(0)
    }

    /// The one object that a check prints with `--json`. It must say no.
    #[track_caller]
    pub fn refused(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).object(1)
    }

    /// Imports a history, which must succeed.
    #[track_caller]
    pub fn import(&self, history: &str) -> Value {
        self.pipe("--json import -", history).object(0)
    }
}

impl Running {
    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", self.0.id())])
            .status();
        assert!(sent.expect("there is a shell").success());

        // Its threads stop one by one, and may meanwhile take what the test lets go of next.
        if name == "STOP" {
            crate::wait_until("the process has stopped", || self.has_stopped());
        }
    }

    fn has_stopped(&self) -> bool {
        let Ok(threads) = std::fs::read_dir(format!("/proc/{}/task", self.0.id())) else {
            return true;
        };
        threads.flatten().all(|thread| {
            let status = std::fs::read_to_string(thread.path().join("status")).unwrap_or_default();
            !["R", "S", "D"]
                .iter()
                .any(|state| status.contains(&format!("State:\t{state}")))
        })
    }

    /// The most memory that it has had at once, in bytes.
    pub fn peak_memory(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()));
        let status = status.expect("it is running");
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        let kibibytes: u64 = kibibytes
            .and_then(|text| text.parse().ok())
            .expect("a peak");
        1024 * kibibytes
    }

    /// Waits for it to end.
    pub fn finish(mut self) -> Ran {
        // Both are read at once, since either pipe could fill and stop the process.
        let stderr = self.0.stderr.take();
        let reading_stderr = std::thread::spawn(|| read_all(stderr));
        let stdout = read_all(self.0.stdout.take()).expect("it prints text");
        let stderr = reading_stderr
            .join()
            .expect("reading ends")
            .expect("it logs text");

        let status = self.0.wait().expect("it was started").code();
        Ran {
            status,
            stdout,
            stderr,
        }
    }
}

/// Empty if the test has taken the pipe for itself.
fn read_all(pipe: Option<impl Read>) -> std::io::Result<String> {
    match pipe {
        Some(pipe) => std::io::read_to_string(pipe),
        None => Ok(String::new()),
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            let _ = self.0.wait();
        }
    }
}

impl Ran {
    /// Its lines as JSON. It must have ended with this status.
    #[track_caller]
    pub fn json(&self, status: i32) -> Vec<Value> {
        assert_eq!(self.status, Some(status), "{self:?}");
        self.stdout
            .lines()
            .map(|line| line.parse().expect("each line is JSON"))
            .collect()
    }

    /// Its one line as JSON. It must have ended with this status.
    #[track_caller]
    pub fn object(&self, status: i32) -> Value {
        let [object] = self.json(status).try_into().expect("there is one line");
        object
    }

    /// It must have ended with status 2 and a message that mentions these, without a panic.
    #[track_caller]
    pub fn could_not_run(&self, mentions: &[&str]) {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (Some(2), ""),
            "{self:?}"
        );
        assert!(
            mentions.iter().all(|mention| self.stderr.contains(mention)),
            "{mentions:?} in {self:?}"
        );
        assert!(!self.stderr.contains("panicked"), "{self:?}");
    }
}

/// Waits for something that must come to hold. The deadline only keeps a failure from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "it never happened that {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The values of some of an object's fields, as an array.
pub fn fields<const N: usize>(object: &Value, names: [&str; N]) -> Value {
    names.iter().map(|name| object[name].clone()).collect()
}
