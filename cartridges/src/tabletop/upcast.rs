//! The older versions of the events.

use roomlog::Upcasters;
use roomlog::serde_json::{Value, json};

use super::event::DamageKind;
use super::map::Cell;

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
        .revise("Moved", 1, moved_v1_to_v2)
        .revise("Damaged", 1, damaged_v1_to_v2)
        .revise("Damaged", 2, damaged_v2_to_v3);
}

fn moved_v1_to_v2(old: MovedV1) -> Value {
    let to = Cell { x: old.x, y: old.y };
    json!({ "creature": old.creature, "to": to })
}

fn damaged_v1_to_v2(old: DamagedV1) -> DamagedV2 {
    DamagedV2 {
        target: old.target,
        amount: old.amount,
        kind: DamageKind::Unspecified,
    }
}

fn damaged_v2_to_v3(old: DamagedV2) -> Value {
    json!({
        "target": old.target,
        "amount": old.amount,
        "kind": old.kind,
        "by": null,
    })
}
