//! Who is on the table, and what they carry.

use roomlog::Refusal;
use roomlog::store::check_name;
use roomlog::store::text::excerpt;

use super::{Decision, limits};
use crate::tabletop::Event;
use crate::tabletop::fold::creature_exists;

impl Decision<'_, '_> {
    pub fn check_newcomer(
        &self,
        id: &str,
        name: &str,
        player: Option<&str>,
        max_hp: u32,
        armour: u32,
    ) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::creature_id(id)?;
        limits::label("name", name)?;
        player.map_or(Ok(()), |player| check_name("player", player))?;
        limits::within("max_hp", max_hp, limits::HIT_POINTS)?;
        limits::within("armour", armour, limits::ARMOUR)?;
        if self.table.creatures.contains(id) {
            return Err(creature_exists(id));
        }
        Ok(())
    }

    pub fn remove_creature(&mut self, creature: String) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        for condition in &self.table.creature(&creature)?.conditions {
            self.cancel_expiry(&creature, *condition);
        }
        self.events.push(Event::CreatureRemoved { creature });
        Ok(())
    }

    pub fn give_item(&mut self, creature: String, item: String, count: u32) -> Result<(), Refusal> {
        self.context.caller().must_be_gm()?;
        limits::label("item", &item)?;
        limits::within("count", count, limits::ITEMS_GIVEN)?;
        let inventory = &self.table.creature(&creature)?.inventory;
        let fits = match inventory.get(&item) {
            Some(held) => held.checked_add(count).is_some(),
            None => inventory.len() < limits::MOST_ITEM_KINDS,
        };
        if !fits {
            return Err(Refusal::new(
                "InventoryFull",
                format_args!("{} cannot carry that", excerpt(&creature)),
            ));
        }
        self.events.push(Event::ItemGained {
            creature,
            item,
            count,
        });
        Ok(())
    }
}
