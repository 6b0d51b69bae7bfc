//! Rooms' shared documents.

mod editor;
mod guards;
mod lifetime;
mod merging;
mod rules;

pub use self::editor::Editor;
use crate::support::*;

/// A player's token.
fn player(database: &TestDatabase, actor: &str) -> String {
    token(&stock(database.location()), actor, "player", "")
}

/// The text of a document, as someone gets it who has never had it.
#[track_caller]
fn stored_text(host: &Served, path: &str, token: &str) -> String {
    Editor::open(host, path, token).sync()
}

/// Writes, and waits until that is stored.
#[track_caller]
pub fn written(host: &Served, path: &str, token: &str, words: &str) -> Editor {
    let mut editor = Editor::open(host, path, token);
    editor.write(words);
    editor.sync();
    editor
}

#[track_caller]
pub fn clear(host: &Served, path: &str, token: &str) {
    let path = format!("/v1/rooms/{}", path.replace('/', "/documents/"));
    let reply = host.try_send("DELETE", &path, token, "", "").unwrap();
    assert_eq!(reply.status, 204, "{}", reply.text);
}
