//! Generated campaigns as a history file.

use std::io::{self, Write};
use std::time::Duration;

use roomlog::serde_json::{self, Value, json};
use roomlog::store::{PersonalText, commitments};
use roomlog::{At, DemoSize, Fold, Time};

use super::campaign::Campaign;
use super::content::GM;
use super::generator::Play;
use crate::tabletop::event::Event;
use crate::tabletop::state::Tabletop;
use crate::tabletop::upcast::{DamagedV1, MovedV1};

/// On average, roughly.
const EVENTS_PER_PLAY: u64 = 3;
const SECONDS_PER_PLAY: u64 = 20;

/// Evenings are a week apart.
const PLAYS_PER_EVENING: u64 = 600;
const SECONDS_PER_WEEK: u64 = 7 * 24 * 3600;

/// However long a campaign is, its times go back no further.
const MOST_WEEKS: u64 = 500;

/// Once in this many plays, the GM takes the last one back.
const UNDO_EVERY: u64 = 1999;

/// Writes campaigns that end now, named `campaign-1` and so on. The first tenth of each has the
/// oldest event versions.
pub fn write_campaigns(size: DemoSize, output: &mut dyn Write) -> io::Result<()> {
    #[expect(
        clippy::disallowed_methods,
        reason = "a made-up history has no database yet"
    )]
    let end = Time::now();
    let base_seed = size.seed.wrapping_mul(1_000_003);

    for number in 1..=size.rooms {
        let room = format!("campaign-{number}");
        let campaign = Campaign::new(base_seed.wrapping_add(number.into()));
        write_campaign(&room, campaign, size.events, end, output)?;
    }
    Ok(())
}

fn write_campaign(
    room: &str,
    mut campaign: Campaign,
    events: u64,
    end: Time,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut head = At::START;
    let mut plays = 0;

    while head.seq < events {
        plays += 1;
        let time = end - time_to_play(events - head.seq);
        let head_before = head;
        let undo_to = if plays % UNDO_EVERY == 0 {
            Some(campaign.state().clone())
        } else {
            None
        };

        let play = campaign.play();
        for event in &play.events {
            let stored = if head.seq < events / 10 {
                StoredEvent::oldest(event)?
            } else {
                StoredEvent::current(event)?
            };
            let line = json!({
                "room": room,
                "cartridge": Tabletop::NAME,
                "type": stored.kind,
                "version": stored.version,
                "data": stored.data,
                "actor": play.actor,
                "time": time,
                "command": format!("play-{plays:07}"),
                "personal": texts_mentioned(&play, &stored.data),
            });
            writeln!(output, "{line}")?;
            head.seq += 1;
        }

        if let Some(state_before) = undo_to {
            let line = json!({
                "room": room,
                "checkout": head_before,
                "reason": "misclick",
                "actor": GM,
                "time": time,
            });
            writeln!(output, "{line}")?;
            head = At {
                branch: head.branch + 1,
                ..head_before
            };
            campaign.restore(state_before);
        }
    }
    Ok(())
}

/// How long a group takes over this many events, with the weeks between its evenings.
fn time_to_play(events: u64) -> Duration {
    let plays = events / EVENTS_PER_PLAY;
    let weeks = (plays / PLAYS_PER_EVENING) % MOST_WEEKS;
    let plays_left_over = plays % PLAYS_PER_EVENING;
    Duration::from_secs(weeks * SECONDS_PER_WEEK + plays_left_over * SECONDS_PER_PLAY)
}

/// Those of a play's personal texts whose commitments are in a payload.
fn texts_mentioned<'a>(play: &'a Play, payload: &Value) -> Vec<&'a PersonalText> {
    let mentioned: Vec<_> = commitments(&payload.to_string()).collect();
    play.texts
        .iter()
        .filter(|text| mentioned.contains(&text.commitment))
        .collect()
}

/// An event as a history line holds it.
struct StoredEvent {
    kind: String,
    version: u32,
    data: Value,
}

impl StoredEvent {
    fn current(event: &Event) -> serde_json::Result<Self> {
        let version = match event {
            Event::Moved { .. } => 2,
            Event::Damaged { .. } => 3,
            _ => 1,
        };

        // serde writes a variant as `{"Name": fields}`, or as `"Name"` if it has no fields.
        let (kind, data) = match serde_json::to_value(event)? {
            Value::Object(variant) => variant.into_iter().next().unwrap_or_default(),
            name => (serde_json::from_value(name)?, json!({})),
        };
        Ok(Self {
            kind,
            version,
            data,
        })
    }

    /// As version 1 of its type.
    fn oldest(event: &Event) -> serde_json::Result<Self> {
        let mut stored = Self::current(event)?;
        stored.version = 1;

        match event {
            Event::Moved { creature, to } => {
                let old = MovedV1 {
                    creature: creature.clone(),
                    x: to.x,
                    y: to.y,
                };
                stored.data = serde_json::to_value(old)?;
            }
            Event::Damaged { target, amount, .. } => {
                let old = DamagedV1 {
                    target: target.clone(),
                    amount: *amount,
                };
                stored.data = serde_json::to_value(old)?;
            }
            _ => {}
        }
        Ok(stored)
    }
}
