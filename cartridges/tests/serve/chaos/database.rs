//! The database that a run is on, and what can be done to it.

use std::fs::File;
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use test_support::{OwnPostgres, Pooler, Proxy};

use crate::support::{TestDatabase, wait_until};

/// A standby looks for its primary again at once, and the log stays small.
const SETTINGS: &str =
    "-c wal_retrieve_retry_interval=100ms -c max_wal_size=64MB -c wal_keep_size=128MB";

const HAS_SYNCHRONOUS_STANDBY: &str = "SELECT count(*) > 0 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";

const POOLED_BACKENDS: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Sqlite,
    /// With a synchronous standby.
    Postgres,
    /// In transaction mode, before a lone server.
    PgBouncer,
    Citus,
}

pub struct Database {
    pub backend: Backend,
    /// Its folder holds the processes' logs too.
    pub files: TestDatabase,
    pooler: Option<Pooler>,
    standby: Option<OwnPostgres>,
    primary: Option<OwnPostgres>,
    citus_url: Option<String>,
    /// A file system that holds only this run's servers.
    small_disk: Option<String>,
}

impl Database {
    pub fn start(backend: Backend) -> Self {
        let mut database = Self {
            backend,
            files: TestDatabase::sqlite(),
            pooler: None,
            standby: None,
            primary: None,
            citus_url: None,
            small_disk: None,
        };
        match backend {
            Backend::Sqlite => {}
            Backend::Postgres => {
                database.small_disk = std::env::var("ROOMLOG_CHAOS_SMALL_DISK").ok();
                database.primary = Some(database.start_server(&[]));
                database.add_standby();
            }
            Backend::PgBouncer => {
                database.primary = Some(database.start_server(&[]));
                database.start_pooler();
            }
            Backend::Citus => {
                let url = std::env::var("ROOMLOG_CHAOS_CITUS");
                database.citus_url = Some(url.expect("ROOMLOG_CHAOS_CITUS is set"));
            }
        }
        database
    }

    fn start_server(&self, variables: &[(&str, &str)]) -> OwnPostgres {
        let mut variables = variables.to_vec();
        if let Some(folder) = &self.small_disk {
            variables.push(("ROOMLOG_TEST_POSTGRES_PARENT", folder));
        }
        OwnPostgres::start_with_variables(SETTINGS, &variables)
    }

    pub fn primary(&self) -> &OwnPostgres {
        self.primary.as_ref().expect("it has a server of its own")
    }

    /// The way to it that no fault is on.
    pub fn location(&self) -> &str {
        match (&self.primary, &self.citus_url) {
            (Some(primary), _) => primary.url(),
            (_, Some(url)) => url,
            _ => self.files.location(),
        }
    }

    /// Where processes are to connect. None on SQLite, and while the pooler is down.
    pub fn address(&self) -> Option<SocketAddr> {
        match self.backend {
            Backend::Sqlite => None,
            Backend::Postgres => Some(self.primary().address()),
            Backend::PgBouncer => self.pooler.as_ref().map(Pooler::address),
            Backend::Citus => {
                let mut pieces = self.location().split(['@', '/']);
                pieces.find_map(|piece| piece.parse().ok())
            }
        }
    }

    /// What a process is given, whose connections go through this proxy.
    pub fn location_through(&self, link: &Proxy) -> String {
        let Some(address) = self.address() else {
            return self.location().into();
        };
        let url = self
            .pooler
            .as_ref()
            .map_or(self.location().into(), Pooler::url);
        url.replace(&address.to_string(), &link.address().to_string())
    }

    pub fn crash_and_restart(&self) {
        if self.backend != Backend::Citus {
            return self.primary().crash_and_restart();
        }
        let program = std::env::var("ROOMLOG_CHAOS_CITUS_RESTART");
        let status = Command::new(program.expect("ROOMLOG_CHAOS_CITUS_RESTART is set")).status();
        assert!(status.unwrap().success());
    }

    pub fn kill_pooler(&mut self) {
        self.pooler = None;
    }

    pub fn start_pooler(&mut self) {
        self.pooler = Some(Pooler::start(self.primary(), POOLED_BACKENDS));
    }

    /// Returns the old primary, which still runs, and takes itself for the primary.
    pub fn promote_standby(&mut self) -> OwnPostgres {
        // A synchronous standby that is only just back may lack what was committed without it.
        self.wait_for_standby();
        let standby = self.standby.take().expect("there is a standby");
        assert!(standby.holds("SELECT pg_promote()"));
        self.primary.replace(standby).expect("there was a primary")
    }

    /// Until it returns, the primary commits alone.
    pub fn add_standby(&mut self) {
        let primary = self.primary();
        let standby = self.start_server(&[("ROOMLOG_TEST_POSTGRES_PRIMARY", primary.url())]);
        // After the copy, so that the standby waits for none of its own once it is promoted.
        primary.administer(&[
            "ALTER SYSTEM SET synchronous_standby_names = '*'",
            "SELECT pg_reload_conf()",
        ]);
        self.standby = Some(standby);
        self.wait_for_standby();
    }

    fn wait_for_standby(&self) {
        let primary = self.primary();
        wait_until("the standby was synchronous", || {
            primary.holds(HAS_SYNCHRONOUS_STANDBY)
        });
        // It returns once the standby has this commit, and so all before it.
        primary.administer(&["DROP TABLE IF EXISTS barrier; CREATE TABLE barrier ()"]);
    }

    pub fn has_small_disk(&self) -> bool {
        self.small_disk.is_some()
    }

    fn filler(&self) -> PathBuf {
        PathBuf::from(self.small_disk.as_ref().expect("there is a small disk")).join("filler")
    }

    /// Keeps the disk full until a write has failed, or a server has stopped. If the primary's
    /// write-ahead log is hurried along, it runs out of room for that.
    pub fn fill_disk(&self, hurries_log: bool, has_write_failed: impl Fn() -> bool) {
        let mut filler = File::create(self.filler()).unwrap();
        let block = vec![0; 1 << 20];
        wait_until("the server ran out of space", || {
            while filler.write_all(&block).is_ok() {}
            if hurries_log {
                self.primary().holds("SELECT pg_switch_wal() IS NOT NULL");
            }
            has_write_failed() || self.servers().any(|server| !server.holds("SELECT true"))
        });
    }

    fn servers(&self) -> impl Iterator<Item = &OwnPostgres> {
        self.primary.iter().chain(&self.standby)
    }

    /// As an operator would, it also starts any server that has stopped.
    pub fn free_disk(&self) {
        std::fs::remove_file(self.filler()).unwrap();
        for server in self.servers() {
            wait_until("the server was up", || {
                server.holds("SELECT true") || server.try_to_restart()
            });
        }
    }
}
