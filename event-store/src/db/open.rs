//! Opening a database, and bringing its schema up to date.

use roomlog_migrations::{LATEST, Schema};

use super::connection::{Connection, Migrating};
use super::failure::describe;
use super::location::Location;
use super::postgres::Pool;
use super::sqlite::SqlitePools;
use super::{Db, Dialect, Pools, sql};
use crate::{Error, Refusal, Result, StoreOptions};

impl Db {
    /// Connects, and unless `options` say read-only, creates and migrates the database.
    pub(crate) async fn open(location: &str, options: &StoreOptions) -> Result<Self> {
        let location = Location::parse(location)?;
        let label = location.label();
        let pools = match location {
            Location::Postgres(servers) => {
                let servers = if options.read_only {
                    servers
                } else {
                    servers.for_writing()
                };
                let pool = Box::pin(Pool::open(servers, options.connections.max(1))).await;
                Pools::Postgres(pool.map_err(Error::Unavailable)?)
            }
            Location::File(path) if options.read_only && !path.exists() => {
                return Err(Error::NotFound(format!("{label} does not exist")));
            }
            Location::File(path) => {
                let pools = SqlitePools::open(&path, options).await;
                Pools::Sqlite(pools.map_err(|error| Error::Unavailable(describe(&label, &error)))?)
            }
        };
        Self::with_pools(pools, &label, options).await
    }

    #[cfg(feature = "simulation")]
    pub(crate) async fn over(
        medium: std::sync::Arc<dyn super::Medium>,
        options: &StoreOptions,
    ) -> Result<Self> {
        Self::with_pools(Pools::Simulated(medium), "the simulated database", options).await
    }

    async fn with_pools(pools: Pools, label: &str, options: &StoreOptions) -> Result<Self> {
        let StoreOptions {
            timeout, read_only, ..
        } = *options;
        let mut db = Self {
            pools,
            label: label.into(),
            timeout,
            read_only,
            distributed: false,
            schema_version: 0,
        };
        db.check_encoding().await?;
        db.schema_version = db.prepare_schema(options).await?;
        db.distributed =
            roomlog_migrations::is_distributed(&mut Migrating(&mut Connection::reader(&db).await?))
                .await?;
        Ok(db)
    }

    async fn check_encoding(&self) -> Result<()> {
        let query = "SELECT {postgres: current_setting('server_encoding')}{sqlite: encoding FROM pragma_encoding}";
        match self.read_first::<(String,)>(sql(query)).await? {
            // SQL_ASCII stores whatever bytes it is given.
            Some((encoding,)) if !["UTF8", "UTF-8", "SQL_ASCII"].contains(&encoding.as_str()) => {
                Err(Error::invalid(format_args!(
                    "{} is encoded in {encoding}; roomlog needs UTF-8",
                    self.label
                )))
            }
            _ => Ok(()),
        }
    }

    /// Returns its version, or [`LATEST`] for a later one.
    async fn prepare_schema(&self, options: &StoreOptions) -> Result<i64> {
        let label = &self.label;
        let schema =
            roomlog_migrations::inspect(&mut Migrating(&mut Connection::reader(self).await?))
                .await?;
        if schema == Schema::Behind(0) {
            self.check_nothing_is_hidden(options).await?;
        }
        match schema {
            Schema::Usable => Ok(LATEST),
            Schema::Ahead(version) => Err(Error::invalid(format_args!(
                "{label} has schema version {version}, and this binary only knows {LATEST}: upgrade it"
            ))),
            Schema::Behind(0) if options.read_only => {
                Err(Error::NotFound(format!("{label} has no roomlog tables")))
            }
            Schema::Behind(version) if options.read_only => Ok(version),
            Schema::Behind(version) => {
                let mut transaction = self.begin(self.timeout).await?;
                let migrated =
                    roomlog_migrations::migrate(&mut transaction.migrating(), options.partitions)
                        .await;
                migrated.map_err(|cause| {
                    if version == 0 {
                        cause
                    } else {
                        not_migrated(version, cause)
                    }
                })?;
                transaction.commit().await?;
                Ok(LATEST)
            }
        }
    }

    /// PostgreSQL passes over a schema that the role may not use, without a word. A writer would then start a second,
    /// empty store in the next schema of the path.
    async fn check_nothing_is_hidden(&self, options: &StoreOptions) -> Result<()> {
        if self.dialect() != Dialect::Postgres {
            return Ok(());
        }
        let query = sql("SELECT CAST(schemaname AS TEXT), CAST(current_user AS TEXT), current_setting('search_path'),
                format('GRANT USAGE ON SCHEMA %I TO %I', schemaname, current_user)
             FROM pg_tables WHERE tablename = 'roomlog_migrations' AND schemaname <> ALL (current_schemas(false))");
        let label = &self.label;
        let mut elsewhere = Vec::new();
        for (schema, role, path, grant) in
            self.read::<(String, String, String, String)>(query).await?
        {
            if names_in(&path).any(|name| name == schema || (name == "$user" && role == schema)) {
                let message = format_args!(
                    "the roomlog tables of {label} are in the schema {schema}, on which the role {role} has no USAGE: \
                     {grant}"
                );
                return Err(Refusal::new("NotPermitted", message).into());
            }
            elsewhere.push(schema);
        }
        // For a writer that is how several stores share a database.
        if options.read_only && !elsewhere.is_empty() {
            return Err(Error::NotFound(format!(
                "{label} has roomlog tables only in schemas that are not on the search_path: {}",
                elsewhere.join(", ")
            )));
        }
        Ok(())
    }
}

/// The names in a search path, which is kept as it was typed.
fn names_in(path: &str) -> impl Iterator<Item = String> {
    let mut is_quoted = false;
    let entries = path.split(move |letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    });
    entries.map(str::trim).map(|entry| {
        match entry
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
        {
            Some(quoted) => quoted.replace("\"\"", "\""),
            None => entry.to_ascii_lowercase(),
        }
    })
}

fn not_migrated(from: i64, cause: Error) -> Error {
    Error::Unavailable(format!(
        "the schema could not be migrated from version {from} to {LATEST}, and is as it was: {cause}. Run this again as \
         the tables' owner, when no backup or long transaction holds them"
    ))
}
