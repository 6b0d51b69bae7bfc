//! A binary with a database of its own, filled through that binary.

use std::path::Path;

use anyhow::Result;
use test_support::{Binary, Served, TestDatabase};

use crate::bench::{Bench, HOST_VARIABLE};
use crate::fill::{self, Backend};
use crate::script;
use crate::socket::SECRET;

pub struct Installation {
    pub binary: Binary,
    _database: TestDatabase,
}

impl Installation {
    /// `old` is a released binary to use in place of this one.
    pub async fn new(bench: &Bench, old: Option<&Path>, history: &str) -> Result<Self> {
        Self::with(bench, old, history, |binary| binary).await
    }

    /// This binary, with the script of the cartridge that has this name.
    pub async fn of_script(bench: &Bench, cartridge: &str, history: &str) -> Result<Self> {
        let set_up = |binary| script::in_place_of_rust(binary, cartridge);
        Self::with(bench, None, history, set_up).await
    }

    async fn with(
        bench: &Bench,
        old: Option<&Path>,
        history: &str,
        set_up: impl FnOnce(Binary) -> Binary,
    ) -> Result<Self> {
        // With SQLite the host's CPU includes all that storing costs.
        let backend = bench.backend.unwrap_or(Backend::Sqlite);
        let database = backend.database().await;

        let program = match old {
            Some(old) => old.canonicalize()?,
            None => std::env::current_exe()?,
        };
        let binary = Binary::new(program.display().to_string().leak(), database.location())
            .with(HOST_VARIABLE, "views")
            .with("ROOMLOG_SECRET", SECRET);
        let binary = set_up(binary);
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
