//! `completions`: a script that completes the commands in a shell.

use std::io::{self, Write};

use clap_complete::Shell;

use super::examples::{example, program};

#[derive(Debug, clap::Args)]
#[command(after_help = example("completions bash"))]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command_line: clap::Command) -> anyhow::Result<()> {
        // Given standard output, `generate` would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command_line, program(), &mut script);
        io::stdout().write_all(&script)?;
        Ok(())
    }
}
