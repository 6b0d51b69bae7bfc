//! Snapshots, on both backends. The oracle is a replay from the start.

mod cache;
mod damage;
mod lineage;
mod release;
mod support;
