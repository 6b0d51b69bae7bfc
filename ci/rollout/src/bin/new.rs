//! The build to release: another state, a new version of `Spent`, and a new type.

use roomlog::App;

rollout::ledger! {
    mod new, version 2,
    state { spent: u64, earned: u64, taxed: u64 }
    events { Earned { coins: u64 }, Spent { coins: u64, on: Option<String> }, Taxed { coins: u64 } }
    fold |ledger| {
        Event::Earned { coins } => ledger.earned += coins,
        Event::Spent { coins, .. } => ledger.spent += coins,
        Event::Taxed { coins } => ledger.taxed += coins,
    }
    upcasters |upcasters| upcasters
        .rename("Tipped", 1, ("Earned", 1), |tip: roomlog::serde_json::Value| tip)
        .revise("Spent", 1, |spent: roomlog::serde_json::Value| spent)
}

fn main() -> std::process::ExitCode {
    App::new()
        .cartridge::<new::Ledger>()
        .projection::<rollout::Totals<new::Ledger, 2>>()
        .run()
}
