//! What keeps one client from crowding out the others. Past its [`quotas`] an actor is refused; in
//! the [`queues`], and for [`large_messages`], it waits. Connections take [`slots`] before their
//! actor is known.

pub(super) mod allowance;
pub(super) mod guest_rate;
pub(super) mod large_messages;
pub(super) mod per_actor;
pub(super) mod queues;
pub(super) mod quotas;
pub(super) mod slots;
