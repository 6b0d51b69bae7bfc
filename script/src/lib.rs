//! Cartridges in JavaScript: one ES module, run by QuickJS, behind the engine's interface.
//!
//! The state is a tree that belongs to Rust, and a script sees it through handles. So an interpreter
//! holds nothing of any room, and all the rooms of a script share a few.
//!
//! It does no I/O, and knows neither databases nor HTTP.

mod adapter;
mod apply;
mod cross_check;
mod decision;
mod declaration;
mod function;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod game;
mod hooks;
mod interpreter;
mod messages;
mod program;
mod read_model;
mod rules;
mod runner;
mod schema;
mod script;
mod spelling;
mod test_file;
mod value;
mod view;

pub use program::{Blocking, Source};
pub use read_model::{Aggregate, Method, ReadModel, RowChanges};
pub use script::{Script, ScriptOptions};
pub use test_file::TestFile;
