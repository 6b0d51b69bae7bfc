//! What each player has played, across rooms.

use roomlog::{Caller, Entry, Error, Follows, Projection, Projections, Query, Refusal, Rows, Time};

use super::event::Event;
use super::graph::GRAPH;
use super::round::{Round, rounds};
use super::selector::{Filter, select};
use super::state::Race;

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

/// [Selects](select) a player's next round, by their history as far as it has been projected.
pub async fn next_round(
    read_models: &Projections,
    player: &str,
    filter: Filter,
    choose: impl FnOnce(usize) -> usize,
) -> Result<Option<&'static Round>, Error> {
    let history = rounds_played(read_models, player).await?;
    Ok(select(rounds(), filter, &history, choose))
}

/// The lookup `next_round`: the caller's own, chosen at random.
pub async fn look_up_next_round(
    read_models: Projections,
    caller: Caller,
    filter: Filter,
) -> Result<Option<&'static Round>, Error> {
    let choose = |count| rand::random_range(0..count);
    next_round(&read_models, &caller.actor, filter, choose).await
}

/// The ids of the rounds that a player has entered on this graph, oldest first.
async fn rounds_played(read_models: &Projections, player: &str) -> Result<Vec<String>, Error> {
    let mut query = Query {
        index: Some("player".into()),
        equals: Some(player.into()),
        ..Query::default()
    };

    let mut history = Vec::new();
    loop {
        let page = read_models.rows::<RouteHistory>(&query).await?;
        for row in page.rows {
            if row.data.graph == GRAPH {
                history.push(row.data);
            }
        }
        if page.next.is_none() {
            break;
        }
        query.after = page.next;
    }

    history.sort_by_key(|played| played.time);
    Ok(history.into_iter().map(|played| played.round).collect())
}
