//! How soon the undo of one event reaches the stock read models, in a short room and a long one.

use std::io::Cursor;
use std::time::{Duration, Instant};

use roomlog::{DemoSize, Origin, Writer};
use roomlog_cartridges::tabletop::{Event, Tabletop, write_campaigns};
use roomlog_event_store::{Until, Worker, import};

use crate::{Bench, Outcome, percentile};

const UNDOS: usize = 21;

/// The cost depends on how far the fork is into a stretch of 1,024 events. These steps cover one.
const EVENTS_BETWEEN_UNDOS: usize = 49;

const READ_MODELS: [&str; 5] = ["activity", "actors", "combat_log", "dice_stats", "rooms"];

impl Bench {
    pub async fn undo(&self) -> Outcome {
        let stock = Self {
            projections: roomlog_cartridges::app().read_models(&self.store)?,
            ..self.clone()
        };
        let short = stock.undo_in(5000).await?;
        let long = stock.undo_in(500_000).await?;
        let ratio = long.as_secs_f64() / short.as_secs_f64();
        println!("the long room against the short: {ratio:.2} (target 2)");
        Ok(())
    }

    /// Returns the median.
    async fn undo_in(&self, events: u64) -> Outcome<Duration> {
        let room = format!("undo-{events}");
        let size = DemoSize {
            rooms: 1,
            events,
            seed: 1,
        };
        let mut history = Vec::new();
        write_campaigns(size, &mut history)?;
        let history = String::from_utf8(history)?.replace("campaign-1", &room);
        import(&self.store, &self.cartridges, Cursor::new(history)).await?;
        self.catch_up().await?;

        let mut worker = self.worker();
        let mut times = tokio::select! {
            _ = self.run(&mut worker, Until::Dropped) => return Err("the worker ended".into()),
            times = self.play_and_undo(&room) => times?,
        };
        worker.leave().await?;

        let median = percentile(&mut times, 50);
        let most = percentile(&mut times, 100);
        println!("an undo after {events} events is visible: median {median:.1?}, most {most:.1?}");
        Ok(median)
    }

    async fn play_and_undo(&self, room: &str) -> Outcome<Vec<Duration>> {
        let note = Event::NoteSet {
            title: "plan".into(),
            text: "onward".into(),
        };
        let notes = vec![note; EVENTS_BETWEEN_UNDOS];
        let mut writer = Writer::<Tabletop>::open(&self.store, room).await?;

        let mut times = Vec::new();
        for nth in 0..UNDOS {
            let origin = Origin::new("gm", self.store.now());
            let kept = writer
                .commit(&format!("kept-{nth}"), &origin, &notes)
                .await?;
            let slip = writer
                .commit(&format!("slip-{nth}"), &origin, &notes[..1])
                .await?;
            self.wait_for_all(room, slip.at).await?;

            let undo = writer
                .checkout(&format!("undo-{nth}"), &origin, kept.at)
                .await?;
            let committed = Instant::now();
            self.wait_for_all(room, undo.at).await?;
            times.push(committed.elapsed());
        }
        Ok(times)
    }

    async fn wait_for_all(&self, room: &str, at: roomlog::At) -> Outcome {
        for name in READ_MODELS {
            let patience = Duration::from_secs(60);
            self.projections.wait_for(name, room, at, patience).await?;
        }
        Ok(())
    }
}
