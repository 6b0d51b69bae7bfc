//! Random appends, retries and checkouts, against a model that keeps a whole copy of every lineage.

use std::collections::BTreeMap;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use roomlog_core::{
    Append, At, CHECKOUT, Commit, Error, Head, Receipt, RequestDigest, Result, RoomState,
};
use roomlog_event_store::{Appended, Store};

use crate::support::*;

sealed_too!(the_store_agrees_with_a_naive_model);

/// Each seed plays its own room. They run at once, so their appends share group commits.
async fn the_store_agrees_with_a_naive_model(database: &TestDatabase) {
    let store = open(database).await;
    let outcomes = futures_util::future::join_all((0..8).map(|seed| play(&store, seed)))
        .await
        .concat();
    for kind in [
        "stored",
        "repeated",
        "reused",
        "conflict",
        "fenced",
        "no target",
    ] {
        assert!(
            outcomes.iter().filter(|outcome| **outcome == kind).count() >= 10,
            "too few were {kind}"
        );
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Request {
    checkout: Option<At>,
    notes: Vec<u64>,
}

/// What the model knows of a record: its address, command, type, payload, and place in its commit.
type Entry = (At, String, String, String, u32, u32);

struct Model {
    /// For each branch, every note on its lineage and whether that ends a commit.
    lineages: Vec<Vec<(u64, bool)>>,
    journal: Vec<Entry>,
    /// Each stored command's request, and the position of its last record.
    commands: BTreeMap<String, (Request, usize)>,
}

impl Model {
    fn is_target(&self, at: At) -> bool {
        let lineage = self.lineages.get(at.branch as usize - 1);
        lineage.is_some_and(|notes| {
            at.seq == 0
                || notes
                    .get(at.seq as usize - 1)
                    .is_some_and(|(_, ends)| *ends)
        })
    }

    fn head(&self) -> At {
        At {
            branch: self.lineages.len() as u32,
            seq: self.lineages.last().unwrap().len() as u64,
        }
    }

    fn store(&mut self, command: &str, request: &Request) {
        let mut records = Vec::new();
        if let Some(to) = request.checkout {
            self.lineages
                .push(self.lineages[to.branch as usize - 1][..to.seq as usize].to_vec());
            records.push((self.head(), CHECKOUT, format!(r#"{{"to":"{to}"}}"#)));
        }
        for (count, note) in (1..).zip(&request.notes) {
            self.lineages
                .last_mut()
                .unwrap()
                .push((*note, count == request.notes.len()));
            records.push((self.head(), "Note", note.to_string()));
        }
        let size = records.len() as u32;
        for (index, (at, kind, data)) in (0..).zip(records) {
            self.journal
                .push((at, command.into(), kind.into(), data, index, size));
        }
        self.commands
            .insert(command.into(), (request.clone(), self.journal.len()));
    }

    fn random_request(&self, random: &mut ChaCha8Rng, head: &Head) -> Request {
        let checkout = random.random_bool(0.35).then(|| {
            let branch = random.random_range(1..=head.at.branch + 1);
            let length = self.lineages.get(branch as usize - 1).map_or(0, Vec::len);
            At {
                branch,
                seq: random.random_range(0..=length as u64 + 1),
            }
        });
        let count = random.random_range(0..3) + usize::from(checkout.is_none());
        Request {
            checkout,
            notes: (0..count).map(|_| random.random()).collect(),
        }
    }
}

async fn prepare(store: &Store, head: &Head, command: &str, request: &Request) -> Result<Append> {
    let mut commit = Commit::new(command, RequestDigest::of("ann", &format!("{request:?}")))?;
    let (tree, mut state) = (store.journal().tree(head).await?, RoomState::new(&board()));
    let start = store
        .journal()
        .point(&tree, request.checkout.unwrap_or(head.at))
        .await?;
    store
        .journal()
        .replay(&tree, &mut state, start.at, &|_| {})
        .await?;
    if request.checkout.is_some() {
        let origin = ann();
        let prepared =
            roomlog_core::PreparedCheckout::new(commit, start.clone(), &mut state, &origin, None)?;
        commit = prepared.confirm(&mut state, &origin)?;
    }
    request
        .notes
        .iter()
        .try_for_each(|number| commit.event(&mut state, &ann(), &note(number)))?;
    Ok(commit.after(head)?)
}

async fn play(store: &Store, seed: u64) -> Vec<&'static str> {
    let (room, mut random) = (format!("seed {seed}"), ChaCha8Rng::seed_from_u64(seed));
    let mut model = Model {
        lineages: vec![Vec::new()],
        journal: Vec::new(),
        commands: BTreeMap::new(),
    };
    let (mut now, mut outcomes) = (take(store, &room).await, Vec::new());

    let mut past = vec![now.clone()];
    for step in 0..100 {
        if step % 7 == seed % 7 {
            sealing::at_random(store).await;
        }
        let (mut head, mut command) = (now.clone(), format!("c{step}"));
        let mut request = model.random_request(&mut random, &head);
        if random.random_bool(0.3) && !model.commands.is_empty() {
            let (id, (first, _)) = model
                .commands
                .iter()
                .nth(random.random_range(0..model.commands.len()))
                .unwrap();
            command = id.clone();
            request = if random.random() {
                first.clone()
            } else {
                request
            };
        }
        if random.random_bool(0.1) {
            now = take(store, &room).await;
            assert_eq!(
                now,
                Head {
                    epoch: head.epoch + 1,
                    ..head.clone()
                },
                "{room}, step {step}"
            );
        } else if random.random_bool(0.25) && request.checkout.is_none() {
            head = Head {
                epoch: now.epoch,
                ..past[random.random_range(0..past.len())].clone()
            };
        }

        let expected = match model.commands.get(&command) {
            _ if request.checkout.is_some_and(|to| !model.is_target(to)) => "no target",
            Some((first, _)) if *first == request => "repeated",
            Some(_) => "reused",
            None if head.epoch != now.epoch => "fenced",
            None if head.position != model.journal.len() as u64 => "conflict",
            None => "stored",
        };
        let outcome = match async {
            store
                .appender()
                .append(prepare(store, &head, &command, &request).await?)
                .await
        }
        .await
        {
            Ok(Appended::Stored) => {
                model.store(&command, &request);
                now = store.head(&room).await.unwrap();
                past.push(now.clone());
                "stored"
            }
            Ok(Appended::Repeated(id, receipt)) => {
                let first =
                    Receipt::of(&journal(store, &room).await[model.commands[&command].1 - 1]);
                assert_eq!(
                    (id.as_str(), receipt),
                    (command.as_str(), first),
                    "{room}, step {step}"
                );
                "repeated"
            }
            Err(Error::Refused(refusal)) if refusal.code == "CommandIdReused" => "reused",
            Err(Error::Refused(refusal)) if refusal.code == "InvalidInput" => "no target",
            Err(Error::Fenced(_)) => "fenced",
            Err(Error::Conflict { .. }) => "conflict",
            Err(other) => panic!("{room}, step {step}: {other}"),
        };
        assert_eq!(
            (outcome, now.at),
            (expected, model.head()),
            "{room}, step {step}: {request:?}"
        );
        outcomes.push(outcome);
    }
    compare(store, &room, &model).await;
    outcomes
}

async fn compare(store: &Store, room: &str, model: &Model) {
    let entries = journal(store, room)
        .await
        .into_iter()
        .map(|record| -> Entry {
            (
                record.at,
                record.command.into(),
                record.kind.into(),
                record.data,
                record.commit_index,
                record.commit_size,
            )
        });
    assert_eq!(entries.collect::<Vec<_>>(), model.journal, "{room}");

    let tree = store
        .journal()
        .tree(&store.head(room).await.unwrap())
        .await
        .unwrap();
    assert_eq!(tree.branches().len(), model.lineages.len(), "{room}");
    for (branch, lineage) in (1..).zip(&model.lineages) {
        let (tip, mut state) = (
            At {
                branch,
                seq: lineage.len() as u64,
            },
            RoomState::new(&board()),
        );
        assert_eq!(tree.tip(branch), tip, "{room}");
        // In two legs, as from a snapshot.
        for at in [tip.with_seq(tip.seq / 2), tip] {
            store
                .journal()
                .replay(&tree, &mut state, at, &|_| {})
                .await
                .unwrap();
            let expected = noted(lineage[..at.seq as usize].iter().map(|(note, _)| *note));
            assert_eq!(
                roomlog_sdk::game_of::<Board>(&state).unwrap().notes,
                expected,
                "{room} at {at}"
            );
        }
    }
}
