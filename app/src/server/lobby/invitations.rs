//! An invitation is a room's name and a time, signed with the database's key. Nothing is stored.

use std::time::Duration;

use roomlog_core::{Code, Refusal, Time};
use roomlog_event_store::Store;
use sha2::{Digest, Sha256};

pub(in crate::server) const USUAL_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// There is a limit because an invitation cannot be withdrawn.
pub(in crate::server) const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(in crate::server) fn issue(store: &Store, room: &str, expires: Time) -> String {
    let expires = expires.micros().to_string();
    let signature = store.position_key().derive(&["invitation", room, &expires]);
    format!("{expires}-{signature}")
}

/// The room is not looked at, so a refusal does not say whether there is one.
pub(in crate::server) fn check(store: &Store, room: &str, invitation: &str) -> Result<(), Refusal> {
    let (micros, _) = invitation.split_once('-').unwrap_or_default();
    let expires = Time::from_micros(micros.parse().unwrap_or_default());

    // Comparing digests takes a time that says nothing of the signature.
    if Sha256::digest(invitation) != Sha256::digest(issue(store, room, expires)) {
        return Err(Refusal::new(
            Code::Forbidden,
            "that is no invitation to this room",
        ));
    }
    if expires <= store.now() {
        return Err(Refusal::new(Code::Forbidden, "the invitation has expired"));
    }
    Ok(())
}
