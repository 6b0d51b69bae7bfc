//! What `docs/across-rooms.md` shows.

use roomlog::{
    At, Context, Declared, Entry, Fold, Projection, Refusal, Row, Rows, Rules, Snapshot, TestRoom,
    Time, Total, Totals, testing,
};

// The game: a room is one duel, which ends when a player resigns.
#[roomlog::state(public)]
#[derive(Default)]
struct Duel {}

#[roomlog::data]
enum Command {
    Resign { to: String },
}

#[roomlog::data]
enum Event {
    Won { winner: String, loser: String },
}

fn won(winner: &str, loser: &str) -> Event {
    Event::Won {
        winner: winner.into(),
        loser: loser.into(),
    }
}

impl Fold for Duel {
    const NAME: &str = "duel";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Duel {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Duel {
    type Command = Command;
    type View = Declared;

    fn decide(&self, command: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let Command::Resign { to } = command;
        Ok(vec![won(&to, &context.caller().actor)])
    }
}

// The first stage: one row in each room, with its result.
struct Games;

#[roomlog::data]
struct Game {
    winner: String,
    loser: String,
    ended: Time,
}

impl Projection for Games {
    const NAME: &str = "games";
    type Source = Duel;
    type Row = Game;

    fn project(event: Event, record: &Entry, rows: &mut Rows<Game>) -> Result<(), Refusal> {
        let Event::Won { winner, loser } = event;
        let game = Game {
            winner,
            loser,
            ended: record.time,
        };
        rows.insert("result", game)
    }
}

// The second stage: one total for each player, over all rooms.
struct Standings;

#[roomlog::data]
struct Standing {
    player: String,
    games: u64,
    wins: u64,
}

impl Totals for Standings {
    const NAME: &str = "standings";
    const FIELDS: &[(&str, Total)] = &[
        ("player", Total::Key),
        ("games", Total::Sum),
        ("wins", Total::Sum),
    ];
    const INDEXES: &[&str] = &["wins"];
    type Of = Games;
    type Row = Standing;

    fn parts(row: Row<Game>) -> Vec<Standing> {
        let part = |player, wins| Standing {
            player,
            games: 1,
            wins,
        };
        vec![part(row.data.winner, 1), part(row.data.loser, 0)]
    }
}

#[test]
fn standings_count_every_room_and_follow_an_undo() {
    let mut first = TestRoom::<Duel>::given([won("ann", "bob")]);
    let second = TestRoom::<Duel>::given([won("cy", "ann")]);

    let rooms = [("one", first.records()), ("two", second.records())];
    let ann = &testing::totals::<Standings>(&rooms).unwrap()["ann"];
    assert_eq!((ann.games, ann.wins), (2, 1));

    first.checkout(At::START);
    let rooms = [("one", first.records()), ("two", second.records())];
    let ann = &testing::totals::<Standings>(&rooms).unwrap()["ann"];
    assert_eq!((ann.games, ann.wins), (1, 0));
}

use std::time::Duration;

use roomlog::{Caller, OrderedFold};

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

    fn fold(row: Row<Game>, ratings: &mut Rows<Rating>) -> Result<(), Refusal> {
        let game = row.data;
        let winner = ratings.get(&game.winner)?.map_or(1500.0, |row| row.elo);
        let loser = ratings.get(&game.loser)?.map_or(1500.0, |row| row.elo);
        let gain = 32.0 / (1.0 + 10_f64.powf((winner - loser) / 400.0));
        ratings.insert(&game.winner, Rating { elo: winner + gain })?;
        ratings.insert(&game.loser, Rating { elo: loser - gain })
    }
}

#[test]
fn an_undone_win_changes_the_ratings_of_later_games() {
    // Ann beats Bob, and a minute later she loses to Cy.
    let mut first = TestRoom::<Duel>::given([won("ann", "bob")]);
    let mut second = TestRoom::<Duel>::default();
    second.advance(Duration::from_secs(60));
    let resign = Command::Resign { to: "cy".into() };
    second.when(&Caller::player("ann"), resign).accepted();

    // Cy beat a stronger player, and so gains more than 16 points.
    let rooms = [("one", first.records()), ("two", second.records())];
    assert!(testing::folded::<Elo>(&rooms).unwrap()["cy"].elo > 1516.0);

    // With Ann's win undone, Cy only beat an equal.
    first.checkout(At::START);
    let rooms = [("one", first.records()), ("two", second.records())];
    assert_eq!(testing::folded::<Elo>(&rooms).unwrap()["cy"].elo, 1516.0);
}

mod lookup {
    use roomlog::server::ServerOptions;
    use roomlog::{App, Error, Origin, Projections, Query, RankQuery, Store, Writer};

    use super::*;

    #[roomlog::data]
    struct NoParameters {}

    #[roomlog::data]
    struct Ladder {
        top: Vec<(String, f64)>,
        my_rank: Option<u64>,
    }

    async fn ladder(
        read_models: Projections,
        caller: Caller,
        _: NoParameters,
    ) -> Result<Ladder, Error> {
        let best = Query {
            index: Some("elo".into()),
            descending: Some(true),
            limit: Some(20),
            ..Query::default()
        };
        let rows = read_models.folded::<Elo>(&best).await?.rows;
        let top = rows.into_iter().map(|row| (row.key, row.data.elo));

        let mine = RankQuery {
            key: caller.actor.to_string(),
            index: "elo".into(),
            descending: Some(true),
            within: None,
        };
        Ok(Ladder {
            top: top.collect(),
            my_rank: read_models.rank(Elo::NAME, &mine).await?,
        })
    }

    fn app() -> App {
        App::new()
            .cartridge::<Duel>()
            .totals::<Standings>()
            .ordered_fold::<Elo>()
            .public_lookup("ladder", ladder)
    }

    #[tokio::test]
    async fn the_ladder_has_the_best_first_and_the_callers_rank() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("roomlog.db");
        let store = Store::open(file.to_str().unwrap()).await.unwrap();
        let mut writer = Writer::<Duel>::open(&store, "one").await.unwrap();
        let origin = Origin::new("bob", store.now());
        let events = [won("ann", "bob")];
        writer.commit("resign", &origin, &events).await.unwrap();

        let options = ServerOptions::at("http://127.0.0.1:7420");
        let server = app().start(&store, options).unwrap();
        let read_models = server.projections().clone();
        let counted = read_models.wait_for_room(Elo::NAME, "one", Duration::from_secs(30));
        counted.await.unwrap();

        let answer = ladder(read_models, Caller::player("bob"), NoParameters {});
        let Ladder { top, my_rank } = answer.await.unwrap();
        assert_eq!(top, [("ann".into(), 1516.0), ("bob".into(), 1484.0)]);
        assert_eq!(my_rank, Some(2));
        server.drain().await;
    }
}

/// A game in which players choose a name as they sit down.
mod names {
    use roomlog::{
        App, Caller, Context, Declared, Entry, Error, Fold, Personal, Projection, Projections,
        Query, Refusal, Rows, Rules, Sensitive, Snapshot, TestRoom, Time, testing,
    };

    #[roomlog::state(public)]
    #[derive(Default)]
    struct Table {}

    #[roomlog::data]
    enum Command {
        Sit { name: Sensitive<String> },
    }

    #[roomlog::data]
    enum Event {
        Sat {
            player: String,
            name: Personal<String>,
        },
    }

    impl Fold for Table {
        const NAME: &str = "table";
        type Event = Event;

        fn apply(&mut self, _: Event) -> Result<(), Refusal> {
            Ok(())
        }
    }

    impl Snapshot for Table {
        const SCHEMA_VERSION: u32 = 1;
    }

    impl Rules for Table {
        type Command = Command;
        type View = Declared;

        fn decide(
            &self,
            command: Command,
            context: &mut Context<Self>,
        ) -> Result<Vec<Event>, Refusal> {
            let Command::Sit { name } = command;
            let player = context.caller().actor.to_string();
            let name = context.personal(&player, name)?;
            Ok(vec![Event::Sat { player, name }])
        }
    }

    struct Names;

    #[roomlog::data]
    struct Name {
        player: String,
        name: Personal<String>,
        since: Time,
    }

    impl Projection for Names {
        const NAME: &str = "names";
        const INDEXES: &[&str] = &["player,since"];
        type Source = Table;
        type Row = Name;

        fn project(event: Event, record: &Entry, rows: &mut Rows<Name>) -> Result<(), Refusal> {
            let Event::Sat { player, name } = event;
            let row = Name {
                player: player.clone(),
                name,
                since: record.time,
            };
            rows.insert(&player, row)
        }
    }

    async fn latest_name(read_models: &Projections, player: &str) -> Result<Option<Name>, Error> {
        let latest = Query {
            index: Some("player,since".into()),
            within: Some(player.into()),
            descending: Some(true),
            limit: Some(1),
            ..Query::default()
        };
        let mut found = read_models.rows::<Names>(&latest).await?;
        Ok(found.rows.pop().map(|row| row.data))
    }

    #[roomlog::data]
    struct Whose {
        player: String,
    }

    async fn name(
        read_models: Projections,
        _: Caller,
        whose: Whose,
    ) -> Result<Option<Name>, Error> {
        latest_name(&read_models, &whose.player).await
    }

    #[test]
    fn each_player_has_a_row_for_a_lookup_to_read() {
        let mut room = TestRoom::<Table>::default();
        let sit = Command::Sit { name: "Ann".into() };
        room.when(&Caller::player("ann"), sit).accepted();
        let rows = testing::rows::<Names>(room.records()).unwrap();
        assert_eq!(rows["ann"].player, "ann");

        let app = App::new().cartridge::<Table>().projection::<Names>();
        drop(app.public_lookup("name", name));
    }
}
