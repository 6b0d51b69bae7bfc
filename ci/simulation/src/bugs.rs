//! Bugs to plant, so as to see that each check can fail. Most are edits of the real SQL.

use std::sync::OnceLock;

use crate::mix::Ingredient;

/// It is the process's, since the rules of a game can be given nothing.
static PLANTED: OnceLock<Bug> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// An append does not check its writer's epoch
    NoEpochCheck,
    /// An append does not look for its command id
    NoDeduplication,
    /// An append does not look for its command id among the sealed
    SealedIdsForgotten,
    /// A commit that is still on its way is reported as failed
    LateCommitDenied,
    /// A host goes by its own wall clock
    OwnClock,
    /// A branch is given its parent's snapshot from after the fork
    SnapshotPastFork,
    /// A mark shows the monsters in the fog
    SeenThroughFog,
    /// A refusal tells a hidden monster from none
    SecretInRefusal,
    /// Players are taken for GMs, and so get positions that count hidden events
    PlainPositions,
    /// A patch is made from the very view that it leads to
    PatchOfNoChange,
    /// A checkout's preview leaves out a change
    PreviewIncomplete,
    /// Players explore a cell that is dark
    ExploredInTheDark,
    /// What players explore is not stored
    ExploredNotStored,
    /// A decision does not read what it rests on
    UnwatchedPremise,
    /// A decision reads more than it rests on
    NeedlessPremise,
    /// No host looks for the timers of sleeping rooms
    TimersNotScanned,
    /// A timer fires in half its time
    TimerEarly,
    /// A timer has its effect twice
    TimerTwice,
    /// Hosts keep the database awake for good
    NeverSleeps,
    /// A row's change is not queued for the totals
    ChangeNotQueued,
    /// A delivery that failed counts as done
    FailedDeliverySkipped,
    /// Trimming takes entries from the middle of the feed
    FeedTrimmedInside,
    /// Archiving does not notice an append since it wrote the file
    ArchiveMissesAppend,
    /// Erasing leaves the text
    TextNotErased,
    /// Someone else's texts are erased too
    OthersErased,
    /// Deleting leaves the room's snapshots
    SnapshotsNotDeleted,
    /// A document's update is confirmed, and not stored
    UpdateNotStored,
    /// Hosts do not tell each other of a document's edits
    NoRelay,
    /// A script keeps a count in a variable of its module
    ScriptKeepsVariable,
}

impl Bug {
    pub fn plant(self) {
        PLANTED.set(self).expect("a run has one bug");
    }

    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(&self)
    }

    /// What a run must have for this to show.
    pub fn needs(self) -> &'static [Ingredient] {
        use Ingredient::*;
        match self {
            Self::NoEpochCheck => &[UnheardHosts, CutOffs],
            Self::NoDeduplication
            | Self::PlainPositions
            | Self::NeverSleeps
            | Self::PatchOfNoChange => &[],
            Self::SealedIdsForgotten => &[Sealing],
            Self::LateCommitDenied => &[LateStatements],
            Self::OwnClock => &[WrongClocks],
            Self::SnapshotPastFork | Self::PreviewIncomplete => &[Checkouts],
            Self::SeenThroughFog | Self::ExploredInTheDark | Self::ExploredNotStored => &[Fog],
            Self::SecretInRefusal => &[Fog, Twin],
            Self::UnwatchedPremise | Self::NeedlessPremise => &[Fog, Intents],
            Self::TimersNotScanned | Self::TimerEarly | Self::TimerTwice => &[Timers],
            Self::ChangeNotQueued => &[Workers],
            Self::FailedDeliverySkipped => &[Workers, Subscription],
            Self::FeedTrimmedInside => &[Workers, Trimming, Script, Crashes],
            Self::ArchiveMissesAppend => &[Archiving, DelayedStatements],
            Self::TextNotErased | Self::OthersErased => &[Erasure],
            Self::SnapshotsNotDeleted => &[Deletion],
            Self::UpdateNotStored | Self::NoRelay => &[Documents],
            Self::ScriptKeepsVariable => &[Script],
        }
    }

    /// Each is a piece of a statement, and what it becomes.
    fn edits(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::NoEpochCheck => &[("AND r.epoch = h.epoch", "")],
            Self::NoDeduplication => &[
                ("UNIQUE INDEX roomlog_commands", "INDEX roomlog_commands"),
                ("old.command = new.command", "false"),
            ],
            Self::SealedIdsForgotten => &[("new.fingerprint) > 0", "new.fingerprint) < 0")],
            Self::ExploredNotStored => {
                &[("WHERE roomlog_blobs.bytes <> excluded.bytes", "WHERE false")]
            }
            Self::TimersNotScanned => &[("next_due IS NOT NULL AND", "false AND")],
            Self::ChangeNotQueued => &[(
                "INSERT INTO roomlog_part_changes",
                "EXPLAIN INSERT INTO roomlog_part_changes",
            )],
            Self::FeedTrimmedInside => &[
                ("AND feed < $2\n", "AND $2 = $2\n"),
                (
                    "DELETE FROM roomlog_feed WHERE part = $1 AND feed <= $2",
                    "DELETE FROM roomlog_feed WHERE part = $1 AND feed < $2 AND feed > (
                        SELECT min(feed) FROM roomlog_cursors WHERE part = $1)",
                ),
            ],
            Self::ArchiveMissesAppend => &[(
                "WHERE part = $1 AND room = $2 AND epoch = $3 AND position = $4 AND archived = 0",
                "WHERE part = $1 AND room = $2 AND $3 + $4 >= 0 AND archived = 0",
            )],
            Self::TextNotErased => &[("SET salt = NULL, value = NULL", "SET salt = salt")],
            Self::SnapshotsNotDeleted => &[(
                "DELETE FROM roomlog_snapshots",
                "EXPLAIN DELETE FROM roomlog_snapshots",
            )],
            Self::UpdateNotStored => &[
                ("SET mark = $5", "SET mark = mark + 0 * $5"),
                (
                    "INSERT INTO roomlog_document_updates",
                    "EXPLAIN INSERT INTO roomlog_document_updates",
                ),
            ],
            _ => &[],
        }
    }
}

/// The statement as the planted bug has it.
pub fn edited(mut statement: String) -> String {
    for (piece, replacement) in PLANTED.get().map_or(&[][..], |bug| bug.edits()) {
        statement = statement.replace(piece, replacement);
    }
    statement
}
