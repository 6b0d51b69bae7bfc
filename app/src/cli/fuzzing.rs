//! What `ci/fuzz-targets` needs of this module's private parsers.

use clap::Parser;

/// Whether these words are a command line. It runs nothing.
pub fn is_command_line<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    let words = std::iter::once("roomlog").chain(words);
    super::Cli::try_parse_from(words).is_ok()
}
