//! Holds what clients were told, and what was derived, against the journal.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use roomlog::{At, Query, Store};
use roomlog_audit::proof::{VerifyOptions, verify};
use roomlog_core::{CHECKOUT, Head, Record, RoomState, Span};
use roomlog_event_store::{Detail, Until};
use roomlog_projections::{Activity, Projector, RoomSummaries};
use roomlog_snapshotter::Snapshots;

use crate::client::History;
use crate::cluster::{PACE, read_models};
use crate::game::Build;
use crate::world::{ROOMS, World};

/// A room's records, and the lineage of each address, worked out with none of the store's arithmetic.
struct Journal {
    head: Head,
    records: Vec<Record>,
    /// For each branch: its lineage, as indexes of `records`.
    lineages: Vec<Vec<usize>>,
}

pub async fn promises(world: &World, store: &Store) -> Result<()> {
    let history = std::mem::take(&mut *world.history());
    one_writer_a_room(&history)?;
    let verified = verify(store, &VerifyOptions::default(), &|_| {}).await?;
    ensure!(
        verified.intact,
        "the journal has a gap or a broken link: {:?}",
        verified.problems
    );

    let mut projector = Projector::new(&read_models(store), &Build::New.cartridges(), PACE);
    let catching_up = tokio::time::timeout(
        20 * PACE.lease,
        roomlog_event_store::run_worker(store.feed(), &mut projector, PACE, Until::Idle, &|_| {}),
    );
    catching_up
        .await
        .context("the read models never catch up")??;
    for room in ROOMS {
        let journal = Journal::read(store, room).await?;
        journal.holds_each_command_as_told(&history)?;
        let fired = journal
            .records
            .iter()
            .filter(|record| record.kind == "roomlog.TimerFired");
        fired.for_each(|record| world.note("timers fired", format_args!("{room} {}", record.at)));
        let pending = journal
            .replay(Build::Old, journal.head.at)?
            .engine()
            .timers()
            .len();
        ensure!(pending == 0, "{room}: {pending} timers never fired");
        journal.explains_each_view(&history)?;
        journal.equals_its_snapshots(store).await?;
        journal.equals_its_read_models(store).await?;
    }
    Ok(())
}

fn one_writer_a_room(history: &History) -> Result<()> {
    ensure!(
        !history.appends.is_empty(),
        "no append was seen: has its statement changed?"
    );
    for (writer, owner) in &history.appends {
        ensure!(
            owner.as_deref() == Some(writer),
            "a room had two writers: {writer} appended while {owner:?} owned it"
        );
    }
    Ok(())
}

impl Journal {
    async fn read(store: &Store, room: &str) -> Result<Self> {
        let head = store.head(room).await?;
        let mut pages = store.journal().pages(
            vec![Span {
                room: head.room.clone(),
                first: 1,
                last: head.position,
            }],
            Detail::Whole,
        );
        let (mut records, mut lineages) = (Vec::new(), vec![Vec::new()]);
        while let Some(page) = pages.next().await? {
            records.extend(page.records().collect::<Result<Vec<_>, _>>()?);
        }
        for (index, record) in records.iter().enumerate() {
            match record.checkout() {
                Some(checkout) => lineages.push(
                    lineages[checkout.to.branch as usize - 1][..checkout.to.seq as usize].to_vec(),
                ),
                None => lineages
                    .last_mut()
                    .expect("there is a first branch")
                    .push(index),
            }
        }
        Ok(Self {
            head,
            records,
            lineages,
        })
    }

    fn lineage(&self, at: At) -> Result<impl Iterator<Item = &Record>> {
        let indexes = self
            .lineages
            .get(at.branch as usize - 1)
            .and_then(|lineage| lineage.get(..at.seq as usize));
        Ok(indexes
            .with_context(|| format!("{at} was shown, and is not stored"))?
            .iter()
            .map(|index| &self.records[*index]))
    }

    fn replay(&self, build: Build, at: At) -> Result<RoomState> {
        let mut state = RoomState::new(build.cartridges().of(&self.head.room)?);
        self.lineage(at)?
            .try_for_each(|event| state.fold(&[event.event()]))?;
        Ok(state)
    }

    fn holds_each_command_as_told(&self, history: &History) -> Result<()> {
        let (room, mut stored) = (&self.head.room.name, BTreeMap::new());
        for last in self.records.iter().filter(|record| record.ends_commit()) {
            ensure!(
                stored.insert(&*last.command, last.at).is_none(),
                "{room}: {} was applied twice",
                last.command
            );
        }
        for ((_, id), fate) in history.commands.iter().filter(|((of, _), _)| of == room) {
            let at = stored.get(&**id);
            ensure!(
                fate.acknowledged.iter().all(|told| Some(told) == at),
                "{room}: {id} is lost: {fate:?}, stored at {at:?}"
            );
            let added = self.records.iter().filter(|record| {
                record.command == **id && record.data.contains(&format!("{id:?},"))
            });
            let added = added.filter(|record| record.kind == "Added").count();
            ensure!(
                at.is_none() || added == fate.events,
                "{room}: {id} added {added} events, not {}",
                fate.events
            );
            let refused = fate.acknowledged.is_empty() && !fate.in_doubt;
            ensure!(
                !refused || at.is_none(),
                "{room}: {id} was only ever refused, and is stored at {at:?}"
            );
        }
        // A checkout can bring a timer back, but no lineage has its effect twice.
        for (branch, lineage) in (1..).zip(&self.lineages) {
            let (mut fired, events) = (
                BTreeSet::new(),
                lineage.iter().map(|index| &self.records[*index]),
            );
            for id in events
                .filter(|event| event.kind == "Added")
                .filter_map(|event| event.data.split_once(" later"))
            {
                ensure!(
                    fired.insert(id.0),
                    "{room}: a timer was applied twice on branch {branch}"
                );
            }
        }
        Ok(())
    }

    fn explains_each_view(&self, history: &History) -> Result<()> {
        for (room, build, frame) in history
            .views
            .iter()
            .filter(|(room, ..)| *room == self.head.room.name)
        {
            let expected = format!("[{},null]", self.replay(*build, frame.at)?.to_json()?);
            ensure!(
                frame.view.get() == expected,
                "{room}: the view at {} differs from replay: {}",
                frame.at,
                frame.view
            );
        }
        Ok(())
    }

    async fn equals_its_snapshots(&self, store: &Store) -> Result<()> {
        let tips = (1..).zip(&self.lineages).map(|(branch, lineage)| At {
            branch,
            seq: lineage.len() as u64,
        });
        for (at, build) in tips.flat_map(|at| Build::BOTH.map(|build| (at, build))) {
            let loaded = Snapshots::new(store, build.cartridges())
                .hydrate(&self.head, at, &|_| {})
                .await?;
            let [state, replayed] = [&loaded.state, &self.replay(build, at)?].map(|state| {
                (
                    state.to_json().map(|json| json.to_string()),
                    state.engine().clone(),
                )
            });
            let (room, snapshot) = (&self.head.room.name, loaded.snapshot);
            ensure!(
                state == replayed,
                "{room}: at {at}, the snapshot {snapshot:?} and its tail differs from replay"
            );
        }
        Ok(())
    }

    async fn equals_its_read_models(&self, store: &Store) -> Result<()> {
        let (room, read_models) = (&self.head.room.name, read_models(store));
        let query = Query {
            room: Some(room.to_string()),
            ..Query::default()
        };
        let mut activity = BTreeMap::new();
        self.lineage(self.head.at)?
            .for_each(|event| *activity.entry(event.actor.to_string()).or_default() += 1);
        let rows = read_models.rows::<Activity>(&query).await?.rows;
        let projected: BTreeMap<_, _> = rows
            .into_iter()
            .map(|row| (row.key, row.data.events))
            .collect();
        ensure!(
            projected == activity,
            "{room}: a timeline's read model is {projected:?}, not {activity:?}"
        );

        let checkouts = self
            .records
            .iter()
            .filter(|record| record.kind == CHECKOUT)
            .count() as u64;
        let rows = read_models.rows::<RoomSummaries>(&query).await?.rows;
        let projected: Vec<_> = rows
            .iter()
            .map(|row| (row.data.events, row.data.checkouts))
            .collect();
        let counted = [(self.head.position - checkouts, checkouts)];
        ensure!(
            projected == counted,
            "{room}: a journal's read model is {projected:?}, not {counted:?}"
        );
        Ok(())
    }
}
