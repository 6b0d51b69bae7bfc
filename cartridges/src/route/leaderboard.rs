//! Who has raced best: overall, and in each day's daily.

use roomlog::{Caller, Error, Projections, Query, RankQuery, Row, Time, Total, Totals};

use super::results::{Finish, RouteResults, day_of};

/// The players that a lookup lists.
const LISTED: usize = 20;

/// The totals `route_leaders`.
#[derive(Debug)]
pub struct RouteLeaders;

/// A row of [`RouteLeaders`], keyed by the player.
#[roomlog::data]
pub struct Leader {
    /// The actor.
    pub player: String,
    /// The races that they have finished.
    pub races: u64,
    /// Those in which they were first, of two or more.
    pub wins: u64,
    /// Their best time in any.
    pub best_ms: u64,
}

impl Totals for RouteLeaders {
    const NAME: &str = "route_leaders";
    const FIELDS: &[(&str, Total)] = &[
        ("player", Total::Key),
        ("races", Total::Sum),
        ("wins", Total::Sum),
        ("best_ms", Total::Min),
    ];
    const INDEXES: &[&str] = &["wins", "races", "best_ms"];
    type Of = RouteResults;
    type Row = Leader;

    fn parts(Row { data: finish, .. }: Row<Finish>) -> Vec<Leader> {
        let Some(player) = finish.player else {
            return Vec::new();
        };
        vec![Leader {
            player,
            races: 1,
            wins: u64::from(finish.place == 1 && finish.racers > 1),
            best_ms: finish.after_ms,
        }]
    }
}

/// The totals `route_daily`.
#[derive(Debug)]
pub struct RouteDaily;

/// A row of [`RouteDaily`], keyed by the day and the player.
#[roomlog::data]
pub struct DailyBest {
    /// In UTC.
    pub day: String,
    /// The actor.
    pub player: String,
    /// How often they finished that day's daily.
    pub races: u64,
    /// Their best time in it.
    pub best_ms: u64,
}

impl Totals for RouteDaily {
    const NAME: &str = "route_daily";
    const FIELDS: &[(&str, Total)] = &[
        ("day", Total::Key),
        ("player", Total::Key),
        ("races", Total::Sum),
        ("best_ms", Total::Min),
    ];
    const INDEXES: &[&str] = &[BY_TIME_IN_A_DAY];
    type Of = RouteResults;
    type Row = DailyBest;

    fn parts(Row { data: finish, .. }: Row<Finish>) -> Vec<DailyBest> {
        let (Some(day), Some(player)) = (finish.day, finish.player) else {
            return Vec::new();
        };
        vec![DailyBest {
            day,
            player,
            races: 1,
            best_ms: finish.after_ms,
        }]
    }
}

const BY_TIME_IN_A_DAY: &str = "day,best_ms";

/// The best players, and where the caller stands.
#[roomlog::data]
pub struct Leaderboard<T> {
    /// Best first.
    pub top: Vec<T>,
    /// None if they have no result.
    pub my_rank: Option<u64>,
}

/// The lookup `leaderboard` takes nothing.
#[roomlog::data]
pub struct Overall {}

/// The lookup `leaderboard`: by wins.
pub async fn look_up_leaderboard(
    read_models: Projections,
    caller: Caller,
    _: Overall,
) -> Result<Leaderboard<Leader>, Error> {
    let mine = RankQuery {
        key: caller.actor.to_string(),
        index: "wins".into(),
        within: None,
        descending: Some(true),
    };
    leaderboard::<RouteLeaders>(&read_models, mine).await
}

/// What the lookup `daily_leaderboard` takes.
#[roomlog::data]
pub struct Day {
    /// As in 2027-01-31, or any time of that day in UTC.
    pub day: Time,
}

/// The lookup `daily_leaderboard`: by time.
pub async fn look_up_daily_leaderboard(
    read_models: Projections,
    caller: Caller,
    Day { day }: Day,
) -> Result<Leaderboard<DailyBest>, Error> {
    let day = day_of(day);
    let mine = RankQuery {
        key: format!("{day}/{}", caller.actor),
        index: BY_TIME_IN_A_DAY.into(),
        within: Some(day),
        descending: None,
    };
    leaderboard::<RouteDaily>(&read_models, mine).await
}

async fn leaderboard<T: Totals>(
    read_models: &Projections,
    mine: RankQuery,
) -> Result<Leaderboard<T::Row>, Error> {
    let top = Query {
        index: Some(mine.index.clone()),
        within: mine.within.clone(),
        descending: mine.descending,
        limit: Some(LISTED),
        ..Query::default()
    };
    let top = read_models.totals::<T>(&top).await?.rows;
    Ok(Leaderboard {
        top: top.into_iter().map(|row| row.data).collect(),
        my_rank: read_models.rank(T::NAME, &mine).await?,
    })
}
