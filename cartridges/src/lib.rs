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
        .projection::<route::RouteResults>()
        .totals::<route::RouteLeaders>()
        .totals::<route::RouteDaily>()
        .lookup("next_round", route::look_up_next_round)
        .lookup("leaderboard", route::look_up_leaderboard)
        .lookup("daily_leaderboard", route::look_up_daily_leaderboard)
        .assets(embed![
            "seat.js",
            "route.html",
            "route.css",
            "route.js",
            "route-chart.js",
            "route-form.js"
        ])
        .assets(embed![
            "route-harbours.svg",
            "route-peaks.svg",
            "route-ruins.svg"
        ])
        .assets(embed![
            "table.html",
            "table.css",
            "table.js",
            "table-map.js",
            "table-notes.js",
            "table-timeline.js"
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
