//! Each read model as SQL views, for reporting tools.
//!
//! `roomlog_view_NAME_vN` is version N, whichever build holds it, and its columns never change.
//! `roomlog_view_NAME` is the live version, and is made again, with its grants, when that is
//! another. `roomlog_kept_NAME_vN` and `roomlog_kept_NAME` are the same for archived rooms.

mod grants;
mod select;

use roomlog_core::Result;
use roomlog_event_store::db::{CREATE_BESIDE_THE_TABLES, Db, Dialect, IDLE_LIMIT, sql};

use crate::builds::catalog::{self, Build};

/// A PostgreSQL view's comment. One that lacks it has an older definition, and is replaced with the
/// same columns.
const REVISION: &str = "Made by roomlog, revision 2";

struct ExistingView {
    name: String,
    /// Text that names what it reads.
    sources: String,
    is_current: bool,
}

impl ExistingView {
    fn reads(&self, source: &str) -> bool {
        self.sources
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == source)
    }

    /// N, if its name is `{alias}_vN`.
    fn version(&self, alias: &str) -> Option<u32> {
        let suffix = self.name.strip_prefix(alias)?;
        suffix.strip_prefix("_v")?.parse().ok()
    }
}

/// Each takes effect whole or not at all.
enum ViewChange {
    Create { name: String, select: String },
    Point { alias: String, target: String },
    Drop(String),
}

/// Brings the views of one projection up to date with its builds.
///
/// A view that cannot be changed, because the role may not or another view depends on it, must not
/// stop the rows.
pub(crate) async fn refresh(db: &Db, name: &str) -> Result<()> {
    let mut builds = catalog::all(db).await?;
    builds.retain(|build| build.name == name && !build.shape.schema.fields.is_empty());
    let existing = existing(db).await?;

    let alias = format!("roomlog_view_{name}");
    let mut changes = changes_of(&alias, &builds, &existing, select::rows_of);
    builds.retain(|build| !build.is_across_rooms());
    let alias = format!("roomlog_kept_{name}");
    changes.extend(changes_of(&alias, &builds, &existing, select::kept_rows_of));

    for change in changes {
        if let Err(error) = apply(db, change).await {
            tracing::warn!(
                projection = name,
                "a SQL view could not be changed: {error}"
            );
        }
    }
    Ok(())
}

fn versioned_name(alias: &str, build: &Build) -> String {
    format!("{alias}_v{}", build.version)
}

fn changes_of(
    alias: &str,
    builds: &[Build],
    existing: &[ExistingView],
    select: fn(&Build) -> String,
) -> Vec<ViewChange> {
    let view_named = |name: &str| existing.iter().find(|view| view.name == name);

    let mut changes = Vec::new();
    for build in builds {
        let name = versioned_name(alias, build);
        if !view_named(&name).is_some_and(|view| view.is_current) {
            let select = select(build);
            changes.push(ViewChange::Create { name, select });
        }
    }

    let live = builds.iter().find(|build| build.is_live());
    let target = live.map(|live| versioned_name(alias, live));
    match (target, view_named(alias)) {
        (Some(target), Some(view)) if view.reads(&target) => {}
        (Some(target), _) => changes.push(ViewChange::Point {
            alias: alias.into(),
            target,
        }),
        (None, Some(_)) => changes.push(ViewChange::Drop(alias.into())),
        (None, None) => {}
    }

    for view in existing {
        if let Some(version) = view.version(alias)
            && builds.iter().all(|build| build.version != version)
        {
            changes.push(ViewChange::Drop(view.name.clone()));
        }
    }
    changes
}

#[derive(sqlx::FromRow)]
struct ViewRow {
    name: String,
    sources: String,
    comment: Option<String>,
}

/// A view's sources come from its dependencies, since asking PostgreSQL for the view's text fails
/// if it is being dropped.
const POSTGRES_VIEWS: &str = "SELECT CAST(v.relname AS TEXT) AS name,
        coalesce(string_agg(s.relname, ' '), '') AS sources,
        obj_description(v.oid, 'pg_class') AS comment
    FROM pg_class v
    JOIN pg_rewrite w ON w.ev_class = v.oid
    LEFT JOIN pg_depend d ON d.classid = w.tableoid AND d.objid = w.oid
    LEFT JOIN pg_class s ON d.refclassid = s.tableoid AND s.oid = d.refobjid
    WHERE v.relkind = 'v' AND v.relname LIKE 'roomlog%' AND v.relnamespace =
        (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('roomlog_rows'))
    GROUP BY v.oid, v.relname";

const SQLITE_VIEWS: &str =
    "SELECT name, sql AS sources, NULL AS comment FROM sqlite_schema WHERE type = 'view'";

async fn existing(db: &Db) -> Result<Vec<ExistingView>> {
    let dialect = db.dialect();
    let query = match dialect {
        Dialect::Postgres => POSTGRES_VIEWS,
        Dialect::Sqlite => SQLITE_VIEWS,
    };
    let rows: Vec<ViewRow> = db.read(sql(query)).await?;

    let views = rows.into_iter().map(|row| ExistingView {
        name: row.name,
        sources: row.sources,
        is_current: dialect == Dialect::Sqlite || row.comment.as_deref() == Some(REVISION),
    });
    Ok(views.collect())
}

async fn apply(db: &Db, change: ViewChange) -> Result<()> {
    let is_postgres = db.dialect() == Dialect::Postgres;
    let mut transaction = db.begin(IDLE_LIMIT).await?;
    if is_postgres {
        let lock = sql("SELECT pg_advisory_xact_lock(hashtext('roomlog_builds'))");
        transaction.execute(lock).await?;
        // A long report holds the view, and must not hold the worker.
        let limit_waits = sql("SET LOCAL lock_timeout = '2s'");
        transaction.execute(limit_waits).await?;
        transaction.execute(sql(CREATE_BESIDE_THE_TABLES)).await?;
    }

    let mut statements = Vec::new();
    let mut grants = Vec::new();
    match &change {
        ViewChange::Create { name, select } if is_postgres => {
            statements.push(format!("CREATE OR REPLACE VIEW {name} AS {select}"));
            statements.push(format!("COMMENT ON VIEW {name} IS '{REVISION}'"));
        }
        ViewChange::Create { name, select } => {
            statements.push(format!("CREATE VIEW IF NOT EXISTS {name} AS {select}"));
        }
        ViewChange::Point { alias, target } => {
            if is_postgres {
                grants = grants::for_replacement(&mut transaction, alias, target).await?;
            }
            statements.push(format!("DROP VIEW IF EXISTS {alias}"));
            statements.push(format!("CREATE VIEW {alias} AS SELECT * FROM {target}"));
        }
        ViewChange::Drop(name) => statements.push(format!("DROP VIEW IF EXISTS {name}")),
    }

    for statement in statements {
        transaction.execute(sql(statement)).await?;
    }
    grants::give(&mut transaction, grants).await?;
    transaction.commit().await
}
