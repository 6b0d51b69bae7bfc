//! PgBouncer in transaction mode, in front of one test's server.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::binary::{Running, wait_until};
use crate::postgres::OwnPostgres;

/// It is stopped when this is dropped.
#[derive(Debug)]
pub struct Pooler {
    address: SocketAddr,
    _process: Running,
    _folder: TempDir,
}

impl Pooler {
    /// Starts one that has at most `backends` connections to the server.
    pub fn start(server: &OwnPostgres, backends: u32) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .and_then(|free| free.local_addr())
            .expect("a free port");
        let password = server
            .url()
            .split(['@', ':'])
            .nth(2)
            .expect("the URL has a password");

        let folder = TempDir::new().expect("a temporary folder");
        let settings = format!(
            "[databases]\n\
             postgres = host=127.0.0.1 port={} user=roomlog password={password}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {}\n\
             unix_socket_dir =\n\
             auth_type = any\n\
             pool_mode = transaction\n\
             default_pool_size = {backends}\n\
             server_login_retry = 1\n",
            server.address().port(),
            address.port()
        );
        let file = folder.path().join("pgbouncer.ini");
        std::fs::write(&file, settings).expect("the folder is ours");
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755))
            .expect("the folder is ours");

        // Debian puts it where only root looks.
        let debian = "/usr/sbin/pgbouncer";
        let program = if Path::new(debian).exists() {
            debian
        } else {
            "pgbouncer"
        };
        let mut command = Command::new(program);
        let is_root = file.metadata().expect("it was just written").uid() == 0;
        if is_root {
            command.args(["--user", "nobody"]);
        }
        let process = command.arg(file).stderr(Stdio::null()).spawn();
        let process = Running(process.expect("this test needs pgbouncer, which ci/test installs"));

        wait_until("the pooler listened", || {
            TcpStream::connect(address).is_ok()
        });
        Self {
            address,
            _process: process,
            _folder: folder,
        }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The server's database, by way of the pooler. Before version 1.21 it keeps no named
    /// statements.
    pub fn url(&self) -> String {
        format!(
            "postgres://roomlog@{}/postgres?statement-cache-capacity=0",
            self.address
        )
    }
}
