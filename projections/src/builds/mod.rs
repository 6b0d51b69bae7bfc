//! A build is one set of rows for one version of a projection. Several exist at once, and one of
//! each name is live.

pub(crate) mod catalog;
pub(crate) mod lifecycle;
mod lock;
pub(crate) mod purge;
