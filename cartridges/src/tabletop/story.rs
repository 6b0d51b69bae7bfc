//! The fight as a story. Each person is told only of the creatures that they saw at the time.

use std::collections::{BTreeSet, VecDeque};

use roomlog::{Viewer, Watched};

/// Deeds go when the log's lines around them do. Only finishing blows, which add no line, can come
/// to this many.
const MOST_DEEDS: usize = 500;

/// What goes between the log's lines.
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub struct Story {
    /// Those that the log has ever had.
    lines: u64,
    deeds: VecDeque<Deed>,
}

#[roomlog::state]
#[derive(PartialEq, Eq)]
struct Deed {
    /// The lines that came before it.
    after: u64,
    kind: DeedKind,
    by: Option<Figure>,
    targets: Vec<Target>,
}

/// What was done.
#[roomlog::state]
#[derive(Copy, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "they are the commands' names")]
pub enum DeedKind {
    Attack,
    Blast,
    Finish,
    Heal,
}

#[roomlog::state]
#[derive(PartialEq, Eq)]
pub(super) struct Target {
    pub figure: Figure,
    pub amount: Option<u32>,
    pub dies: bool,
}

/// A creature, as it was seen then.
#[roomlog::state]
#[derive(PartialEq, Eq)]
pub(super) struct Figure {
    pub name: String,
    pub witnesses: Witnesses,
}

/// The players who saw something.
#[roomlog::state]
#[derive(Default, PartialEq, Eq)]
pub(super) struct Witnesses {
    pub party: bool,
    /// The actors for whom it is the other way round.
    pub except: BTreeSet<String>,
}

impl Figure {
    fn name_for(&self, viewer: &Viewer) -> Option<String> {
        let Witnesses { party, except } = &self.witnesses;
        // Players share a patch for as long as nothing has asked who they are.
        let is_exception = || !except.is_empty() && except.contains(viewer.actor.as_str());
        let has_seen = viewer.is_gm() || *party != is_exception();
        has_seen.then(|| self.name.clone())
    }
}

/// The story, as one person knows it.
#[roomlog::data]
pub struct StoryView {
    /// The lines that the log has ever had. It shows the last of them.
    pub lines: u64,
    /// Oldest first.
    pub deeds: Vec<DeedView>,
}

/// Something that happened to creatures whom the viewer saw.
#[roomlog::data]
pub struct DeedView {
    /// It comes after this many of the log's lines.
    pub after: u64,
    /// What was done.
    pub kind: DeedKind,
    /// The name of the creature that did it; null if the viewer saw none.
    pub by: Option<String>,
    /// To whom.
    pub targets: Vec<TargetView>,
}

/// What a deed did to one creature.
#[roomlog::data]
pub struct TargetView {
    /// The creature's.
    pub name: String,
    /// The damage or healing; null for a miss or a finishing blow.
    pub amount: Option<u32>,
    /// Whether it died of it.
    pub dies: bool,
}

impl Story {
    /// The log has a new line, and keeps only the last `kept`.
    pub(super) fn count_line(&mut self, kept: usize) {
        self.lines += 1;
        let dropped = self.lines.saturating_sub(kept as u64);
        if dropped > 0 {
            self.deeds.retain(|deed| deed.after > dropped);
        }
    }

    pub(super) fn tell(&mut self, kind: DeedKind, by: Option<Figure>, targets: Vec<Target>) {
        if self.deeds.len() == MOST_DEEDS {
            self.deeds.pop_front();
        }
        self.deeds.push_back(Deed {
            after: self.lines,
            kind,
            by,
            targets,
        });
    }

    pub(super) fn view(story: &Watched<Self>, viewer: &Viewer) -> StoryView {
        let story = story.get();
        let deeds = story.deeds.iter().filter_map(|deed| deed.view(viewer));
        StoryView {
            lines: story.lines,
            deeds: deeds.collect(),
        }
    }
}

impl Deed {
    fn view(&self, viewer: &Viewer) -> Option<DeedView> {
        let seen = |target: &Target| {
            Some(TargetView {
                name: target.figure.name_for(viewer)?,
                amount: target.amount,
                dies: target.dies,
            })
        };
        let targets: Vec<_> = self.targets.iter().filter_map(seen).collect();
        if targets.is_empty() {
            return None;
        }
        Some(DeedView {
            after: self.after,
            kind: self.kind,
            by: self.by.as_ref().and_then(|by| by.name_for(viewer)),
            targets,
        })
    }
}
