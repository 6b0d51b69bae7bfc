//! Elo ratings from finished games, and the leaderboard.

use std::cmp::Ordering;

use roomlog::{
    Caller, Entry, Error, OrderedFold, Personal, Projection, Projections, Query, RankQuery,
    Refusal, Row, Rows, Time,
};

use crate::game::{Event, Hearts, Standing};

const FIRST_RATING: f64 = 1500.0;

/// The most that one opponent can cost. A game has three.
const MOST_CHANGE: f64 = 12.0;

pub struct Results;

#[roomlog::data]
pub struct GameResult {
    standings: Vec<Standing>,
    ended: Time,
}

impl Projection for Results {
    const NAME: &str = "results";
    type Source = Hearts;
    type Row = GameResult;

    fn project(event: Event, record: &Entry, rows: &mut Rows<GameResult>) -> Result<(), Refusal> {
        let Event::GameEnded { standings } = event else {
            return Ok(());
        };
        let ended = record.time;
        rows.insert("result", GameResult { standings, ended })
    }
}

pub struct Elo;

#[roomlog::data]
pub struct Rating {
    pub elo: f64,
    games: u32,
    /// A name is personal text, and stays in the room where it was given.
    last_room: String,
}

impl OrderedFold for Elo {
    const NAME: &str = "elo";
    const ORDER: &str = "ended";
    const INDEXES: &[&str] = &["elo"];
    type Of = Results;
    type Row = Rating;

    /// A game of four counts as a match between each two of them.
    fn fold(game: Row<GameResult>, ratings: &mut Rows<Rating>) -> Result<(), Refusal> {
        let mut players = Vec::new();
        for standing in &game.data.standings {
            let known = ratings.get(&standing.actor)?;
            let (elo, games) = known.map_or((FIRST_RATING, 0), |known| (known.elo, known.games));
            players.push((standing, elo, games));
        }

        for &(own, elo, games) in &players {
            let mut change = 0.0;
            for &(other, other_elo, _) in &players {
                // The lower score wins. Against oneself it is a draw, as expected.
                let outcome = match own.score.cmp(&other.score) {
                    Ordering::Less => 1.0,
                    Ordering::Equal => 0.5,
                    Ordering::Greater => 0.0,
                };
                let expected = 1.0 / (1.0 + 10_f64.powf((other_elo - elo) / 400.0));
                change += MOST_CHANGE * (outcome - expected);
            }
            let rating = Rating {
                elo: elo + change,
                games: games + 1,
                last_room: game.room.clone(),
            };
            ratings.insert(&own.actor, rating)?;
        }
        Ok(())
    }
}

#[roomlog::data]
pub struct Nothing {}

#[roomlog::data]
pub struct Leaderboard {
    top: Vec<Leader>,
    my_rank: Option<u64>,
}

#[roomlog::data]
struct Leader {
    name: Option<Personal<String>>,
    elo: f64,
    games: u32,
}

pub async fn leaderboard(
    read_models: Projections,
    caller: Caller,
    _: Nothing,
) -> Result<Leaderboard, Error> {
    let best = Query {
        index: Some("elo".into()),
        descending: Some(true),
        limit: Some(10),
        ..Query::default()
    };
    let mut top = Vec::new();
    for Row { key, data, .. } in read_models.folded::<Elo>(&best).await?.rows {
        top.push(Leader {
            name: name_of(&read_models, &key, data.last_room).await?,
            elo: data.elo.round(),
            games: data.games,
        });
    }

    let mine = RankQuery {
        key: caller.actor.to_string(),
        index: "elo".into(),
        descending: Some(true),
        within: None,
    };
    let my_rank = read_models.rank(Elo::NAME, &mine).await?;
    Ok(Leaderboard { top, my_rank })
}

async fn name_of(
    read_models: &Projections,
    actor: &str,
    room: String,
) -> Result<Option<Personal<String>>, Error> {
    let query = Query {
        room: Some(room),
        archived: Some(true),
        ..Query::default()
    };
    let results = read_models.rows::<Results>(&query).await?.rows;
    let mut standings = results.into_iter().flat_map(|row| row.data.standings);
    Ok(standings.find(|one| one.actor == actor).map(|one| one.name))
}
