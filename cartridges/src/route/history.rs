//! What each player has played, across rooms.

use roomlog::{Caller, Entry, Error, Follows, Projection, Projections, Query, Refusal, Rows, Time};

use super::{Event, Filter, GRAPH, Race, Round, rounds, select};

/// The projection `route_history`. It follows the journal, since a checkout makes nobody forget a route.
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
        rows.insert(
            &format!("{:012}", record.position),
            Played {
                player,
                graph,
                round,
                time: record.time,
            },
        )
    }
}

/// [Selects](select) a player's next round, by their history as far as it has been projected.
pub async fn next_round(
    read_models: &Projections,
    player: &str,
    filter: Filter,
    choose: impl FnOnce(usize) -> usize,
) -> Result<Option<&'static Round>, Error> {
    let mut query = Query {
        index: Some("player".into()),
        equals: Some(player.into()),
        ..Query::default()
    };
    let mut played = Vec::new();
    loop {
        let page = read_models.rows::<RouteHistory>(&query).await?;
        played.extend(
            page.rows
                .into_iter()
                .map(|row| row.data)
                .filter(|it| it.graph == GRAPH),
        );
        query.after = page.next;
        if query.after.is_none() {
            break;
        }
    }
    played.sort_by_key(|it| it.time);
    let history: Vec<_> = played.into_iter().map(|it| it.round).collect();
    Ok(select(rounds(), filter, &history, choose))
}

/// The lookup `next_round`: the caller's own, chosen at random.
pub async fn look_up_next_round(
    read_models: Projections,
    caller: Caller,
    filter: Filter,
) -> Result<Option<&'static Round>, Error> {
    next_round(&read_models, &caller.actor, filter, |count| {
        rand::random_range(0..count)
    })
    .await
}
