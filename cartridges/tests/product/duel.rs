//! Totals and Elo ratings of a small game, through an undo.

use std::time::Duration;

use roomlog::serde_json::json;
use roomlog::{
    App, At, Caller, Context, Declared, Entry, Error, Fold, OrderedFold, Projection, Projections,
    Query, RankQuery, Refusal, Row, Rows, Rules, Snapshot, Store, TestRoom, Time, Total, Totals,
    testing,
};
use roomlog_core::Cartridges;
use roomlog_event_store::{Until, WorkerOptions, import, run_worker};
use roomlog_projections::Projector;
use test_support::{TestDatabase, on_both_backends};

on_both_backends!(undoing_a_last_move_changes_the_ratings_of_later_games_players);

#[roomlog::state(public)]
#[derive(Default)]
struct Duel {
    is_over: bool,
}

#[roomlog::data]
enum Event {
    Won {
        winner: String,
        loser: String,
        moves: u32,
    },
}

impl Fold for Duel {
    const NAME: &str = "duel";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        self.is_over = true;
        Ok(())
    }
}

impl Snapshot for Duel {
    const SCHEMA_VERSION: u32 = 1;
}

#[roomlog::data]
enum Command {
    Resign { to: String },
}

impl Rules for Duel {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let Command::Resign { to } = command;
        Ok(vec![won(&to, &context.caller().actor, 1)])
    }
}

fn won(winner: &str, loser: &str, moves: u32) -> Event {
    Event::Won {
        winner: winner.into(),
        loser: loser.into(),
        moves,
    }
}

struct Games;

#[roomlog::data]
struct Game {
    winner: String,
    loser: String,
    moves: u32,
    ended: Time,
}

impl Projection for Games {
    const NAME: &str = "games";
    type Source = Duel;
    type Row = Game;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Game>) -> Result<(), Refusal> {
        let Event::Won {
            winner,
            loser,
            moves,
        } = event;
        rows.insert(
            "result",
            Game {
                winner,
                loser,
                moves,
                ended: record.time,
            },
        )
    }
}

struct Records;

#[roomlog::data]
struct Record {
    player: String,
    games: u64,
    wins: u64,
    fewest_moves: Option<u32>,
}

impl Totals for Records {
    const NAME: &str = "records";
    const FIELDS: &[(&str, Total)] = &[
        ("player", Total::Key),
        ("games", Total::Sum),
        ("wins", Total::Sum),
        ("fewest_moves", Total::Min),
    ];
    const INDEXES: &[&str] = &["wins"];
    type Of = Games;
    type Row = Record;

    fn parts(Row { data: game, .. }: Row<Game>) -> Vec<Record> {
        let part = |player, has_won: bool| Record {
            player,
            games: 1,
            wins: has_won.into(),
            fewest_moves: has_won.then_some(game.moves),
        };
        vec![part(game.winner, true), part(game.loser, false)]
    }
}

struct Elo;

#[roomlog::data]
struct Rating {
    elo: f64,
}

impl OrderedFold for Elo {
    const NAME: &str = "elo";
    const ORDER: &str = "ended";
    const INDEXES: &[&str] = &["elo"];
    type Of = Games;
    type Row = Rating;

    fn fold(Row { data: game, .. }: Row<Game>, ratings: &mut Rows<Rating>) -> Result<(), Refusal> {
        let winner = ratings.get(&game.winner)?.map_or(1500.0, |row| row.elo);
        let loser = ratings.get(&game.loser)?.map_or(1500.0, |row| row.elo);
        let gain = 32.0 / (1.0 + 10_f64.powf((winner - loser) / 400.0));
        ratings.insert(&game.winner, Rating { elo: winner + gain })?;
        ratings.insert(&game.loser, Rating { elo: loser - gain })
    }
}

#[roomlog::data]
struct Nothing {}

#[roomlog::data]
struct Ladder {
    top: Vec<(String, f64)>,
    my_rank: Option<u64>,
}

async fn ladder(read_models: Projections, caller: Caller, _: Nothing) -> Result<Ladder, Error> {
    let top = Query {
        index: Some("elo".into()),
        descending: Some(true),
        limit: Some(20),
        ..Query::default()
    };
    let top = read_models.folded::<Elo>(&top).await?.rows;
    let top = top.into_iter().map(|row| (row.key, row.data.elo)).collect();

    let mine = RankQuery {
        key: caller.actor.to_string(),
        index: "elo".into(),
        descending: Some(true),
        within: None,
    };
    let my_rank = read_models.rank("elo", &mine).await?;
    Ok(Ladder { top, my_rank })
}

fn app() -> App {
    App::new()
        .cartridge::<Duel>()
        .totals::<Records>()
        .ordered_fold::<Elo>()
        .lookup("ladder", ladder)
}

#[test]
fn an_undone_win_changes_the_ratings_of_later_games() {
    let mut first = TestRoom::<Duel>::given([won("ann", "bob", 30)]);
    let mut second = TestRoom::<Duel>::default();
    second.advance(Duration::from_secs(60));
    let resign = Command::Resign { to: "cy".into() };
    second.when(&Caller::player("ann"), resign).accepted();

    let rooms = [("one", first.records()), ("two", second.records())];
    assert_eq!(testing::totals::<Records>(&rooms).unwrap()["ann"].games, 2);
    assert!(testing::folded::<Elo>(&rooms).unwrap()["cy"].elo > 1516.0);

    first.checkout(At::START);
    let rooms = [("one", first.records()), ("two", second.records())];
    assert_eq!(testing::folded::<Elo>(&rooms).unwrap()["cy"].elo, 1516.0);
}

async fn undoing_a_last_move_changes_the_ratings_of_later_games_players(database: &TestDatabase) {
    let store = Store::open(database.location()).await.unwrap();
    let read_models = app().read_models(&store).unwrap();
    let duel = roomlog_sdk::cartridge::<Duel>().unwrap();
    let cartridges = Cartridges::default().with(duel).unwrap();
    let ladder_after = async |line: roomlog::serde_json::Value| {
        let history = std::io::Cursor::new(line.to_string());
        import(&store, &cartridges, history).await.unwrap();
        let options = WorkerOptions::default();
        let mut worker = Projector::new(&read_models, &cartridges, options);
        let working = run_worker(store.feed(), &mut worker, options, Until::Idle, &|_| {});
        working.await.unwrap();

        let ladder = ladder(read_models.clone(), Caller::player("cy"), Nothing {});
        let Ladder { top, my_rank } = ladder.await.unwrap();
        let top: Vec<_> = top
            .iter()
            .map(|(who, elo)| format!("{who} {elo:.1}"))
            .collect();
        (top.join(", "), my_rank)
    };
    let game = |room: &str, time: &str, winner: &str, loser: &str| {
        let data = json!({ "winner": winner, "loser": loser, "moves": 9 });
        json!({ "room": room, "cartridge": "duel", "type": "Won", "data": data, "time": time })
    };

    let only_the_later = ("cy 1516.0, ann 1484.0".to_owned(), Some(1));
    assert_eq!(
        ladder_after(game("later", "2021-02-01", "cy", "ann")).await,
        only_the_later
    );
    assert_eq!(
        ladder_after(game("earlier", "2021-01-01", "ann", "bob")).await,
        ("cy 1516.7, ann 1499.3, bob 1484.0".to_owned(), Some(1))
    );
    let undo = json!({ "room": "earlier", "checkout": "1@0" });
    assert_eq!(ladder_after(undo).await, only_the_later);
}
