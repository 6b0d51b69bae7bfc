//! Each read model as SQL views, for reporting tools.
//!
//! `roomlog_view_NAME_vN` is version N, whichever build holds it, and its columns never change. `roomlog_view_NAME` is the live
//! version, and is made again when that is another.

use roomlog_core::Result;
use roomlog_event_store::db::{CREATE_BESIDE_THE_TABLES, Db, Dialect, IDLE_LIMIT, sql};
use roomlog_event_store::joins::rooms;

use crate::builds::{self, Build, BuildState};
use crate::shape::Kind;

/// A PostgreSQL view's comment. One that lacks it has an older definition, and is replaced with the same columns.
const REVISION: &str = "Made by roomlog, revision 2";

struct View {
    name: String,
    /// Text that names what it reads.
    sources: String,
    is_current: bool,
}

/// Brings the views of one projection up to date with its builds.
///
/// A view that cannot be changed, because the role may not or another view depends on it, must not stop the rows.
pub(crate) async fn refresh(db: &Db, name: &str) -> Result<()> {
    let mut builds = builds::all(db).await?;
    builds.retain(|build| build.name == name && !build.shape.fields.is_empty());
    let existing = existing(db).await?;
    let alias = format!("roomlog_view_{name}");
    let versioned = |build: &Build| format!("{alias}_v{}", build.version);

    let mut changes = Vec::new();
    for build in &builds {
        let view = versioned(build);
        if !existing.iter().any(|it| it.name == view && it.is_current) {
            changes.push(vec![
                format!(
                    "CREATE {{postgres: OR REPLACE}} VIEW {{sqlite: IF NOT EXISTS}} {view} AS {}",
                    select(build)
                ),
                format!("{{postgres: COMMENT ON VIEW {view} IS '{REVISION}'}}{{sqlite: SELECT 1}}"),
            ]);
        }
    }
    let live = builds
        .iter()
        .find(|build| build.state == BuildState::Live)
        .map(versioned);
    let reads = |definition: &str, source: &str| {
        definition
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word == source)
    };
    let current = existing
        .iter()
        .find(|view| view.name == alias)
        .map(|view| &view.sources);
    if current
        .zip(live.as_ref())
        .map_or(current.is_some() || live.is_some(), |(current, live)| {
            !reads(current, live)
        })
    {
        let create = live.map(|live| format!("CREATE VIEW {alias} AS SELECT * FROM {live}"));
        changes.push(
            [format!("DROP VIEW IF EXISTS {alias}")]
                .into_iter()
                .chain(create)
                .collect(),
        );
    }
    let version_of = |view: &str| {
        view.strip_prefix(&alias)?
            .strip_prefix("_v")?
            .parse::<u32>()
            .ok()
    };
    for view in &existing {
        if version_of(&view.name)
            .is_some_and(|version| builds.iter().all(|build| build.version != version))
        {
            changes.push(vec![format!("DROP VIEW IF EXISTS {}", view.name)]);
        }
    }

    for statements in changes {
        if let Err(error) = apply(db, statements).await {
            tracing::warn!(
                projection = name,
                "a SQL view could not be changed: {error}"
            );
        }
    }
    Ok(())
}

async fn existing(db: &Db) -> Result<Vec<View>> {
    // PostgreSQL's own text of a view fails if the view is being dropped.
    let catalogue = "SELECT {postgres: CAST(v.relname AS TEXT), coalesce(string_agg(s.relname, ' '), ''),
                obj_description(v.oid, 'pg_class')
            FROM pg_class v JOIN pg_rewrite w ON w.ev_class = v.oid
            LEFT JOIN pg_depend d ON d.classid = w.tableoid AND d.objid = w.oid
            LEFT JOIN pg_class s ON d.refclassid = s.tableoid AND s.oid = d.refobjid
            WHERE v.relkind = 'v' AND v.relname LIKE 'roomlog%'
                AND v.relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('roomlog_rows'))
            GROUP BY v.oid, v.relname}
        {sqlite: name, sql, NULL FROM sqlite_schema WHERE type = 'view'}";
    let rows = db
        .read::<(String, String, Option<String>)>(sql(catalogue))
        .await?;
    let views = rows.into_iter().map(|(name, sources, comment)| {
        let is_current = db.dialect() == Dialect::Sqlite || comment.as_deref() == Some(REVISION);
        View {
            name,
            sources,
            is_current,
        }
    });
    Ok(views.collect())
}

async fn apply(db: &Db, statements: Vec<String>) -> Result<()> {
    let mut transaction = db.begin(IDLE_LIMIT).await?;
    if db.dialect() == Dialect::Postgres {
        transaction
            .execute(sql(
                "SELECT pg_advisory_xact_lock(hashtext('roomlog_builds'))",
            ))
            .await?;
        // A long report holds the view, and must not hold the worker.
        transaction
            .execute(sql("SET LOCAL lock_timeout = '2s'"))
            .await?;
        transaction.execute(sql(CREATE_BESIDE_THE_TABLES)).await?;
    }
    for statement in statements {
        transaction.execute(sql(statement)).await?;
    }
    transaction.commit().await
}

/// Names are safe to write in: a definition allows only letters, digits and underscores in them.
fn select(build: &Build) -> String {
    let mut columns = String::new();
    for (field, kind) in &build.shape.fields {
        let operator = if *kind == Kind::Json { "->" } else { "->>" };
        let postgres = typed(&format!("({READABLE_JSON} {operator} '{field}')"), *kind);
        columns += &format!(
            ", {{postgres: {postgres}}}{{sqlite: w.data {operator} '$.{field}'}} AS \"{field}\""
        );
    }
    let Build { name, version, .. } = build;
    format!(
        "SELECT {room_name} AS room, w.key{columns}
         FROM roomlog_rows w {join_rooms}
         WHERE w.build = (
            SELECT build FROM roomlog_builds WHERE name = '{name}' AND version = {version} AND state IN ('live', 'standby'))",
        room_name = rooms::NAME,
        join_rooms = rooms::view_join("w"),
    )
}

/// PostgreSQL cannot take anything out of JSON that holds U+0000, so there it reads as U+FFFD. That is not written as
/// an escape, which a database in SQL_ASCII would refuse.
const READABLE_JSON: &str =
    r"CAST(regexp_replace(w.data, '(?<!\\)((?:\\\\)*)\\u0000', '\1�', 'g') AS json)";

/// A field's value as a PostgreSQL type. It is computed in the reader's session, so it must depend on no setting.
fn typed(value: &str, kind: Kind) -> String {
    match kind {
        Kind::Boolean => format!("CAST({value} AS boolean)"),
        Kind::Integer => format!("CAST({value} AS numeric)"),
        Kind::Number => format!("CAST({value} AS double precision)"),
        Kind::Text | Kind::Json => value.to_owned(),
        Kind::Time => timestamp(value),
    }
}

/// PostgreSQL writes the years before 1 in another way, and has none before 4713 BC. What `Z` means is a setting.
fn timestamp(text: &str) -> String {
    // A subquery could name these once, but Citus cannot plan a view that has one.
    let written = format!("replace({text}, 'Z', '+00')");
    let year = format!("CAST(substring({text} FROM '^-?[0-9]+') AS integer)");
    format!(
        "CAST(CASE WHEN {year} >= 1 THEN {written}
            WHEN {year} < -4712 THEN '-infinity'
            ELSE to_char(1 - {year}, 'FM0000') || substring({written} FROM '^-?[0-9]+(.*)') || ' BC' END AS timestamptz)"
    )
}
