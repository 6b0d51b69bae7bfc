//! Who is on the table, and what they carry.

use roomlog::Refusal;
use roomlog::store::check_name;
use roomlog::store::text::excerpt;

use super::conditions::cancel_expiry;
use super::decision::Decision;
use super::limits::{self, check_creature_id, check_label, check_range};
use crate::tabletop::creature::Side;
use crate::tabletop::event::Event;
use crate::tabletop::map::Cell;
use crate::tabletop::refusals::creature_exists;

/// The fields of the command `AddCreature`.
pub struct NewCreature {
    pub id: String,
    pub name: String,
    pub side: Side,
    pub player: Option<String>,
    pub max_hp: u32,
    pub armour: u32,
    pub cell: Cell,
    pub hidden: bool,
}

pub fn add_creature(decision: &mut Decision, new: NewCreature) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_creature_id(&new.id)?;
    check_label("name", &new.name)?;
    if let Some(player) = &new.player {
        check_name("player", player)?;
    }
    check_range("max_hp", new.max_hp, limits::HIT_POINTS)?;
    check_range("armour", new.armour, limits::ARMOUR)?;

    if decision.state.creatures.contains(&new.id) {
        return Err(creature_exists(&new.id));
    }
    let map = decision.state.map.get();
    if map.is_drawn() {
        map.check_cell(new.cell)?;
    }

    decision.emit(Event::CreatureAdded {
        creature: new.id.clone(),
        name: new.name,
        side: new.side,
        player: new.player,
        max_hp: new.max_hp,
        armour: new.armour,
        cell: new.cell,
    });
    if new.hidden {
        decision.emit(Event::HiddenSet {
            creature: new.id,
            hidden: true,
        });
    }
    Ok(())
}

pub fn set_player(
    decision: &mut Decision,
    creature: String,
    player: Option<String>,
) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    if let Some(player) = &player {
        check_name("player", player)?;
    }
    decision.emit(Event::PlayerSet { creature, player });
    Ok(())
}

pub fn remove_creature(decision: &mut Decision, creature: String) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;

    let removed = decision.state.read_creature(&creature)?;
    for &condition in removed.conditions() {
        cancel_expiry(decision, &creature, condition);
    }
    decision.emit(Event::CreatureRemoved { creature });
    Ok(())
}

pub fn give_item(
    decision: &mut Decision,
    creature: String,
    item: String,
    count: u32,
) -> Result<(), Refusal> {
    decision.caller().must_be_gm()?;
    check_label("item", &item)?;
    check_range("count", count, limits::ITEMS_GIVEN)?;

    let receiver = decision.state.read_creature(&creature)?;
    let fits = match receiver.inventory_at(&item) {
        Some(held) => held.checked_add(count).is_some(),
        None => receiver.inventory().len() < limits::MOST_ITEM_KINDS,
    };
    if !fits {
        return Err(Refusal::new(
            "InventoryFull",
            format_args!("{} cannot carry that", excerpt(&creature)),
        ));
    }

    decision.emit(Event::ItemGained {
        creature,
        item,
        count,
    });
    Ok(())
}
