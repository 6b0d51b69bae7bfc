//! A room's shared documents, each a log of updates whose bytes mean nothing here.

mod hosts;
mod logs;
mod removal;
mod whole;

pub use hosts::DocumentHosts;
pub use logs::{DocumentEnd, DocumentLogs, DocumentUpdate, DocumentWrite};
pub(crate) use removal::{delete_document_rows, fence};
pub use whole::{DocumentName, Documents, StoredDocument};
