//! Hearts for four, online.

mod cards;
mod game;
mod ratings;
mod rules;
#[cfg(test)]
mod tests;

fn main() -> std::process::ExitCode {
    let app = roomlog::App::new().cartridge::<game::Hearts>();
    let app = app.ordered_fold::<ratings::Elo>();
    app.public_lookup("leaderboard", ratings::leaderboard).run()
}
