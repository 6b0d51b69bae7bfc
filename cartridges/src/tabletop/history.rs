//! Generated campaigns as a history file.

use std::io::{self, Write};
use std::time::Duration;

use roomlog::serde_json::{self, Value, json};
use roomlog::store::commitments;
use roomlog::{At, DemoSize, Fold, Time};

use super::upcast::{DamagedV1, MovedV1};
use super::{Campaign, Event, Tabletop};

/// Plays in an evening. Evenings are a week apart.
const EVENING: u64 = 600;

/// Once in this many plays, the GM takes the last one back.
const UNDO_EVERY: u64 = 1999;

/// Writes campaigns that end now, named `campaign-1` and so on. The first tenth of each has the oldest event versions.
pub fn write_campaigns(size: DemoSize, output: &mut dyn Write) -> io::Result<()> {
    #[expect(
        clippy::disallowed_methods,
        reason = "a made-up history has no database yet"
    )]
    let end = Time::now();
    for number in 1..=size.rooms {
        let seed = size
            .seed
            .wrapping_mul(1_000_003)
            .wrapping_add(number.into());
        write_campaign(
            &format!("campaign-{number}"),
            Campaign::new(seed),
            size.events,
            end,
            output,
        )?;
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
    let (mut at, mut plays) = (At::START, 0);
    while at.seq < events {
        plays += 1;
        let left = (events - at.seq) / 3;
        let time =
            end - Duration::from_secs(left / EVENING % 500 * 7 * 24 * 3600 + left % EVENING * 20);
        let before = (plays % UNDO_EVERY == 0).then(|| (at, campaign.table.clone()));
        let play = campaign.play();
        for event in &play.events {
            let (kind, version, data) = stored_form(event, at.seq < events / 10)?;
            let mentioned: Vec<_> = commitments(&data.to_string()).collect();
            let personal: Vec<_> = play
                .texts
                .iter()
                .filter(|text| mentioned.contains(&text.commitment))
                .collect();
            let line = json!({
                "room": room, "cartridge": Tabletop::NAME, "type": kind, "version": version, "data": data,
                "actor": play.actor, "time": time, "command": format!("play-{plays:07}"), "personal": personal,
            });
            writeln!(output, "{line}")?;
            at.seq += 1;
        }
        if let Some((earlier, table)) = before {
            let line = json!({ "room": room, "checkout": earlier, "reason": "misclick", "actor": "gm", "time": time });
            writeln!(output, "{line}")?;
            (at, campaign.table) = (
                At {
                    branch: at.branch + 1,
                    ..earlier
                },
                table,
            );
        }
    }
    Ok(())
}

/// An event's type, version and payload: the current ones, or with `old`, the first that there were.
fn stored_form(event: &Event, old: bool) -> serde_json::Result<(String, u32, Value)> {
    let (kind, data) = match serde_json::to_value(event)? {
        Value::Object(variant) => variant.into_iter().next().unwrap_or_default(),
        unit => (serde_json::from_value(unit)?, json!({})),
    };
    let (version, data) = match event.clone() {
        Event::Moved { creature, to } if old => (
            1,
            serde_json::to_value(MovedV1 {
                creature,
                x: to.x,
                y: to.y,
            })?,
        ),
        Event::Damaged { target, amount, .. } if old => {
            (1, serde_json::to_value(DamagedV1 { target, amount })?)
        }
        Event::Moved { .. } => (2, data),
        Event::Damaged { .. } => (3, data),
        _ => (1, data),
    };
    Ok((kind, version, data))
}
