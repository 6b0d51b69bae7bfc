//! A build is one set of rows for one version of a projection.

use roomlog_event_store::db::{Db, sql};
use roomlog_event_store::{Error, Result};

use crate::Definition;

/// The id of the definition's build, if a worker has ever started on it.
pub(crate) async fn find(db: &Db, definition: &Definition) -> Result<Option<i64>> {
    let query = sql("SELECT build FROM roomlog_builds WHERE name = $1 AND version = $2");
    Ok(db.read_first::<(i64,)>(query.bind(definition.name).bind(definition.version)).await?.map(|(build,)| build))
}

pub(crate) async fn find_or_create(db: &Db, definition: &Definition) -> Result<i64> {
    let insert = sql("INSERT INTO roomlog_builds (build, name, version)
         SELECT coalesce(max(build), 0) + 1, $1, $2 FROM roomlog_builds WHERE true ON CONFLICT DO NOTHING");
    db.execute(insert.bind(definition.name).bind(definition.version)).await?;
    find(db, definition)
        .await?
        .ok_or_else(|| Error::Unavailable("another projection took the same build number".into()))
}
