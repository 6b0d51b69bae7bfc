//! The stock `roomlog` binary.

fn main() -> std::process::ExitCode {
    roomlog_cartridges::app().run()
}
