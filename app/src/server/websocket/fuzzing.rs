//! What `ci/fuzz-targets` needs of this module's private parsers.

use axum::extract::Request;
use axum::response::Response;
use roomlog_core::Refusal;

use super::frames::ReadState;

/// The answer to an opening handshake.
pub fn handshake(request: &Request) -> Result<Response, Refusal> {
    super::handshake::accept(request)
}

/// The data frames that are counted in a stream which comes in these pieces, and their bytes.
pub fn count_frames<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> (usize, usize) {
    let mut state = ReadState::default();
    for mut piece in pieces {
        while !piece.is_empty() {
            piece = &piece[state.advance(piece)..];
        }
    }
    (state.message.frames, state.message.bytes)
}
