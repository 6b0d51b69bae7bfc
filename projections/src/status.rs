use roomlog_event_store::Result;
use roomlog_event_store::db::sql;

use crate::{Projections, build};

/// How a projection stands.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Status {
    /// Its name.
    pub name: &'static str,
    /// Its version.
    pub version: u32,
    /// Records that its rows do not reflect yet, those of parked rooms included.
    pub lag: u64,
    /// Rooms that it has failed on.
    pub parked: u64,
}

impl Projections {
    /// The status of each of this binary's projections, by name.
    pub async fn status(&self) -> Result<Vec<Status>> {
        let mut all = Vec::new();
        for definition in &*self.definitions {
            let query = sql("SELECT CAST(coalesce(sum(CASE
                        WHEN c.position < r.position OR c.hash = r.hash THEN r.position - c.position + c.behind
                        ELSE r.position END), 0) AS BIGINT),
                    count(c.retry_at)
                 FROM roomlog_rooms r
                 LEFT JOIN roomlog_checkpoints c ON c.part = r.part AND c.build = $1 AND c.room = r.room
                 WHERE r.cartridge = coalesce($2, r.cartridge)");
            let query = query.bind(build::find(self.store.db(), definition).await?);
            let query = query.bind(definition.cartridge.as_ref().map(|cartridge| cartridge.name()));
            let (lag, parked) = self.store.db().read_first::<(i64, i64)>(query).await?.unwrap_or_default();
            all.push(Status {
                name: definition.name,
                version: definition.version,
                lag: lag as u64,
                parked: parked as u64,
            });
        }
        Ok(all)
    }
}
