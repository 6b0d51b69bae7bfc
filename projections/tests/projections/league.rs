//! Read models across rooms of [`Tally`], and a naive model of each.

use std::collections::BTreeMap;

use roomlog_core::{Entry, Refusal, Time};
use roomlog_projections::{Definition, OrderedFold, Projection, Query, Row, Rows, Total};
use test_support::TestDatabase;

use crate::support::{Event, Service, Tally};

/// Each player's points in one room. Version `V` multiplies them by `V`. Adding 1919 fails.
pub struct Scores<const V: u32 = 1>;

#[roomlog::data]
#[derive(PartialEq)]
pub struct Score {
    pub points: u64,
    pub last: Time,
}

impl<const V: u32> Projection for Scores<V> {
    const NAME: &str = "scores";
    const VERSION: u32 = V;
    const INDEXES: &[&str] = &["points"];
    type Source = Tally;
    type Row = Score;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Score>) -> Result<(), Refusal> {
        match event {
            Event::Added(_, 1919) => Err("that is too many".into()),
            Event::Added(player, amount) => {
                let earlier = rows.get(&player)?.map_or(0, |score| score.points);
                let points = earlier + amount * u64::from(V);
                let last = record.time;
                rows.insert(&player, Score { points, last })
            }
            Event::Cleared(player) => rows.remove(&player),
        }
    }
}

/// Each score counts for its player, and an odd one for `odd` too. A score of 1313 panics.
pub struct Careers<const V: u32 = 1>;

#[roomlog::data]
#[derive(PartialEq)]
pub struct Career {
    pub player: String,
    pub rooms: u64,
    pub points: u64,
    pub worst: u64,
    pub last: Time,
}

impl<const V: u32> roomlog_projections::Totals for Careers<V> {
    const NAME: &str = "careers";
    const FIELDS: &[(&str, Total)] = &[
        ("player", Total::Key),
        ("rooms", Total::Sum),
        ("points", Total::Sum),
        ("worst", Total::Min),
        ("last", Total::Max),
    ];
    const INDEXES: &[&str] = &["points", "rooms,points"];
    type Of = Scores<V>;
    type Row = Career;

    fn parts(Row { key, data, .. }: Row<Score>) -> Vec<Career> {
        assert_ne!(data.points, 1313, "doubly unlucky");
        let odd = (data.points % 2 == 1).then(|| "odd".to_owned());
        let career = |player| Career {
            player,
            rooms: 1,
            points: data.points,
            worst: data.points,
            last: data.last,
        };
        [key].into_iter().chain(odd).map(career).collect()
    }
}

/// Each player's result depends on every score before theirs, in order. It also sets rows without
/// reading them, and removes some. A score of 1717 fails.
pub struct Chain<const V: u32 = 1>;

#[roomlog::data]
#[derive(Default, PartialEq)]
pub struct Link {
    pub value: u32,
}

impl<const V: u32> OrderedFold for Chain<V> {
    const NAME: &str = "chain";
    const ORDER: &str = "last";
    const INDEXES: &[&str] = &["value"];
    type Of = Scores<V>;
    type Row = Link;

    fn fold(Row { room, key, data }: Row<Score>, links: &mut Rows<Link>) -> Result<(), Refusal> {
        if data.points == 1717 {
            return Err("that is cheating".into());
        }
        let all = links.get_or_insert_with("all", Link::default)?;
        all.value = mix(all.value, data.points);
        let value = all.value;

        let own = links.get_or_insert_with(&key, Link::default)?;
        own.value = mix(own.value, value.into());
        if value.is_multiple_of(3) {
            links.remove(&room)
        } else {
            links.insert(&room, Link { value })
        }
    }
}

fn mix(value: u32, more: u64) -> u32 {
    value.wrapping_mul(31).wrapping_add(more as u32)
}

/// By room and player.
pub type AllScores = BTreeMap<(String, String), Score>;

pub fn expected_careers(scores: &AllScores) -> BTreeMap<String, Career> {
    let mut by_player = BTreeMap::<&str, Vec<&Score>>::new();
    for ((_, player), score) in scores {
        by_player.entry(player).or_default().push(score);
        if score.points % 2 == 1 {
            by_player.entry("odd").or_default().push(score);
        }
    }

    let career = |(player, scores): (&str, Vec<&Score>)| {
        let career = Career {
            player: player.into(),
            rooms: scores.len() as u64,
            points: scores.iter().map(|score| score.points).sum(),
            worst: scores.iter().map(|score| score.points).min().unwrap(),
            last: scores.iter().map(|score| score.last).max().unwrap(),
        };
        (player.to_owned(), career)
    };
    by_player.into_iter().map(career).collect()
}

pub fn expected_chain(scores: &AllScores) -> BTreeMap<String, Link> {
    let mut in_order: Vec<_> = scores.iter().collect();
    in_order.sort_by_key(|(place, score)| (score.last, *place));

    let mut values = BTreeMap::<String, u32>::new();
    let mut all = 0;
    for ((room, player), score) in in_order {
        all = mix(all, score.points);
        values.insert("all".into(), all);
        let own = values.entry(player.clone()).or_default();
        *own = mix(*own, all.into());
        values.insert(room.clone(), all);
        if all.is_multiple_of(3) {
            values.remove(room);
        }
    }
    let links = values.into_iter();
    links.map(|(key, value)| (key, Link { value })).collect()
}

/// A binary that has all three at version `V`.
pub async fn league<const V: u32>(database: &TestDatabase) -> Service {
    let definitions = [
        Definition::totals::<Careers<V>>(),
        Definition::ordered_fold::<Chain<V>>(),
    ];
    Service::with(database, definitions.map(Result::unwrap)).await
}

impl Service {
    /// Every row of a read model across rooms, read in small pages.
    pub async fn results<R: serde::de::DeserializeOwned>(&self, name: &str) -> BTreeMap<String, R> {
        let mut results = BTreeMap::new();
        let mut query = Query {
            limit: Some(7),
            ..Query::default()
        };
        loop {
            let found = self.projections.query(name, &query).await.unwrap();
            for row in found.rows {
                results.insert(row.key, serde_json::from_str(&row.data).unwrap());
            }
            query.after = found.next;
            if query.after.is_none() {
                return results;
            }
        }
    }

    /// Each player's points in all rooms.
    pub async fn points(&self) -> BTreeMap<String, u64> {
        let careers = self.results::<Career>("careers").await.into_iter();
        careers
            .map(|(player, career)| (player, career.points))
            .collect()
    }

    pub async fn status_of(&self, name: &str, version: u32) -> roomlog_projections::Status {
        let mut builds = self.projections.status().await.unwrap().into_iter();
        builds
            .rfind(|build| build.name == name && build.version == version)
            .unwrap()
    }
}
