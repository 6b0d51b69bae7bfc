//! Reading spans of records, a page at a time.

mod source;
mod stream;
mod text_bytes;

pub use stream::Pages;
