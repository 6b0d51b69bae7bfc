//! The older versions of the events.

use roomlog::Upcasters;
use roomlog::serde_json::json;

use super::{Cell, DamageKind};

#[roomlog::data]
pub(super) struct MovedV1 {
    pub creature: String,
    pub x: u16,
    pub y: u16,
}

#[roomlog::data]
pub(super) struct DamagedV1 {
    pub target: String,
    pub amount: u32,
}

#[roomlog::data]
struct DamagedV2 {
    target: String,
    amount: u32,
    kind: DamageKind,
}

pub(super) fn register(upcasters: &mut Upcasters) {
    upcasters
        .revise(
            "Moved",
            1,
            |MovedV1 { creature, x, y }| json!({ "creature": creature, "to": Cell { x, y } }),
        )
        .revise("Damaged", 1, |DamagedV1 { target, amount }| DamagedV2 {
            target,
            amount,
            kind: DamageKind::Unspecified,
        })
        .revise(
            "Damaged",
            2,
            |DamagedV2 {
                 target,
                 amount,
                 kind,
             }| {
                json!({ "target": target, "amount": amount, "kind": kind, "by": null })
            },
        );
}
