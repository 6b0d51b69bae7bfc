//! The stock cartridges. They use nothing that the `roomlog` crate does not export.

pub mod document;
pub mod route;
pub mod tabletop;

use roomlog::App;

/// The stock binary's cartridges, read models and demo.
pub fn app() -> App {
    App::new()
        .cartridge::<document::Document>()
        .cartridge::<tabletop::Tabletop>()
        .projection::<tabletop::CombatLog>()
        .projection::<tabletop::DiceStats>()
        .cartridge::<route::Race>()
        .projection::<route::RouteHistory>()
        .demo(tabletop::write_campaigns)
}
