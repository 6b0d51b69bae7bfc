//! Bringing a database's schema up to date when it is opened.

use roomlog_migrations::{Dialect, LATEST, Schema};

use super::database::Db;
use super::failure::not_permitted;
use super::statement::sql;
use super::transaction::Transaction;
use roomlog_core::{Error, Result};

const SELECT_HIDDEN_SCHEMAS: &str = "
    SELECT CAST(schemaname AS TEXT) AS name,
        CAST(current_user AS TEXT) AS role,
        current_setting('search_path') AS search_path,
        format('GRANT USAGE ON SCHEMA %I TO %I', schemaname, current_user) AS grant_statement
    FROM pg_tables
    WHERE tablename = 'roomlog_migrations' AND schemaname <> ALL (current_schemas(false))";

/// A PostgreSQL schema that has roomlog's tables, and that this session does not search.
#[derive(sqlx::FromRow)]
struct HiddenSchema {
    name: String,
    role: String,
    search_path: String,
    grant_statement: String,
}

impl HiddenSchema {
    fn is_on_search_path(&self) -> bool {
        let is_named_after_role = self.name == self.role;
        parse_search_path(&self.search_path)
            .any(|entry| entry == self.name || (entry == "$user" && is_named_after_role))
    }
}

impl Db {
    /// False only for a database that was opened to be read.
    pub fn is_migrated(&self) -> bool {
        self.schema_version == LATEST
    }

    /// Whether the table of segments is there, and with it the rest of schema version 2. Another
    /// process may have migrated the database since this one opened it to read.
    pub(crate) async fn has_segments(&self) -> Result<bool> {
        Ok(self.is_migrated() || !matches!(inspect(self).await?, Schema::Behind(_)))
    }

    /// Whether older binaries have been shut out.
    pub async fn is_upgrade_finished(&self) -> Result<bool> {
        roomlog_migrations::is_finished(&mut self.reader().await?).await
    }

    /// Shuts out older binaries, running ones too. It cannot be undone.
    pub async fn finish_upgrade(&self) -> Result<()> {
        let mut transaction = self.begin(self.timeout).await?;
        roomlog_migrations::finish(transaction.connection()).await?;
        transaction.commit().await
    }
}

impl Transaction {
    pub(crate) async fn is_upgrade_finished(&mut self) -> Result<bool> {
        roomlog_migrations::is_finished(self.connection()).await
    }
}

/// Returns the schema's version, or [`LATEST`] for a later one.
pub(super) async fn prepare(db: &Db, partitions: u16) -> Result<i64> {
    let schema = inspect(db).await?;
    if schema == Schema::Behind(0) {
        check_no_tables_are_hidden(db).await?;
    }

    let label = &db.label;
    match schema {
        Schema::Usable => Ok(LATEST),
        Schema::Ahead(version) => Err(Error::invalid(format_args!(
            "{label} has schema version {version}, and this binary only knows {LATEST}: upgrade it"
        ))),
        Schema::Behind(0) if db.read_only => {
            Err(Error::NotFound(format!("{label} has no roomlog tables")))
        }
        Schema::Behind(version) if db.read_only => Ok(version),
        Schema::Behind(version) => {
            migrate(db, version, partitions).await?;
            Ok(LATEST)
        }
    }
}

async fn inspect(db: &Db) -> Result<Schema> {
    let mut connection = db.reader().await?;
    roomlog_migrations::inspect(&mut connection).await
}

async fn migrate(db: &Db, from: i64, partitions: u16) -> Result<()> {
    let mut transaction = db.begin(db.timeout).await?;
    match roomlog_migrations::migrate(transaction.connection(), partitions).await {
        Ok(()) => transaction.commit().await,
        Err(cause) if from == 0 => Err(cause),
        Err(cause) => Err(Error::Unavailable(format!(
            "the schema could not be migrated from version {from} to {LATEST}, and is as it was: \
             {cause}. Run this again as the tables' owner, when no backup or long transaction \
             holds them"
        ))),
    }
}

/// PostgreSQL passes over a schema that the role may not use, without a word. A writer would then
/// start a second, empty store in the next schema of the path.
async fn check_no_tables_are_hidden(db: &Db) -> Result<()> {
    if db.dialect() != Dialect::Postgres {
        return Ok(());
    }
    let label = &db.label;
    let hidden: Vec<HiddenSchema> = db.read(sql(SELECT_HIDDEN_SCHEMAS)).await?;

    if let Some(schema) = hidden.iter().find(|schema| schema.is_on_search_path()) {
        return Err(not_permitted(format!(
            "the roomlog tables of {label} are in the schema {}, on which the role {} has no \
             USAGE: {}",
            schema.name, schema.role, schema.grant_statement
        )));
    }

    // For a writer, schemas off the path are how several stores share a database.
    if db.read_only && !hidden.is_empty() {
        let names: Vec<_> = hidden.into_iter().map(|schema| schema.name).collect();
        return Err(Error::NotFound(format!(
            "{label} has roomlog tables only in schemas that are not on the search_path: {}",
            names.join(", ")
        )));
    }
    Ok(())
}

/// The names in a search path, which is kept as it was typed.
pub(super) fn parse_search_path(path: &str) -> impl Iterator<Item = String> {
    let mut in_quotes = false;
    let entries = path.split(move |character| {
        if character == '"' {
            in_quotes = !in_quotes;
        }
        character == ',' && !in_quotes
    });
    entries.map(|entry| parse_identifier(entry.trim()))
}

fn parse_identifier(text: &str) -> String {
    if let Some(rest) = text.strip_prefix('"')
        && let Some(quoted) = rest.strip_suffix('"')
    {
        quoted.replace("\"\"", "\"")
    } else {
        text.to_ascii_lowercase()
    }
}
