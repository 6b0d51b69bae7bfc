//! A PostgreSQL server for one test alone, which it may restart and whose log it may read.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::database::block_on_thread;
use crate::proxy::Proxy;

/// Says where the server is, then waits for its standard input to close.
const ANNOUNCE_AND_WAIT: &str =
    "echo $ROOMLOG_TEST_DATABASE_URL $ROOMLOG_TEST_POSTGRES_HOME $ROOMLOG_TEST_POSTGRES_BIN; cat";

/// A throwaway server. It is stopped when this is dropped.
#[derive(Debug)]
pub struct OwnPostgres {
    script: Child,
    url: String,
    home: PathBuf,
    bin: PathBuf,
}

impl OwnPostgres {
    /// Starts one that logs every connection and statement.
    pub fn start() -> Self {
        Self::start_with("-c log_statement=all -c log_connections=on")
    }

    /// Starts one with these options on its command line.
    pub fn start_with(settings: &str) -> Self {
        Self::start_with_variables(settings, &[])
    }

    /// Starts one through `ci/with-postgres`, which keeps it until its standard input closes. That
    /// script lists the variables.
    pub fn start_with_variables(settings: &str, variables: &[(&str, &str)]) -> Self {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../with-postgres"))
            .envs(variables.iter().copied())
            .args(["sh", "-c", ANNOUNCE_AND_WAIT])
            .env_remove("ROOMLOG_TEST_DATABASE_URL")
            .env("ROOMLOG_TEST_POSTGRES_SETTINGS", settings)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the script runs");

        let mut stdout = BufReader::new(script.stdout.as_mut().expect("it is piped"));
        let mut line = String::new();
        stdout.read_line(&mut line).expect("it prints");
        let words: Vec<_> = line.trim().splitn(3, ' ').collect();
        let [url, home, bin] = words.try_into().expect("the server started");

        Self {
            url: url.into(),
            home: home.into(),
            bin: bin.into(),
            script,
        }
    }

    /// The URL of its one database.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        let address = self
            .url
            .rsplit(['@', '/'])
            .nth(1)
            .and_then(|address| address.parse().ok());
        address.expect("the URL has an address")
    }

    /// The URL of its database, by way of a proxy.
    pub fn url_through(&self, proxy: &Proxy) -> String {
        self.url
            .replace(&self.address().to_string(), &proxy.address().to_string())
    }

    /// Ends every connection. Those made from now on refuse to write for as long as they last, as a
    /// demoted primary's do.
    pub fn turn_read_only(&self) {
        self.administer(&[
            "ALTER DATABASE postgres SET default_transaction_read_only = on",
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
             WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
        ]);
    }

    /// Lets new connections write. Those that are open stay as they are.
    pub fn turn_writable(&self) {
        self.administer(&[
            "SET default_transaction_read_only = off",
            "ALTER DATABASE postgres RESET default_transaction_read_only",
        ]);
    }

    /// Runs statements as a superuser, each on its own.
    pub fn administer(&self, statements: &[&str]) {
        let run = async {
            let mut server = PgConnection::connect(&self.url)
                .await
                .expect("the server is up");
            for statement in statements {
                server
                    .execute(AssertSqlSafe(*statement))
                    .await
                    .expect("the role may do anything");
            }
        };
        block_on_thread(run).expect("the statements run");
    }

    /// Runs a query for one truth value. It is false too if the server is down, or the query fails.
    pub fn holds(&self, query: &'static str) -> bool {
        let ask = async {
            let mut server = PgConnection::connect(&self.url).await?;
            sqlx::query_scalar(query).fetch_one(&mut server).await
        };
        block_on_thread(ask).is_ok_and(|answer| answer.unwrap_or(false))
    }

    /// Restarts it in recovery, with no primary to follow.
    pub fn restart_as_standby(&self) {
        self.administer(&["CHECKPOINT"]);
        let signal = self.home.join("data/standby.signal");
        std::fs::write(&signal, "").expect("the data folder can be written");
        std::fs::set_permissions(signal, PermissionsExt::from_mode(0o666))
            .expect("the file is ours");
        self.crash_and_restart();
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        let log = std::fs::read(self.home.join("log")).expect("there is a log");
        String::from_utf8_lossy(&log).into()
    }

    /// The lines of its log that tell of a client's connection or statement.
    pub fn client_log(&self) -> Vec<String> {
        let from_client = |line: &&str| {
            ["connection received", "statement:", "execute "]
                .iter()
                .any(|sign| line.contains(sign))
        };
        // The server starts each further line of a statement with a tab.
        self.log()
            .replace("\n\t", " ")
            .lines()
            .filter(from_client)
            .map(Into::into)
            .collect()
    }

    /// A client program of the server's own version, such as `pg_dump`.
    pub fn program(&self, name: &str) -> Command {
        Command::new(self.bin.join(name))
    }

    /// Restarts it with a certificate.
    pub fn offer_tls(&self, certificate: &Path, key: &Path) {
        let data = self.home.join("data");
        let owner = data.metadata().expect("there is a data folder").uid();
        for (from, to) in [
            (certificate, data.join("server.crt")),
            (key, data.join("server.key")),
        ] {
            std::fs::copy(from, &to).expect("the file is there");
            std::fs::set_permissions(&to, PermissionsExt::from_mode(0o600))
                .expect("the copy is ours");
            std::os::unix::fs::chown(&to, Some(owner), None)
                .expect("the server's user is ours to give to");
        }
        std::fs::write(data.join("postgresql.auto.conf"), "ssl = on\n")
            .expect("the settings can be written");
        self.crash_and_restart();
    }

    /// Stops it with no checkpoint, as a crash would, and starts it again.
    pub fn crash_and_restart(&self) {
        assert!(self.try_to_restart());
    }

    /// The same for one that may be down, or going down. Returns whether it is up.
    pub fn try_to_restart(&self) -> bool {
        let restarted = Command::new(self.home.join("restart"))
            .stdout(Stdio::null())
            .status();
        restarted.expect("the script runs").success()
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        drop(self.script.stdin.take());
        let _ = self.script.wait();
    }
}
