mod game;
mod sixes;
#[cfg(test)]
mod tests;

fn main() -> std::process::ExitCode {
    roomlog::App::new().cartridge::<game::Game>().projection::<sixes::Sixes>().run()
}
