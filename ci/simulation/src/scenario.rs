//! A failure that one seed in thousands finds, played on purpose. It needs wrong clocks, which no
//! test on a real database can have.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use roomlog::Personal;
use roomlog::room_data::OWNERS;
use roomlog_audit::{archive, privacy};
use roomlog_event_store::import;
use serde_json::json;

use crate::game::Build;
use crate::link::{CLOCK_ERROR, Link};
use crate::world::{CRYPT, Setup, World};

/// A text is written and archived by a process whose clock is ahead, and then erased by one whose
/// clock is behind. A restore must not bring it back.
pub async fn erasure_with_wrong_clocks(setup: &Setup) -> Result<()> {
    let world = Arc::new(World::new(setup)?);
    let store_with_error = async |micros| {
        let link = Link::reliable(&world, "operator");
        link.set_clock_error(micros);
        link.store().await
    };
    let ahead = store_with_error(CLOCK_ERROR.as_micros() as i64).await?;
    let behind = store_with_error(-(CLOCK_ERROR.as_micros() as i64)).await?;

    let (marker, text) = Personal::seal("ann", &"a secret", Default::default())?;
    let line = json!({
        "room": CRYPT,
        "cartridge": "ledger",
        "type": "Said",
        "data": { "id": "1", "text": marker },
        "time": ahead.now(),
        "personal": [text],
    });
    let cartridges = Build::Old.cartridges(false);
    import(&ahead, &cartridges, Cursor::new(line.to_string())).await?;

    let path = world.database.folder.path().join("archive");
    archive::create(&ahead, OWNERS, CRYPT, &path, true, &|_| {}).await?;
    tokio::time::sleep(Duration::from_millis(10)).await;
    privacy::erase(&behind, "ann", "operator", &|_| {}).await?;
    archive::restore(&behind, OWNERS, &path, &|_| {}).await?;

    let head = behind.head(CRYPT).await?;
    let records = behind.journal().records(&head).next().await?;
    let records = records.context("the room has no records")?;
    let restored = records[0].personal[0].json();
    ensure!(restored == "null", "the erased text is back: {restored}");
    Ok(())
}
