//! Who is asking.

pub(super) mod authenticate;
pub(super) mod bearer;
mod claims;
pub(super) mod identity;
pub(super) mod tokens;
