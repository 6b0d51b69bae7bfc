//! What a host does by itself while the database is awake: keep it so, adopt overdue rooms, store diagnostics.

use std::collections::HashMap;
use std::time::Duration;

use roomlog_event_store::{Result, RoomKey, Time};
use tokio::time::Instant;

use super::Host;

/// Rooms with timers that one query lists, and that one round adopts.
const PAGE: usize = 256;

/// A room that this host could not adopt is left alone this long, unless its timer changes.
const ADOPTION_BACK_OFF: Duration = Duration::from_secs(60);

/// Diagnostics are stored together, this long after the first.
const DIARY_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Upkeep {
    /// When the server had started, as of the last ping in this spell of Active rooms.
    last_ping: Option<(u64, Time)>,
    /// The earliest timer that is known and not yet due.
    alarm: Option<Time>,
    tried: HashMap<RoomKey, (Time, Instant)>,
}

pub(super) async fn run(host: Host) {
    host.0.draining.run_until_cancelled(async { tokio::join!(rounds(&host), diary(&host)) }).await;
}

async fn rounds(host: &Host) {
    let (mut upkeep, wakefulness) = (Upkeep::default(), host.wakefulness());
    loop {
        let round = async { upkeep.ping(host).await.and(upkeep.adopt(host).await) }.await;
        if let Err(error) = &round {
            tracing::warn!("upkeep failed: {error}");
        }
        let alarm = || upkeep.alarm.map_or(Duration::MAX, |due| due.since(Time::now()));
        tokio::time::sleep(alarm().min(host.0.options.upkeep_interval)).await;
        // After a failure the alarm is not to be trusted, so there is no sleeping yet.
        if round.is_ok() {
            let _ = tokio::time::timeout(alarm(), wakefulness.wakes()).await;
        }
    }
}

impl Upkeep {
    /// A serverless database that was suspended comes back as a server that has only just started.
    async fn ping(&mut self, host: &Host) -> Result<()> {
        let spell = host.wakefulness().active_spell();
        let started = host.0.snapshots.store().server_started().await?;
        let ping = spell.filter(|_| spell == host.wakefulness().active_spell()).map(|spell| (spell, started));
        if let (Some(before), Some(now)) = (std::mem::replace(&mut self.last_ping, ping), ping)
            && before.0 == now.0
            && before.1 != now.1
        {
            tracing::error!("the database was suspended or restarted while rooms were Active");
            host.0.metrics.suspended_while_active.inc();
        }
        Ok(())
    }

    async fn adopt(&mut self, host: &Host) -> Result<()> {
        let (now, mut after, mut adopted) = (Time::now(), (Time::from_micros(i64::MIN), 0), 0);
        self.tried.retain(|_, (_, when)| when.elapsed() < ADOPTION_BACK_OFF);
        self.alarm = None;
        loop {
            let heads = host.0.snapshots.store().rooms_with_timers(after, PAGE).await?;
            for head in &heads {
                let due = head.next_due.unwrap_or(now);
                after = (due, head.room.key.id);
                if host.0.rulebooks.get(&head.room.cartridge).is_err() {
                    continue;
                } else if due > now || adopted == PAGE {
                    self.alarm = Some(due.max(now + Duration::from_millis(100)));
                    return Ok(());
                }
                let hosted =
                    host.0.rooms.lock().expect("nothing panics with the rooms locked").contains_key(&head.room.name);
                if !hosted && self.tried.get(&head.room.key).is_none_or(|(tried, _)| *tried != due) {
                    self.tried.insert(head.room.key, (due, Instant::now()));
                    adopted += 1;
                    // Loading is all that it takes: the room fires its own timers, or finds that it has an owner.
                    let (adopter, room) = (host.clone(), head.room.name.clone());
                    host.0.tasks.spawn(async move { drop(adopter.hold(&room).await) });
                }
            }
            if heads.len() < PAGE {
                return Ok(());
            }
        }
    }
}

async fn diary(host: &Host) {
    let mut changes = host.wakefulness().changes();
    loop {
        let waiting = !host.0.diary.lock().expect("nothing panics with the diary locked").is_empty();
        if waiting || host.wakefulness().is_awake() {
            tokio::time::sleep(DIARY_DELAY).await;
            if !store_diary(host).await {
                tokio::time::sleep(host.0.options.upkeep_interval).await;
            }
        } else {
            let _ = changes.changed().await;
        }
    }
}

/// Returns whether it could. If not they are kept, since they may be what explains the outage.
pub(super) async fn store_diary(host: &Host) -> bool {
    let diary = || host.0.diary.lock().expect("nothing panics with the diary locked");
    let entries = diary().clone();
    let stored = host.0.snapshots.store().record_diagnostics(&entries).await.is_ok();
    if stored {
        diary().drain(..entries.len());
    }
    stored
}
