//! What `docs/hosting.md` shows.

use roomlog::host::{Rejection, wire};
use roomlog::server::{Server, ServerOptions};
use roomlog::{
    App, At, Caller, Context, Declared, Fold, Position, Refusal, Rules, Snapshot, Store,
};

/// Its state is not public, so that players get position tokens.
#[roomlog::state]
#[derive(Default)]
struct Arena {
    #[visible(gm)]
    rounds: u32,
}

#[roomlog::data]
enum Command {
    EndRound,
}

#[roomlog::data]
enum Event {
    RoundEnded,
}

impl Fold for Arena {
    const NAME: &str = "arena";
    type Event = Event;

    fn apply(&mut self, Event::RoundEnded: Event) -> Result<(), Refusal> {
        self.rounds += 1;
        Ok(())
    }
}

impl Snapshot for Arena {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Arena {
    type Command = Command;
    type View = Declared;

    fn decide(&self, _: Command, _: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        Ok(vec![Event::RoundEnded])
    }
}

async fn end_round(server: &Server, caller: &Caller, id: &str) -> Result<Position, Rejection> {
    let command = wire::encode(&Command::EndRound)?;
    let done = server.host().submit("friday", caller, id, command).await?;
    Ok(server.positions("friday", caller).of_command(id, done))
}

#[tokio::test]
async fn a_player_gets_a_position_token_and_a_gm_the_address() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("game.db");
    let store = Store::open(file.to_str().unwrap()).await.unwrap();
    let options = ServerOptions::at("http://127.0.0.1:7420");
    let server = App::new()
        .cartridge::<Arena>()
        .start(&store, options)
        .unwrap();
    server.host().create("friday", "arena").await.unwrap();

    let gm = Caller::gm("gm");
    let for_gm = end_round(&server, &gm, "first").await.unwrap();
    assert_eq!(for_gm.to_string(), "1@1");

    let ann = Caller::player("ann");
    let for_ann = end_round(&server, &ann, "second").await.unwrap();
    assert_eq!(for_ann.to_string().len(), 60);
    let opened = server.positions("friday", &ann).open(&for_ann, false);
    assert_eq!(opened, "1@2".parse::<At>().unwrap());

    server.drain().await;
}
