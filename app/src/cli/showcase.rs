//! `serve --demo`: rooms to try, and links that seat people in them.

use std::time::Duration;

use roomlog_core::Caller;
use serde_json::value::RawValue;

use crate::Showcase;
use crate::server::{Access, Server, Tokens, wall_clock};

const LINKS_LAST: Duration = Duration::from_secs(24 * 3600);

/// Sets up each room, unless that has been done, and returns labelled links.
pub(super) async fn open(
    showcases: &[Showcase],
    server: &Server,
    tokens: &Tokens,
    base: &str,
) -> anyhow::Result<Vec<(String, String)>> {
    let (expires, mut links) = (wall_clock() + LINKS_LAST, Vec::new());
    for Showcase {
        room,
        cartridge,
        page,
        commands,
        players,
    } in showcases
    {
        server.host().create(room, cartridge).await?;
        for (number, command) in commands.lines().enumerate() {
            let (id, command) = (
                format!("showcase-{number}"),
                RawValue::from_string(command.into())?,
            );
            server
                .host()
                .command(room, &Caller::gm("gm"), &id, command)
                .await?;
        }
        for (actor, access) in [("gm", Access::Gm)]
            .into_iter()
            .chain(players.iter().map(|player| (*player, Access::Player)))
        {
            let token = tokens.issue(actor, access, Some(room), expires)?;
            links.push((
                format!("{room}, as {actor}"),
                format!("{base}/assets/{page}#room={room}&token={token}"),
            ));
        }
    }
    let token = tokens.issue("auditor", Access::Auditor, None, expires)?;
    links.push((
        "the console".into(),
        format!("{base}/console#token={token}"),
    ));
    Ok(links)
}
