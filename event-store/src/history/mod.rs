//! History files: JSON Lines, one record a line. `docs/formats.md` describes them.

mod entity_names;
mod export;
mod fold;
mod import;
mod line;
mod reader;

pub use export::{LineFormat, export, export_as, history_line};
pub use fold::fold_history;
pub use import::{Imported, import, import_as_rows};
pub use line::{ExportedRecord, exported_record, has_personal_text};
