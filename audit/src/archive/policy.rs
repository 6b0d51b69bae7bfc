use roomlog_core::{Head, Result};
use roomlog_event_store::Store;
use roomlog_event_store::db::{Rows, sql};

/// Rows of a long table that one transaction deletes.
const RECORDS_AT_ONCE: u64 = 20_000;

/// What archiving a room does with its rows in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// They go into the file, and come back with a restore.
    Archived,
    /// They are deleted, and workers make them again after a restore.
    Derived,
    /// They stay, and hold none of the room's contents.
    Kept,
}

/// Every table that has a `room` column. A test compares this with the database's catalogue.
pub const POLICIES: &[(&str, Policy)] = &[
    ("roomlog_rooms", Policy::Kept),
    ("roomlog_feed", Policy::Kept),
    ("roomlog_records", Policy::Archived),
    ("roomlog_personal", Policy::Archived),
    ("roomlog_blobs", Policy::Archived),
    ("roomlog_diagnostics", Policy::Archived),
    ("roomlog_snapshots", Policy::Derived),
    ("roomlog_release_rooms", Policy::Derived),
    ("roomlog_rows", Policy::Derived),
    ("roomlog_checkpoints", Policy::Derived),
];

/// Deletes what a marker's room has left in the tables. It can be cut short and run again.
pub(super) async fn clear(store: &Store, marker: &Head) -> Result<()> {
    let key = marker.room.key;
    for last in (1..=marker.position.div_ceil(RECORDS_AT_ONCE)).map(|chunk| chunk * RECORDS_AT_ONCE)
    {
        let mut transaction = store.markers().begin(marker).await?;
        let delete = sql(
            "DELETE FROM roomlog_records WHERE part = $1 AND room = $2 AND position BETWEEN $3 AND $4",
        );
        transaction
            .execute(
                delete
                    .bind(key.part)
                    .bind(key.id)
                    .bind(last + 1 - RECORDS_AT_ONCE)
                    .bind(last),
            )
            .await?;
        transaction.commit().await?;
    }
    let mut transaction = store.markers().begin(marker).await?;
    // A subscription's checkpoint stays, or a restore would repeat its effects.
    let builds: Vec<(i64,)> = transaction
        .fetch(sql("SELECT build FROM roomlog_builds WHERE version > 0"))
        .await?;
    let in_each_build = Rows::default()
        .integer("build", builds.iter().map(|(build,)| *build))
        .integer("room", builds.iter().map(|_| key.id));
    let whole_room = Rows::default().integer("room", [key.id]);
    for (table, _) in POLICIES
        .iter()
        .filter(|(_, policy)| *policy != Policy::Kept)
    {
        match *table {
            "roomlog_rows" | "roomlog_checkpoints" => {
                transaction.delete(table, key.part, &in_each_build).await?
            }
            "roomlog_release_rooms" => {
                let releases: Vec<(String,)> = transaction
                    .fetch(sql("SELECT name FROM roomlog_releases"))
                    .await?;
                let in_each_release = Rows::default()
                    .text("release", releases.iter().map(|(name,)| name.as_str()))
                    .integer("room", releases.iter().map(|_| key.id));
                transaction
                    .delete(table, key.part, &in_each_release)
                    .await?;
            }
            _ => transaction.delete(table, key.part, &whole_room).await?,
        }
    }
    transaction.commit().await
}
