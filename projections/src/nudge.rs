//! Having workers look at rooms again.

use roomlog_core::Result;
use roomlog_event_store::db::{IDLE_LIMIT, sql};

use crate::{Projections, builds};

impl Projections {
    /// Ends the back-off of a projection's or subscription's parked rooms, or of one. Returns how many.
    pub async fn retry(&self, name: &str, room: Option<&str>) -> Result<u64> {
        self.check_reach(room)?;
        let room = match room {
            Some(room) => Some(self.store.head(room).await?.room.key.id),
            None => None,
        };
        // The `+ 0` leaves only the index of parked rooms to search by.
        let query = sql("UPDATE roomlog_checkpoints {sqlite: INDEXED BY roomlog_parked} SET retry_at = {now}
             WHERE retry_at IS NOT NULL AND attempts > 0 AND room = coalesce($2, room)
                AND build + 0 IN (SELECT build FROM roomlog_builds WHERE name = $1 AND state <> 'dropped')");
        self.store
            .db()
            .execute(query.bind(self.definition(name)?.name).bind(room))
            .await
    }

    /// Has workers make one room's rows again, in this binary's version. They are replaced at once.
    pub async fn rebuild_room(&self, name: &str, room: &str) -> Result<()> {
        self.check_reach(Some(room))?;
        let (definition, key) = (
            self.read_model(name)?,
            self.store.head(room).await?.room.key,
        );
        for build in builds::all(self.store.db())
            .await?
            .iter()
            .filter(|build| build.is_of(definition))
        {
            let mut transaction = self.store.db().begin(IDLE_LIMIT).await?;
            transaction.interrupt(&build.job()).await?;
            // A checkpoint with no hash is from no history, which is just what makes a worker start over.
            let forget = sql(
                "UPDATE roomlog_checkpoints SET hash = $4, retry_at = {now} WHERE part = $1 AND build = $2 AND room = $3",
            );
            transaction
                .execute(
                    forget
                        .bind(key.part)
                        .bind(build.id)
                        .bind(key.id)
                        .bind(&[][..]),
                )
                .await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}
