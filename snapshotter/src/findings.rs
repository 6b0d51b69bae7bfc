//! The SQL of the findings table. It keeps the last comparison, the gate's last verdict, and which
//! versions are in production.

use roomlog_core::{Error, Result};
use roomlog_event_store::db::{Db, sql};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Something that is stored as JSON under a name, in place of the last one.
pub(crate) trait Finding: Serialize + DeserializeOwned {
    const KIND: &str;
}

pub(crate) async fn get<F: Finding>(db: &Db, name: &str) -> Result<Option<F>> {
    if !db.is_migrated() {
        return Ok(None);
    }
    let query = sql("SELECT data FROM roomlog_findings WHERE part = 0 AND kind = $1 AND name = $2");
    let row: Option<(String,)> = db.read_first(query.bind(F::KIND).bind(name)).await?;
    // One that cannot be read is as good as none, and can be made again.
    Ok(row.and_then(|(json,)| serde_json::from_str(&json).ok()))
}

pub(crate) async fn put<F: Finding>(db: &Db, name: &str, finding: &F) -> Result<()> {
    let json = serde_json::to_string(finding).map_err(Error::invalid)?;
    let query = sql(
        "INSERT INTO roomlog_findings (part, kind, name, data) VALUES (0, $1, $2, $3)
         ON CONFLICT (part, kind, name) DO UPDATE SET data = excluded.data",
    );
    db.execute(query.bind(F::KIND).bind(name).bind(json.as_str()))
        .await?;
    Ok(())
}

/// The name of what is stored for one snapshot version of a cartridge.
pub(crate) fn of_version(cartridge: &str, version: u32) -> String {
    format!("{version} {cartridge}")
}
