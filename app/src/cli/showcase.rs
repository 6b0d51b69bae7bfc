//! `serve --demo`: rooms to try, and links that seat people in them.

use std::time::Duration;

use roomlog_core::{Caller, Cartridges};
use serde_json::value::RawValue;

use crate::registrations::Showcase;
use crate::server::{Access, Server, Tokens, wall_clock};

const LINK_LIFETIME: Duration = Duration::from_secs(24 * 3600);

const GM: &str = "gm";

/// Signs its holder in.
pub(super) struct Link {
    pub label: String,
    pub url: String,
}

/// Sets up each room, unless that has been done.
pub(super) async fn open(
    showcases: &[Showcase],
    cartridges: &Cartridges,
    server: &Server,
    tokens: &Tokens,
    base: &str,
) -> anyhow::Result<Vec<Link>> {
    let expires = wall_clock() + LINK_LIFETIME;
    let mut links = Vec::new();

    for showcase in showcases {
        set_up(showcase, server).await?;

        let mut seats = vec![(GM, Access::Gm)];
        for player in showcase.players {
            seats.push((player, Access::Player));
        }

        let Showcase { room, page, .. } = showcase;
        // A token for one room could start no other.
        let has_lobby = cartridges.get(showcase.cartridge)?.has_lobby();
        let only_room = (!has_lobby).then_some(*room);
        for (actor, access) in seats {
            let token = tokens.issue(actor, access, only_room, expires)?;
            links.push(Link {
                label: format!("{room}, as {actor}"),
                url: format!("{base}/assets/{page}#room={room}&token={token}"),
            });
        }
    }

    let token = tokens.issue("auditor", Access::Auditor, None, expires)?;
    links.push(Link {
        label: "the console".into(),
        url: format!("{base}/console#token={token}"),
    });
    Ok(links)
}

/// The commands have the same ids each time, so none is applied twice.
async fn set_up(showcase: &Showcase, server: &Server) -> anyhow::Result<()> {
    let host = server.host();
    host.create(showcase.room, showcase.cartridge).await?;

    let gm = Caller::gm(GM);
    for (number, line) in showcase.commands.lines().enumerate() {
        let id = format!("showcase-{number}");
        let command = RawValue::from_string(line.into())?;
        host.command(showcase.room, &gm, &id, command).await?;
    }
    Ok(())
}
