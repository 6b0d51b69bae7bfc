//! Throwaway databases, and a macro that runs one test on both backends.

use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;
use tokio::runtime::Builder;

/// Names a PostgreSQL server on which the tests may create and drop databases.
const SERVER_VARIABLE: &str = "ROOMLOG_TEST_DATABASE_URL";

/// Names a program that is run on each new PostgreSQL database before the test has it. Its
/// argument is the URL.
const HOOK_VARIABLE: &str = "ROOMLOG_TEST_DATABASE_HOOK";

/// An empty database that is removed when this is dropped.
#[derive(Debug)]
pub struct TestDatabase {
    location: String,
    postgres_name: Option<String>,
    scratch: TempDir,
}

impl TestDatabase {
    /// A path for a SQLite file that does not exist yet.
    pub fn sqlite() -> Self {
        let scratch = TempDir::new().expect("a temporary folder");
        Self {
            location: scratch.path().join("test.db").display().to_string(),
            postgres_name: None,
            scratch,
        }
    }

    /// A new database on the test server.
    pub async fn postgres() -> Self {
        let name = format!("roomlog_test_{:016x}", rand::random::<u64>());
        administer(format!("CREATE DATABASE {name}"))
            .await
            .expect("the test server creates a database");

        let location = url_of(&name);
        if let Some(hook) = std::env::var_os(HOOK_VARIABLE) {
            let prepared = std::process::Command::new(hook).arg(&location).status();
            assert!(
                prepared.expect("the hook runs").success(),
                "{HOOK_VARIABLE} failed"
            );
        }
        Self {
            location,
            postgres_name: Some(name),
            scratch: TempDir::new().expect("a temporary folder"),
        }
    }

    /// Another empty database on the same backend.
    pub async fn sibling(&self) -> Self {
        if self.is_postgres() {
            Self::postgres().await
        } else {
            Self::sqlite()
        }
    }

    /// The file path or URL.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Whether this is on PostgreSQL.
    pub fn is_postgres(&self) -> bool {
        self.postgres_name.is_some()
    }

    /// A folder for the test's own files.
    pub fn scratch(&self) -> &std::path::Path {
        self.scratch.path()
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let Some(name) = self.postgres_name.take() else {
            return;
        };
        let cleanup = administer(format!("DROP DATABASE {name} WITH (FORCE)"));
        if let Ok(Err(error)) = block_on_thread(cleanup) {
            eprintln!("a test database was left behind: {error}");
        }
    }
}

fn server_url() -> String {
    std::env::var(SERVER_VARIABLE).unwrap_or_else(|_| {
        panic!(
            "this test needs PostgreSQL: run it through ci/with-postgres, or set {SERVER_VARIABLE}"
        )
    })
}

/// The server's URL, with this database in place of any that it names.
fn url_of(database: &str) -> String {
    let server = server_url();
    let parameters_start = server.find('?').unwrap_or(server.len());
    let (address, parameters) = server.split_at(parameters_start);

    // The first two slashes are the scheme's.
    let host = match address.match_indices('/').nth(2) {
        Some((path_start, _)) => &address[..path_start],
        None => address,
    };
    format!("{host}/{database}{parameters}")
}

/// Runs on a thread and a runtime of its own, since the caller may be inside a runtime.
pub(crate) fn block_on_thread<T: Send>(
    work: impl Future<Output = T> + Send,
) -> std::thread::Result<T> {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .build()
                .expect("a runtime");
            runtime.block_on(work)
        });
        thread.join()
    })
}

async fn administer(statement: String) -> sqlx::Result<()> {
    // PgBouncer refuses `extra_float_digits` as a start-up parameter.
    let options = server_url()
        .parse::<PgConnectOptions>()?
        .extra_float_digits(None);
    let mut server = PgConnection::connect_with(&options).await?;
    server.execute(AssertSqlSafe(statement)).await?;
    server.close().await
}

/// Turns each `async fn name(database: &TestDatabase)` into the tests `name::sqlite` and
/// `name::postgres`.
#[macro_export]
macro_rules! on_both_backends {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$name(&$crate::TestDatabase::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$name(&$crate::TestDatabase::postgres().await).await;
            }
        }
    )+};
}
