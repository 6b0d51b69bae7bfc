//! What a checkout would change, as each GM sees it. A GM may sit at the table, so a preview is the
//! difference between their own two views, and never between the states.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::{Caller, Paths, diff};
use serde_json::value::RawValue;

use crate::messages::Preview;
use crate::view::Viewable;

/// Changes that a preview lists.
const LISTED_CHANGES: usize = 1000;

#[derive(Debug)]
pub(super) struct Previews {
    /// What is the same in all of them.
    pub outline: Preview,
    before: Viewable,
    after: Viewable,
    made: BTreeMap<Caller, Arc<Preview>>,
}

impl Previews {
    pub fn new(outline: Preview, before: Viewable, after: Viewable) -> Self {
        Self {
            outline,
            before,
            after,
            made: BTreeMap::new(),
        }
    }

    pub fn of(&mut self, gm: &Caller) -> Arc<Preview> {
        if let Some(made) = self.made.get(gm) {
            return made.clone();
        }

        let mut changes = diff(&view(&self.before, gm), &view(&self.after, gm), true);
        let count = changes.len();
        changes.truncate(LISTED_CHANGES);
        let preview = Arc::new(Preview {
            diff: changes,
            changes: count,
            ..self.outline.clone()
        });
        self.made.insert(gm.clone(), preview.clone());
        preview
    }
}

/// A view that fails counts as null. A checkout is the way out of such a state.
fn view(viewable: &Viewable, gm: &Caller) -> Box<RawValue> {
    match viewable.render(Paths::all(), gm, None) {
        Ok(rendered) => rendered.json,
        Err(_) => RawValue::NULL.to_owned(),
    }
}
