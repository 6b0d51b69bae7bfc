//! The example that ends each command's `--help`.

use std::path::PathBuf;

/// Every command, and every group of commands, gives this to clap as its `after_help`.
pub(super) fn example(arguments: &str) -> String {
    format!("Example:\n  {} {arguments}", program())
}

/// The name that this binary was started by: each game has its own.
pub(super) fn program() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = path.file_stem().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
