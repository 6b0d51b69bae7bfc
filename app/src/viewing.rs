//! Someone's view at any position, for an auditor who asks what they knew.

use roomlog_core::disclosure::Viewer;
use roomlog_core::{At, Caller, Head, Refusal, Result, RoomState, check_name};
use roomlog_event_store::Store;
use roomlog_room_host::machine::fog_with_memory;
use serde_json::value::RawValue;

/// A role that has a view.
#[derive(
    Clone, Copy, Debug, Default, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ViewerRole {
    #[default]
    Player,
    Gm,
}

/// Whose view is asked for, if anyone's.
pub(crate) fn viewer(
    actor: Option<&str>,
    role: Option<ViewerRole>,
) -> Result<Option<Caller>, Refusal> {
    let Some(actor) = actor else {
        return match role {
            Some(_) => Err(Refusal::invalid("`role` needs `as`")),
            None => Ok(None),
        };
    };
    check_name("actor", actor)?;
    Ok(Some(match role.unwrap_or_default() {
        ViewerRole::Player => Caller::player(actor),
        ViewerRole::Gm => Caller::gm(actor),
    }))
}

/// The view of `state`, which is the room's at `at`, with its personal texts filled in.
///
/// What a player has explored has no history, so it is shown only at the head.
pub(crate) async fn view(
    store: &Store,
    head: &Head,
    at: At,
    state: &RoomState,
    viewer: &Caller,
    visibility_budget: usize,
) -> Result<Box<RawValue>> {
    let room = &head.room;
    let fog = if at == head.at {
        let mut blobs = store.blobs().of_rooms(&[room.key], None).await?;
        let blobs = blobs.pop().unwrap_or_default();
        fog_with_memory(state, viewer, blobs, visibility_budget)?
    } else {
        state.fog_without_memory(viewer)?
    };

    let view = state.view(&Viewer::new(viewer, fog.as_ref()))?;
    store.texts().resolve(room.key, view).await
}
