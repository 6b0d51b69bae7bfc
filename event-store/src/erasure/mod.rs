//! Erasing a subject's personal texts, and keeping them from coming back.
//!
//! An erasure is recorded first. From then on, every write drops the subject's texts that are older
//! than it. Then the stored texts are set to null a few at a time, so that no room waits long.

mod erased_texts;
mod erasures;
mod log;
mod text_page;
mod texts;

pub use erased_texts::ErasedTexts;
pub use erasures::Erasures;
pub use log::RecordedErasure;
pub use text_page::TextPage;
