//! What each player has played, across rooms.

use std::collections::BTreeSet;
use std::time::Duration;

use roomlog::{Caller, Entry, Error, Follows, Projection, Projections, Query, Refusal, Rows, Time};

use super::event::Event;
use super::graph::GRAPH;
use super::round::{Round, rounds};
use super::selector::{Filter, select};
use super::state::Race;

/// Longer than a dead worker's lease takes to run out.
const PATIENCE: Duration = Duration::from_secs(20);

/// The projection `route_history`. It follows the journal, since a checkout makes nobody forget a
/// route.
#[derive(Debug)]
pub struct RouteHistory;

/// A row of [`RouteHistory`], keyed by the record's position.
#[roomlog::data]
pub struct Played {
    /// The actor.
    pub player: String,
    /// The graph that the round was on.
    pub graph: String,
    /// The round's id.
    pub round: String,
    /// When they entered it.
    pub time: Time,
}

impl Projection for RouteHistory {
    const NAME: &str = "route_history";
    const INDEXES: &[&str] = &["player"];
    const FOLLOWS: Follows = Follows::Journal;
    type Source = Race;
    type Row = Played;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Played>) -> Result<(), Refusal> {
        let Event::Entered {
            player,
            graph,
            round,
        } = event
        else {
            return Ok(());
        };

        let key = format!("{:012}", record.position);
        let played = Played {
            player,
            graph,
            round,
            time: record.time,
        };
        rows.insert(&key, played)
    }
}

/// The projection `route_racers`: who is in each lobby.
#[derive(Debug)]
pub struct RouteRacers;

/// A row of [`RouteRacers`], keyed by the player.
#[roomlog::data]
pub struct InLobby {
    /// The actor.
    pub player: String,
}

impl Projection for RouteRacers {
    const NAME: &str = "route_racers";
    type Source = Race;
    type Row = InLobby;

    fn project(event: Event, _: &Entry, rows: &mut Rows<InLobby>) -> Result<(), Refusal> {
        match event {
            Event::Joined { player } => rows.insert(&player.clone(), InLobby { player }),
            Event::Left { player } => rows.remove(&player),
            _ => Ok(()),
        }
    }
}

/// [Selects](select) the next round for these players, by their histories as far as those have been
/// projected.
pub async fn next_round(
    read_models: &Projections,
    players: &[String],
    filter: Filter,
    choose: impl FnOnce(usize) -> usize,
) -> Result<Option<&'static Round>, Error> {
    // A set, so that a round which several raced together counts once.
    let mut played = BTreeSet::new();
    for player in players {
        for entry in history_of(read_models, player).await? {
            if entry.graph == GRAPH {
                played.insert((entry.time, entry.round));
            }
        }
    }

    let history: Vec<String> = played.into_iter().map(|(_, round)| round).collect();
    Ok(select(rounds(), filter, &history, choose))
}

/// The lookup `next_round`: at random, for the racers of the room that it is asked in.
pub async fn look_up_next_round(
    read_models: Projections,
    caller: Caller,
    filter: Filter,
) -> Result<Option<&'static Round>, Error> {
    let mut players = match racers(&read_models).await {
        Err(Error::NotFound(_)) => Vec::new(),
        racers => racers?,
    };
    // Anyone may name any room, and is to learn nothing of one that they are not in.
    let actor = caller.actor.to_string();
    if players.is_empty() || !(players.contains(&actor) || caller.is_gm()) {
        players = vec![actor];
    }

    let choose = |count| rand::random_range(0..count);
    next_round(&read_models, &players, filter, choose).await
}

/// The players in the room that the lookup is asked in. It first waits for the room's rows, which
/// after a crash may lack its latest rounds.
async fn racers(read_models: &Projections) -> Result<Vec<String>, Error> {
    let Some(room) = read_models.asked_in() else {
        return Ok(Vec::new());
    };
    for name in [RouteRacers::NAME, RouteHistory::NAME] {
        read_models.wait_for_room(name, room, PATIENCE).await?;
    }

    let query = Query {
        room: Some(room.into()),
        ..Query::default()
    };
    let rows = read_models.rows::<RouteRacers>(&query).await?.rows;
    Ok(rows.into_iter().map(|row| row.data.player).collect())
}

async fn history_of(read_models: &Projections, player: &str) -> Result<Vec<Played>, Error> {
    let mut query = Query {
        index: Some("player".into()),
        equals: Some(player.into()),
        ..Query::default()
    };

    let mut history = Vec::new();
    loop {
        let page = read_models.rows::<RouteHistory>(&query).await?;
        history.extend(page.rows.into_iter().map(|row| row.data));
        if page.next.is_none() {
            return Ok(history);
        }
        query.after = page.next;
    }
}
