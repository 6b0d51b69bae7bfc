use std::io::Write;
use std::process::{Command, Stdio};

use roomlog::serde_json::{self, Value};

/// The stock binary, pointed at one database.
#[derive(Clone, Copy)]
pub struct Roomlog<'a>(pub &'a str);

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Roomlog<'_> {
    /// `arguments` are split at spaces.
    pub fn command(self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_roomlog"));
        command.env("ROOMLOG_DB", self.0).args(arguments.split_whitespace());
        command
    }

    pub fn pipe(self, arguments: &str, input: &str) -> Ran {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        // A command that refuses its input stops reading it.
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn run(self, arguments: &str) -> Ran {
        self.pipe(arguments, "")
    }

    /// The lines that a command prints with `--json`. It must succeed.
    pub fn list(self, arguments: &str) -> Vec<Value> {
        self.run(&format!("{arguments} --json")).json(0)
    }

    /// The one object that a command prints with `--json`. It must succeed.
    pub fn get(self, arguments: &str) -> Value {
        let [object] = <[Value; 1]>::try_from(self.list(arguments)).unwrap();
        object
    }

    pub fn import(self, history: &str) -> Value {
        self.pipe("--json import -", history).json(0).remove(0)
    }
}

impl Ran {
    #[track_caller]
    pub fn json(&self, status: i32) -> Vec<Value> {
        assert_eq!(self.status, Some(status), "{self:?}");
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn could_not_run(&self, mentions: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(2), ""), "{self:?}");
        assert!(mentions.iter().all(|mention| self.stderr.contains(mention)), "{mentions:?} in {self:?}");
        assert!(!self.stderr.contains("panicked"), "{self:?}");
    }
}

/// A `Set` line of a `document` room.
pub fn set(room: &str, key: &str, value: &str, rest: &str) -> String {
    format!(r#"{{"room":"{room}","cartridge":"document","type":"Set","data":{{"key":"{key}","value":{value}}}{rest}}}"#)
        + "\n"
}
