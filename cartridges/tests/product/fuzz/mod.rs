//! Seeded mutation of what the product writes, fed back to what reads it. `ci/fuzz` runs more
//! cases.

mod anchors;
mod archives;
mod cases;
mod history;
mod messages;
mod mutate;
mod references;
mod seeds;
mod segments;
mod snapshots;
