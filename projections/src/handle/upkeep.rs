//! What the commands that archive, delete and compact need of the read models. None of it waits for
//! a worker.

use std::time::Duration;

use roomlog_core::{Cartridges, Error, Head, Result, Room, Time};
use roomlog_event_store::db::Db;

use super::Projections;
use crate::across::combiner::{Combined, Combiner};
use crate::builds::catalog::{self, Build};
use crate::builds::purge;
use crate::definition::Definition;
use crate::from_archive::ArchivedRoom;
use crate::trimming;
use crate::worker::one_room;

impl Projections {
    /// Brings a room's rows up to date, so that archiving it keeps them whole.
    #[doc(hidden)]
    pub async fn catch_up(&self, cartridges: &Cartridges, room: &Room) -> Result<()> {
        one_room::catch_up(self, cartridges, room).await
    }

    /// Has this binary's read models across rooms count all that is queued for them, and clears
    /// what retired versions have left.
    #[doc(hidden)]
    pub async fn settle(&self) -> Result<()> {
        let db = self.store.db();
        for build in catalog::all(db).await? {
            let mut definitions = self.definitions.iter();
            let own = definitions.find(|one| build.is_of(one) && build.has_source_of(one));
            if let Some(definition) = own {
                combine_all(db, &build, definition).await?;
            }
        }
        purge::purge(db, Duration::MAX).await?;
        Ok(())
    }

    /// What takes the records of an archived room; none if no read model lacks it.
    #[doc(hidden)]
    pub async fn archived_room(
        &self,
        cartridges: &Cartridges,
        marker: Head,
    ) -> Result<Option<ArchivedRoom>> {
        ArchivedRoom::open(&self.store, &self.definitions, cartridges, marker).await
    }

    /// Deletes the feed's entries that every build has read. Returns how many.
    #[doc(hidden)]
    pub async fn trim_feed(&self) -> Result<u64> {
        let keep_none = Time::from_micros(i64::MAX);
        let trimmed = trimming::trim(&self.store, keep_none, Duration::MAX).await?;
        Ok(trimmed.entries)
    }
}

/// Does nothing for a build that is not across rooms.
async fn combine_all(db: &Db, build: &Build, definition: &Definition) -> Result<()> {
    let Some(across) = &definition.across else {
        return Ok(());
    };
    let combiner = Combiner {
        db,
        build: build.id,
        schema: &definition.schema,
        puts_off_fold: !build.is_complete(),
        retries: true,
    };
    let combined = combiner.run(&across.rule).await?;
    if combined == Combined::NotAll && build.is_complete() {
        return Err(Error::Unavailable(format!(
            "{} has failed, and still counts rooms that are gone: see `projections \
             status`, put that right, and run this again",
            build.name
        )));
    }
    Ok(())
}
