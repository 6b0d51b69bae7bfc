//! Finding out who is asking: from roomlog's own tokens, a guest's, or a sign-in provider's.
//! Start at [`authenticate`].

pub(super) mod authenticate;
pub(super) mod bearer;
mod claims;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
pub(super) mod guests;
pub(super) mod identity;
mod jwt;
mod key_set;
pub(super) mod provider;
pub(super) mod tokens;
