//! What `docs/subscriptions.md` shows.

use std::error::Error;

use roomlog::server::ServerOptions;
use roomlog::{
    App, Context, Declared, Delivery, Fold, Origin, Refusal, Rules, Snapshot, Start, Store,
    Subscription, Writer,
};
use tokio::sync::mpsc;

// The game: whoever finishes has won.
#[roomlog::state(public)]
#[derive(Default)]
struct Race {}

#[roomlog::data]
enum Command {
    Finish,
}

#[roomlog::data]
enum Event {
    Won { player: String },
}

impl Fold for Race {
    const NAME: &str = "race";
    type Event = Event;

    fn apply(&mut self, _: Event) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Snapshot for Race {
    const SCHEMA_VERSION: u32 = 1;
}

impl Rules for Race {
    type Command = Command;
    type View = Declared;

    fn decide(&self, _: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let player = context.caller().actor.to_string();
        Ok(vec![Event::Won { player }])
    }
}

// The subscription. A channel stands in for a mail service.
struct Mailer {
    outbox: mpsc::Sender<String>,
}

impl Subscription for Mailer {
    const NAME: &str = "mailer";
    type Source = Race;

    fn start(&self) -> Start {
        Start::Beginning
    }

    async fn handle(
        &self,
        event: Event,
        delivery: Delivery<'_>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let Event::Won { player } = event;
        if delivery.is_on_timeline {
            let mail = format!("{player} won in {}", delivery.room);
            self.outbox.send(mail).await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_win_is_mailed() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let store = Store::open(&format!("{}/roomlog.db", folder.path().display())).await?;
    let mut room = Writer::<Race>::open(&store, "friday").await?;
    let player = "ann".to_owned();
    let origin = Origin::new("ann", store.now());
    room.commit("win", &origin, &[Event::Won { player }])
        .await?;

    let (outbox, mut sent) = mpsc::channel(16);
    let app = App::new()
        .cartridge::<Race>()
        .subscription(Mailer { outbox });
    let server = app.start(&store, ServerOptions::at("http://127.0.0.1:7420"))?;

    assert_eq!(sent.recv().await.unwrap(), "ann won in friday");
    server.drain().await;
    Ok(())
}
