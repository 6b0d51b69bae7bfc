//! What an operator asks for: the status, retries, rebuilds and changes of version.

use roomlog_core::{Error, Result};

use super::Projections;
use crate::builds::catalog::{self, Build};
use crate::builds::lifecycle;
use crate::revisit;
use crate::status::{self, Status};

impl Projections {
    /// Every build in the database, and one for each of this binary's definitions that has none
    /// yet.
    pub async fn status(&self) -> Result<Vec<Status>> {
        self.scope.check_all_rooms()?;
        status::all(&self.store, &self.definitions).await
    }

    /// Ends the back-off of a projection's or subscription's parked rooms, or of one. Returns how
    /// many.
    pub async fn retry(&self, name: &str, room: Option<&str>) -> Result<u64> {
        self.scope.check(room)?;
        let room = match room {
            Some(room) => Some(self.store.head(room).await?.room.key),
            None => None,
        };
        let mut rooms = 0;
        for build in self.builds_named(name).await? {
            rooms += revisit::retry(self.store.db(), &build, room).await?;
        }
        Ok(rooms)
    }

    /// Has a subscription pass over the record that it has parked a room at, for good. Returns that
    /// record's position in the journal.
    pub async fn skip(&self, name: &str, room: &str) -> Result<u64> {
        self.scope.check_room(room)?;
        let head = self.store.head(room).await?;
        let builds = self.builds_named(name).await?;
        match builds.into_iter().find(Build::is_subscription) {
            Some(build) => revisit::skip(self.store.db(), &build, &head).await,
            None => Err(Error::invalid(format_args!(
                "{name} is no subscription that has run, and a read model skips nothing"
            ))),
        }
    }

    /// This binary need not define them, as with a webhook whose flags it was not given.
    async fn builds_named(&self, name: &str) -> Result<Vec<Build>> {
        let mut builds = catalog::all(self.store.db()).await?;
        builds.retain(|build| build.name == name);
        if builds.is_empty() {
            self.definitions.get(name)?;
        }
        Ok(builds)
    }

    /// Has workers make one room's rows again, in this binary's version. They are replaced at once,
    /// and so is the room's part in the read models that are made of them.
    pub async fn rebuild_room(&self, name: &str, room: &str) -> Result<()> {
        self.scope.check_room(room)?;
        let definitions = self.definitions.with_dependants(name)?;
        let head = self.store.head(room).await?;
        for definition in definitions.iter() {
            revisit::rebuild_room(self.store.db(), definition, head.room.key).await?;
        }
        Ok(())
    }

    /// Starts a fresh build of this binary's version beside the one in use, unless one is under
    /// way. Workers fill it, and it then replaces the other at once. The read models across rooms
    /// that are made of it are rebuilt too.
    pub async fn rebuild(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::rebuild(self.store.db(), definition).await?;
        }
        Ok(())
    }

    /// Lets this binary's version of a read model across rooms take over although it lacks archived
    /// rooms that the live one has.
    pub async fn do_without_archived(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::do_without_archived(self.store.db(), definition).await?;
        }
        Ok(())
    }

    /// Has this binary's version become the live one once it has caught up, in place of any other
    /// that was to. So do those of the read models that are made of it.
    pub async fn activate(&self, name: &str) -> Result<()> {
        self.scope.check_all_rooms()?;
        for definition in self.definitions.with_dependants(name)?.iter() {
            lifecycle::activate(self.store.db(), definition).await?;
        }
        Ok(())
    }

    /// Deletes the rows of a version that is not live. With `force`, even if it is live or this
    /// binary's own. Returns the number of rows.
    pub async fn retire(&self, name: &str, version: u32, force: bool) -> Result<u64> {
        self.scope.check_all_rooms()?;
        lifecycle::retire(self.store.db(), &self.definitions, name, version, force).await
    }
}
