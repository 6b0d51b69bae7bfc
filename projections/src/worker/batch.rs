//! Projecting many rooms of one partition by a few queries.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;

use roomlog_core::{Entry, Error, Result, RoomKey};
use roomlog_event_store::db::{Rows, sql};
use roomlog_event_store::{Detail, Page, Progress, Store};

use super::store::Projected;
use super::task::Task;
use crate::Definition;
use crate::checkpoint;
use crate::definition::{RoomModel, Run};
use crate::projection::Upcasting;

/// A batch is one transaction. It takes at most this many rooms, and about this many records.
const ROOMS: usize = 512;
const RECORDS: u64 = 65_536;

/// A room that is redone takes a batch of up to this many records, so that readers see its old rows or its new ones.
/// More would risk outlasting the lease.
const REDONE_RECORDS: u64 = 2_000_000;

/// Keys that follow from other rows are found one run at a time. After this many runs, all of the room's are loaded.
const RUNS_BEFORE_LOADING_ALL: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub store: &'a Store,
    pub definition: &'a Definition,
    pub upcasting: &'a Upcasting,
    pub build: i64,
    pub part: i64,
}

/// A task under way.
struct Working {
    task: Task,
    model: Box<dyn RoomModel>,
    /// The count of the last record that the model has taken.
    seen: u64,
    /// The count of a record that failed, and where and why.
    failure: Option<(u64, String, String)>,
}

impl Batch<'_> {
    /// Projects rooms from the front of the queue. A room too long for one batch goes to the back.
    /// Also returns the ids of the rooms that have been archived.
    pub async fn project(
        self,
        queue: &mut VecDeque<RoomKey>,
        progress: Progress<'_>,
    ) -> Result<(Vec<Projected>, Vec<i64>)> {
        let ((mut tasks, gone), mut projected) = (self.plan(queue).await?, Vec::new());
        if let Some(consumer) = self.definition.consumer() {
            let unbegun =
                super::deliver::deliver(self.store, consumer, self.upcasting, &mut tasks).await?;
            unbegun
                .iter()
                .rev()
                .for_each(|task| queue.push_front(task.head.room.key));
        }
        let mut finish = |task: Task, changes| {
            progress(task.until - task.done);
            queue.extend(task.goes_on().then_some(task.head.room.key));
            projected.push(Projected {
                replaces: task.replaces,
                reached: task.reached(),
                changes,
            });
        };
        if self.definition.consumer().is_some() {
            tasks.drain(..).for_each(|task| finish(task, Vec::new()));
        }
        // A room that fails is run again, up to the commit before the failure, since its rows are half changed.
        while !tasks.is_empty() {
            for Working {
                mut task,
                model,
                failure,
                ..
            } in self.run(std::mem::take(&mut tasks)).await?
            {
                match failure.map_or_else(
                    || {
                        model
                            .changes(&self.definition.shape)
                            .map_err(|cause| (0, "its rows".into(), cause.message))
                    },
                    Err,
                ) {
                    Ok(changes) => finish(task, changes),
                    Err((count, place, cause)) => {
                        tracing::warn!(projection = self.definition.name, room = %task.head.room.name, place, cause, "parking a room");
                        task.park(self.commit_before(&task, count).await?, place, &cause);
                        tasks.push(task);
                    }
                }
            }
        }
        Ok((projected, gone))
    }

    async fn plan(self, queue: &mut VecDeque<RoomKey>) -> Result<(Vec<Task>, Vec<i64>)> {
        let keys: Vec<_> = queue.drain(..queue.len().min(ROOMS)).collect();
        let checkpoints = checkpoint::load(self.store, self.build, self.part, &keys).await?;
        let (mut tasks, mut records) = (Vec::new(), 0);
        let heads = self.store.rooms().heads(keys).await?;
        let here: BTreeSet<_> = heads.iter().map(|head| head.room.key.id).collect();
        // A subscription remembers an archived room, or a restore would deliver it all again.
        let forgotten = |id: &i64| {
            !here.contains(id)
                && (self.definition.consumer().is_none() || checkpoints[id].attempts > 0)
        };
        let gone = checkpoints.keys().copied().filter(forgotten).collect();
        for head in heads
            .into_iter()
            .filter(|head| self.definition.reads(&head.room))
        {
            let key = head.room.key;
            let Some(task) = Task::new(head, self.definition.follows, checkpoints.get(&key.id))
            else {
                continue;
            };
            // A room that fits in one batch is never split over two, so readers see it redone at once.
            if records > 0 && records + task.total - task.done > RECORDS {
                queue.push_front(key);
            } else {
                records += task.total - task.done;
                tasks.push(task);
            }
        }
        self.find_trees(&mut tasks).await?;
        for task in &mut tasks {
            let most = if task.replaces {
                REDONE_RECORDS
            } else {
                RECORDS
            };
            if task.until - task.done > most {
                let (cut, total) = (task.done + most, task.total);
                task.until = self
                    .commit_around(task, cut)
                    .await?
                    .map_or(cut, |commit| commit.end.min(total));
            }
        }
        Ok((tasks, gone))
    }

    async fn find_trees(self, tasks: &mut [Task]) -> Result<()> {
        let mut branched: Vec<_> = tasks
            .iter_mut()
            .filter(|task| task.crosses_branches)
            .collect();
        let trees = self
            .store
            .journal()
            .trees(
                &branched
                    .iter()
                    .map(|task| task.head.clone())
                    .collect::<Vec<_>>(),
            )
            .await?;
        for (task, tree) in branched.iter_mut().zip(trees) {
            match tree {
                Ok(tree) => task.tree = Some(tree),
                Err(Error::Unreadable { place, cause, .. }) => task.park(task.done, place, &cause),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The count at the end of the last commit before the record with this count, but no less than is done.
    async fn commit_before(self, task: &Task, count: u64) -> Result<u64> {
        // The record before, because this one may be missing.
        let previous = count.saturating_sub(1);
        let commit = if previous > task.done {
            self.commit_around(task, previous).await?
        } else {
            None
        };
        Ok(commit
            .map_or(0, |commit| {
                if commit.end == previous {
                    previous
                } else {
                    commit.start
                }
            })
            .max(task.done))
    }

    /// The counts before and after the commit that holds the record with this count; none if the record is damaged.
    async fn commit_around(self, task: &Task, count: u64) -> Result<Option<Range<u64>>> {
        match self
            .store
            .journal()
            .record(&task.head.room, task.position(count))
            .await
        {
            Ok(record) => {
                let rest = record
                    .commit_size
                    .saturating_sub(record.commit_index)
                    .saturating_sub(1);
                Ok(Some(
                    (count - 1).saturating_sub(record.commit_index.into())..count + u64::from(rest),
                ))
            }
            Err(Error::Unreadable { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn run(self, tasks: Vec<Task>) -> Result<Vec<Working>> {
        let start = |task: Task| Working {
            model: self
                .definition
                .start(self.upcasting.clone(), task.done == 0),
            seen: task.done,
            failure: None,
            task,
        };
        let mut rooms: Vec<_> = tasks.into_iter().map(start).collect();
        let mut rest = &mut rooms[..];
        while !rest.is_empty() {
            let Err(error) = self.read(rest).await else {
                break;
            };
            // Rooms are read in order, so those before a damaged one are finished.
            let Error::Unreadable { room, place, cause } = error else {
                return Err(error);
            };
            let stuck = rest
                .iter()
                .position(|working| working.task.head.room.name == room)
                .unwrap_or(0);
            let count = rest[stuck].seen + 1;
            rest[stuck].failure.get_or_insert((count, place, cause));
            rest = &mut rest[stuck + 1..];
        }
        Ok(rooms)
    }

    async fn read(self, rooms: &mut [Working]) -> Result<()> {
        let index: HashMap<_, _> = rooms
            .iter()
            .enumerate()
            .map(|(nth, room)| (room.task.head.room.key.id, nth))
            .collect();
        let mut pages = self.store.journal().pages(
            rooms.iter().flat_map(|room| room.task.spans()).collect(),
            Detail::Entry,
        );
        while let Some(page) = pages.next().await? {
            let (mut runs, damage) = split_by_room(&page, &index);
            let mut rounds = 0;
            while !runs.is_empty() {
                let missed: Vec<_> = runs
                    .iter()
                    .map(|(nth, records)| (*nth, rooms[*nth].run(records)))
                    .collect();
                runs = runs
                    .into_iter()
                    .zip(&missed)
                    .filter(|(_, (_, keys))| !keys.is_empty())
                    .map(|(run, _)| run)
                    .collect();
                rounds += 1;
                if rounds < RUNS_BEFORE_LOADING_ALL {
                    self.load(rooms, missed).await?;
                    continue;
                }
                for (nth, _) in &runs {
                    self.load_all(&mut rooms[*nth]).await?;
                }
            }
            damage?;
        }
        Ok(())
    }

    async fn load(
        self,
        rooms: &mut [Working],
        missed: Vec<(usize, BTreeSet<String>)>,
    ) -> Result<()> {
        let wanted: Vec<_> = missed
            .into_iter()
            .flat_map(|(nth, keys)| keys.into_iter().map(move |key| (nth, key)))
            .collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let query = sql("SELECT k.nth, w.data FROM {rows} AS k
             {each roomlog_rows w ON w.part = $1 AND w.build = $2 AND w.room = k.room AND w.key = k.key}");
        let keys = Rows::default()
            .integer("nth", 0..wanted.len())
            .integer(
                "room",
                wanted
                    .iter()
                    .map(|(nth, _)| rooms[*nth].task.head.room.key.id),
            )
            .text("key", wanted.iter().map(|(_, key)| key.as_str()));
        let found = self
            .store
            .db()
            .read::<(i64, String)>(query.bind(self.part).bind(self.build).rows(keys))
            .await?;
        let found: HashMap<_, _> = found.into_iter().collect();
        for (index, (nth, key)) in (0..).zip(wanted) {
            rooms[nth].load(key, found.get(&index).map(String::as_str));
        }
        Ok(())
    }

    async fn load_all(self, room: &mut Working) -> Result<()> {
        let query =
            sql("SELECT key, data FROM roomlog_rows WHERE part = $1 AND build = $2 AND room = $3");
        let query = query
            .bind(self.part)
            .bind(self.build)
            .bind(room.task.head.room.key.id);
        for (key, data) in self.store.db().read::<(String, String)>(query).await? {
            room.load(key, Some(&data));
        }
        room.model.all_loaded();
        Ok(())
    }
}

impl Working {
    fn load(&mut self, key: String, data: Option<&str>) {
        if let Err(cause) = self.model.load(key, data) {
            self.failure = Some((0, "its rows".into(), cause.message));
        }
    }

    /// Runs the room's next records, and returns the keys to load if it must run them again.
    fn run(&mut self, records: &[Entry]) -> BTreeSet<String> {
        match self.failure.is_none().then(|| self.model.run(records)) {
            Some(Run::Missed(keys)) => return keys,
            Some(Run::Done) => self.seen += records.len() as u64,
            Some(Run::Failed(index, cause)) => {
                self.failure = Some((
                    self.seen + index as u64 + 1,
                    records[index].at.to_string(),
                    cause.message,
                ));
            }
            None => {}
        }
        BTreeSet::new()
    }
}

/// A page's records for each room, up to the first that is damaged.
fn split_by_room<'a>(
    page: &'a Page,
    index: &HashMap<i64, usize>,
) -> (Vec<(usize, Vec<Entry<'a>>)>, Result<()>) {
    let (mut runs, mut current) = (Vec::<(usize, Vec<Entry>)>::new(), None);
    for entry in page.entries() {
        let (room, entry) = match entry {
            Ok(entry) => entry,
            Err(damage) => return (runs, Err(damage)),
        };
        if current.replace(room.key.id) != Some(room.key.id) {
            runs.push((index[&room.key.id], Vec::new()));
        }
        runs.last_mut().expect("a run was begun").1.push(entry);
    }
    (runs, Ok(()))
}
