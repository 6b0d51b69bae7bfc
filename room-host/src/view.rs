//! A viewer's whole view.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use roomlog_core::disclosure::{Viewer, ViewersFog};
use roomlog_core::{Caller, Connected, Paths, Refusal, Rendered, RoomState, Texts};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

/// A whole view. It derefs to its JSON, and is cheap to clone.
///
/// A client that follows the patches of a declared view never needs it, so that one is made only
/// when it is first used.
#[derive(Clone)]
pub struct View(Arc<Source>);

enum Source {
    Made(Arc<RawValue>),
    Unmade {
        viewable: Viewable,
        caller: Caller,
        fog: Option<Arc<ViewersFog>>,
        made: OnceLock<Result<Arc<RawValue>, Refusal>>,
    },
}

/// What views are made from: a state, the personal texts that it refers to, and who is there. Cheap
/// to clone.
#[derive(Clone, Debug)]
pub(crate) struct Viewable {
    pub state: Arc<RoomState>,
    pub texts: Texts,
    pub connected: Arc<Connected>,
}

impl Viewable {
    /// What someone sees of these places, with the personal texts filled in.
    pub fn render(
        &self,
        paths: &Paths,
        caller: &Caller,
        fog: Option<&ViewersFog>,
    ) -> Result<Rendered, Refusal> {
        let viewer = Viewer::new(caller, fog).among(&self.connected);
        let mut rendered = self.state.view_of(paths, &viewer)?;
        rendered.json = self.texts.resolve_raw(rendered.json);
        Ok(rendered)
    }
}

impl View {
    pub(crate) fn made(json: Arc<RawValue>) -> Self {
        Self(Arc::new(Source::Made(json)))
    }

    pub(crate) fn unmade(viewable: Viewable, caller: Caller, fog: Option<Arc<ViewersFog>>) -> Self {
        Self(Arc::new(Source::Unmade {
            viewable,
            caller,
            fog,
            made: OnceLock::new(),
        }))
    }

    pub(crate) fn is_made(&self) -> bool {
        match &*self.0 {
            Source::Made(_) => true,
            Source::Unmade { made, .. } => made.get().is_some(),
        }
    }

    /// Makes it if need be, which may take long.
    pub(crate) fn make(&self) -> Result<&Arc<RawValue>, Refusal> {
        let (viewable, caller, fog, made) = match &*self.0 {
            Source::Made(json) => return Ok(json),
            Source::Unmade {
                viewable,
                caller,
                fog,
                made,
            } => (viewable, caller, fog, made),
        };
        let make = || {
            let rendered = viewable.render(Paths::all(), caller, fog.as_deref())?;
            Ok(rendered.json.into())
        };
        made.get_or_init(make).as_ref().map_err(Refusal::clone)
    }
}

/// # Panics
///
/// If the cartridge does, in a view that had not been made. Those that a host gives whole are made
/// already.
impl Deref for View {
    type Target = Arc<RawValue>;

    fn deref(&self) -> &Arc<RawValue> {
        self.make().expect("the cartridge can make the view")
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.get())
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("View").field(&self.make()).finish()
    }
}

impl Serialize for View {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = self.make().map_err(serde::ser::Error::custom)?;
        json.serialize(serializer)
    }
}
