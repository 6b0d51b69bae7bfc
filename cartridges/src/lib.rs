//! The stock cartridges. They use nothing that the `roomlog` crate does not export.

pub mod document;
pub mod route;
pub mod tabletop;

use roomlog::{App, Showcase};

/// Pairs the name of each file in `web/` with its text.
macro_rules! embed {
    ($($file:literal),*) => {
        &[$(($file, include_str!(concat!("../web/", $file)))),*]
    };
}

const PLAYERS: &[&str] = &["player-1", "player-2"];

/// The stock binary's cartridges, read models, pages and demo.
pub fn app() -> App {
    App::new()
        .cartridge::<document::Document>()
        .cartridge::<tabletop::Tabletop>()
        .projection::<tabletop::CombatLog>()
        .projection::<tabletop::DiceStats>()
        .cartridge::<route::Race>()
        .projection::<route::RouteHistory>()
        .projection::<route::RouteRacers>()
        .projection::<route::RouteResults>()
        .totals::<route::RouteLeaders>()
        .totals::<route::RouteDaily>()
        .public_lookup("next_round", route::look_up_next_round)
        .public_lookup("leaderboard", route::look_up_leaderboard)
        .public_lookup("daily_leaderboard", route::look_up_daily_leaderboard)
        .assets(embed!["controls.js", "outcomes.js", "seat.css", "seat.js"])
        .assets(embed![
            "route-chart.js",
            "route-harbours.svg",
            "route-home.js",
            "route-introduction.js",
            "route-leaders.js",
            "route-names.js",
            "route-peaks.svg",
            "route-race.js",
            "route-room.js",
            "route-ruins.svg",
            "route-scene.js",
            "route-standings.js",
            "route-start.js",
            "route.css",
            "route.html",
            "route.js"
        ])
        .assets(embed![
            "table-actions.js",
            "table-build.js",
            "table-camera.js",
            "table-changes.js",
            "table-creatures.js",
            "table-gestures.js",
            "table-ground.js",
            "table-home.js",
            "table-limits.js",
            "table-log.js",
            "table-map.css",
            "table-map.js",
            "table-moves.js",
            "table-news.js",
            "table-notes.js",
            "table-people.js",
            "table-shapes.js",
            "table-sheet.js",
            "table-state.js",
            "table-timeline.js",
            "table-tokens.js",
            "table-words.js",
            "table.css",
            "table.html",
            "table.js"
        ])
        .showcase(Showcase {
            room: "crypt",
            cartridge: "tabletop",
            page: "table.html",
            commands: include_str!("tabletop/showcase.jsonl"),
            players: PLAYERS,
        })
        .showcase(Showcase {
            room: "isles",
            cartridge: "route",
            page: "route.html",
            commands: "",
            players: PLAYERS,
        })
        .demo(tabletop::write_campaigns)
}

/// For a command whose events would keep an older binary from loading the room.
fn upgrade_unfinished() -> roomlog::Refusal {
    let message = "that starts once the host's operator has run `upgrade --finish`";
    roomlog::Refusal::new("UpgradeUnfinished", message)
}
