//! A binary with a database of its own, filled through that binary.

use std::path::Path;

use anyhow::Result;
use test_support::{Binary, Served, TestDatabase};

use crate::bench::{Bench, HOST_VARIABLE};
use crate::fill::{self, Backend};
use crate::script;
use crate::socket::SECRET;

/// The binary to install.
#[derive(Clone, Copy)]
pub enum Program<'a> {
    This,
    /// This one, with only the script of the cartridge that has this name.
    Script(&'a str),
    Released(&'a Path),
}

pub struct Installation {
    binary: Binary,
    _database: TestDatabase,
}

impl Installation {
    pub async fn new(bench: &Bench, program: Program<'_>, history: &str) -> Result<Self> {
        // With SQLite the host's CPU includes all that storing costs.
        let backend = bench.backend.unwrap_or(Backend::Sqlite);
        let database = backend.database().await;

        let file = match program {
            Program::This | Program::Script(_) => std::env::current_exe()?,
            Program::Released(file) => file.canonicalize()?,
        };
        let mut binary = Binary::new(file.display().to_string().leak(), database.location())
            .with(HOST_VARIABLE, "views")
            .with("ROOMLOG_SECRET", SECRET);
        if let Program::Script(cartridge) = program {
            binary = script::in_place_of_rust(binary, cartridge);
        }
        binary.import(history);
        binary.get("projections run --until-idle");
        fill::settle(&database).await?;

        Ok(Self {
            binary,
            _database: database,
        })
    }

    /// With every default.
    pub fn serve(&self) -> Served {
        Served::start(&self.binary, "")
    }

    /// With no read models kept in the process.
    pub fn serve_without_workers(&self) -> Served {
        Served::start(&self.binary, "--no-workers")
    }
}
