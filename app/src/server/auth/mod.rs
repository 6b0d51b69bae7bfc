//! Who is asking.

pub(super) mod authenticate;
pub(super) mod bearer;
mod claims;
pub(super) mod guests;
pub(super) mod identity;
mod jwt;
mod key_set;
pub(super) mod provider;
pub(super) mod tokens;
