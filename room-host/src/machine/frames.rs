//! The latest frame of each viewer in the foreground. One person's connections share it.
//!
//! A hand-written view is made whole at each tick, and compared with the last. Of a declared one,
//! only the parts that have changed, or that depend on a change, are made: before and after.

use std::collections::BTreeMap;
use std::sync::Arc;

use roomlog_core::disclosure::ViewersFog;
use roomlog_core::fields::Dependencies;
use roomlog_core::{At, Caller, Connected, Paths, Refusal, Role, Time};
use serde_json::value::RawValue;

use super::fog::Fog;
use super::patches::PatchCache;
use crate::frame::Frame;
use crate::view::{View, Viewable};

type Patch = Option<Arc<RawValue>>;

#[derive(Debug, Default)]
pub(super) struct Frames {
    followers: BTreeMap<Caller, Follower>,
    /// Where the followers were last brought to.
    at: Option<At>,
    /// Who was connected then.
    connected: Arc<Connected>,
    /// Whether any view has asked who is connected.
    shows_presence: bool,
    /// What the followers were shown at `at`, if their views are declared.
    shown: Option<Viewable>,
    dependencies: Dependencies,
    /// The whole views at `at` that are the same for all of a role.
    common_views: BTreeMap<Role, Arc<RawValue>>,
    last_serial: u64,
}

/// A viewer whose frame is kept up to date.
#[derive(Debug)]
struct Follower {
    frame: Arc<Frame>,
    fog: Option<Arc<ViewersFog>>,
}

/// The room as it is to be shown.
pub(super) struct Present<'a> {
    pub at: At,
    pub time: Time,
    pub viewable: Viewable,
    pub fog: &'a mut Fog,
}

impl Present<'_> {
    fn fog_of(&mut self, viewer: &Caller) -> Result<Option<Arc<ViewersFog>>, Refusal> {
        self.fog.of(&self.viewable.state, viewer)
    }

    fn frame(&self, view: View, serial: u64) -> Frame {
        Frame {
            at: self.at,
            time: self.time,
            view,
            serial,
            patch: None,
            is_public: self.viewable.state.cartridge().is_public(),
            earlier_patches: Vec::new(),
        }
    }
}

impl Frames {
    /// Whether the followers have yet to be brought to this position, with these people there.
    pub fn are_behind(&self, at: At, connected: &Arc<Connected>) -> bool {
        !self.followers.is_empty() && !self.are_of(at, connected)
    }

    fn are_of(&self, at: At, connected: &Arc<Connected>) -> bool {
        self.at == Some(at) && (!self.shows_presence || self.connected == *connected)
    }

    /// Brings every follower's frame up to date. One whose view fails is a follower no more.
    pub fn advance(&mut self, present: &mut Present) {
        let connected = &present.viewable.connected;
        let are_current = self.are_of(present.at, connected);
        self.at = Some(present.at);
        self.connected = connected.clone();
        if are_current {
            // The next follower's view may be the first to ask who is there.
            if let Some(shown) = &mut self.shown {
                shown.connected = connected.clone();
            }
            return;
        }
        self.common_views.clear();

        if !present.viewable.state.cartridge().declares_visibility() {
            self.remake_whole(present);
        } else if let Some(shown) = self.shown.replace(present.viewable.clone()) {
            self.remake_parts(&shown, present);
        }
    }

    /// A viewer's frame, after [`advance`](Self::advance). They are a follower from now on.
    pub fn follow(
        &mut self,
        viewer: &Caller,
        present: &mut Present,
    ) -> Result<Arc<Frame>, Refusal> {
        if let Some(follower) = self.followers.get(viewer) {
            return Ok(follower.frame.clone());
        }
        // The last follower may have just been forgotten.
        self.advance(present);

        let fog = present.fog_of(viewer)?;
        let view = self.whole_view(viewer, fog.as_deref(), &present.viewable)?;
        let frame = Arc::new(present.frame(View::made(view), self.next_serial()));
        let follower = Follower {
            frame: frame.clone(),
            fog,
        };
        self.followers.insert(viewer.clone(), follower);
        Ok(frame)
    }

    /// A whole view for someone who asks once.
    pub fn once(&self, viewer: &Caller, present: &mut Present) -> Result<Arc<Frame>, Refusal> {
        let view = match self.followers.get(viewer) {
            Some(follower) if !self.are_behind(present.at, &present.viewable.connected) => {
                follower.frame.view.make()?.clone()
            }
            _ => {
                let fog = present.fog_of(viewer)?;
                let rendered = present
                    .viewable
                    .render(Paths::all(), viewer, fog.as_deref())?;
                rendered.json.into()
            }
        };
        Ok(Arc::new(present.frame(View::made(view), 0)))
    }

    pub fn forget(&mut self, viewer: &Caller) {
        self.followers.remove(viewer);
        if self.followers.is_empty() {
            self.take_all();
        }
    }

    /// Forgets every follower. Returns what they held, to be freed elsewhere.
    pub fn take_all(&mut self) -> Self {
        let none = Self {
            last_serial: self.last_serial,
            ..Self::default()
        };
        std::mem::replace(self, none)
    }

    /// Takes frames that were made ahead of time, for those who are still there.
    pub fn adopt(
        &mut self,
        mut made: Self,
        is_there: impl Fn(&Caller) -> bool,
        at: At,
        time: Time,
    ) {
        made.followers.retain(|viewer, _| is_there(viewer));
        for follower in made.followers.values_mut() {
            let frame = Arc::make_mut(&mut follower.frame);
            frame.at = at;
            frame.time = time;
            frame.serial = self.next_serial();
        }
        // With nobody to make frames for, nothing was shown that a patch could start from.
        let has_shown = made.at.is_some();
        *self = Self {
            at: has_shown.then_some(at),
            last_serial: self.last_serial,
            ..made
        };
    }

    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }

    fn whole_view(
        &mut self,
        viewer: &Caller,
        fog: Option<&ViewersFog>,
        viewable: &Viewable,
    ) -> Result<Arc<RawValue>, Refusal> {
        if let Some(common) = self.common_views.get(&viewer.role) {
            return Ok(common.clone());
        }
        let rendered = viewable.render(Paths::all(), viewer, fog)?;
        self.dependencies.extend(rendered.dependencies);
        self.shows_presence |= rendered.shows_presence;

        let view = Arc::<RawValue>::from(rendered.json);
        if rendered.is_common {
            self.common_views.insert(viewer.role, view.clone());
        }
        Ok(view)
    }

    fn remake_whole(&mut self, present: &mut Present) {
        let mut patches = PatchCache::default();
        for (viewer, last) in std::mem::take(&mut self.followers) {
            let Ok(fog) = present.fog_of(&viewer) else {
                continue;
            };
            let Ok(view) = self.whole_view(&viewer, fog.as_deref(), &present.viewable) else {
                continue;
            };

            let mut frame = present.frame(View::made(view.clone()), last.frame.serial);
            if let Some(patch) = patches.patch(&last.frame.view, &view) {
                frame.serial = self.next_serial();
                let is_shorter = patch.get().len() < view.get().len();
                frame.patch = is_shorter.then_some((last.frame.serial, patch));
            }
            let frame = Arc::new(frame);
            self.followers.insert(viewer, Follower { frame, fog });
        }
    }

    fn remake_parts(&mut self, shown: &Viewable, present: &mut Present) {
        let changes = present.viewable.state.changes(&shown.state);
        let mut outdated = changes.unwrap_or_else(|_| Paths::all().clone());
        let differs =
            |paths: &Paths| present.viewable.state.differs(&shown.state, paths) != Ok(false);
        self.dependencies
            .follow_changes(&outdated.clone(), differs, &mut outdated);

        if shown.connected != present.viewable.connected {
            self.dependencies.follow_presence(&mut outdated);
        }

        let mut followers = Vec::new();
        for (viewer, last) in std::mem::take(&mut self.followers) {
            if let Ok(fog) = present.fog_of(&viewer) {
                self.follow_fog(last.fog.as_deref(), fog.as_deref(), &mut outdated);
                followers.push((viewer, last, fog));
            }
        }
        self.dependencies.forget(&outdated);

        let mut patcher = Patcher {
            outdated: &outdated,
            before: shown,
            after: &present.viewable,
            patches: PatchCache::default(),
            common: BTreeMap::new(),
            shows_presence: false,
        };
        for (viewer, last, fog) in followers {
            let fogs = [last.fog.as_deref(), fog.as_deref()];
            let Ok(patch) = patcher.patch(&viewer, fogs, &mut self.dependencies) else {
                continue;
            };

            let view = View::unmade(present.viewable.clone(), viewer.clone(), fog.clone());
            let mut frame = present.frame(view, last.frame.serial);
            if let Some(patch) = patch {
                frame.serial = self.next_serial();
                frame.patch = Some((last.frame.serial, patch));
                frame.earlier_patches = last.frame.patches_to_keep();
            } else {
                frame.patch = last.frame.patch.clone();
                frame.earlier_patches = last.frame.earlier_patches.clone();
            }
            let frame = Arc::new(frame);
            self.followers.insert(viewer, Follower { frame, fog });
        }
        self.shows_presence |= patcher.shows_presence;
    }

    fn follow_fog(&self, old: Option<&ViewersFog>, new: Option<&ViewersFog>, outdated: &mut Paths) {
        match (old, new) {
            (None, None) => {}
            (Some(old), Some(new)) if std::ptr::eq(old, new) || old == new => {}
            (Some(old), Some(new)) => {
                let lost = old.visible.without(&new.visible);
                let gained = new.visible.without(&old.visible);
                self.dependencies.follow_fog(&lost.union(&gained), outdated);
            }
            _ => outdated.merge(Paths::all()),
        }
    }
}

/// Makes each viewer's patch of the outdated parts.
struct Patcher<'a> {
    outdated: &'a Paths,
    before: &'a Viewable,
    after: &'a Viewable,
    patches: PatchCache,
    /// The patches that are the same for all of a role.
    common: BTreeMap<Role, Patch>,
    shows_presence: bool,
}

impl Patcher<'_> {
    fn patch(
        &mut self,
        viewer: &Caller,
        [fog_before, fog_after]: [Option<&ViewersFog>; 2],
        dependencies: &mut Dependencies,
    ) -> Result<Patch, Refusal> {
        if self.outdated.is_empty() {
            return Ok(None);
        }
        if let Some(common) = self.common.get(&viewer.role) {
            return Ok(common.clone());
        }

        let before = self.before.render(self.outdated, viewer, fog_before)?;
        let after = self.after.render(self.outdated, viewer, fog_after)?;
        dependencies.extend(after.dependencies);
        self.shows_presence |= after.shows_presence;

        let patch = self.patches.patch(&before.json.into(), &after.json.into());
        if before.is_common && after.is_common {
            self.common.insert(viewer.role, patch.clone());
        }
        Ok(patch)
    }
}
