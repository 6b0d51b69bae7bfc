//! What is so in a room, and what each person may see of it. It shares no code with the game or the
//! engine.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::game::{Build, DIGEST_MODULUS, TORCH_REACH};
use crate::process::GM;

#[derive(Default)]
pub struct Facts {
    is_script: bool,
    digested: Vec<u64>,
    torch: Option<u64>,
    said: Vec<String>,
    purses: BTreeMap<String, u64>,
    monsters: BTreeMap<String, Monster>,
    plot: u64,
}

struct Monster {
    cell: u64,
    hp: u64,
}

impl Facts {
    pub fn new(is_script: bool) -> Self {
        Self {
            is_script,
            ..Self::default()
        }
    }

    pub fn learn(&mut self, kind: &str, event: &Value) {
        let text = |field| event[field].as_str().expect("it is text").to_owned();
        let number = |field| event[field].as_u64().expect("it is a number");
        match kind {
            "Added" => {
                self.digested.extend(text("id").bytes().map(u64::from));
                self.digested.push(number("roll"));
            }
            "Paid" => *self.purses.entry(text("actor")).or_default() += 1,
            "Said" => self.said.push(text("id")),
            "TorchMoved" => self.torch = Some(number("cell")),
            "Schemed" => self.plot = number("plot"),
            "Placed" => {
                let monster = Monster {
                    cell: number("cell"),
                    hp: number("hp"),
                };
                self.monsters.insert(text("monster"), monster);
            }
            // The engine's own, for timers.
            _ => {}
        }
    }

    pub fn is_lit(&self, cell: u64) -> bool {
        self.torch
            .is_some_and(|torch| torch.abs_diff(cell) <= TORCH_REACH.into())
    }

    /// All that a player sees of a monster: where it is, if that is lit.
    pub fn sighting_of(&self, monster: &str) -> Option<u64> {
        let cell = self.monsters.get(monster)?.cell;
        self.is_lit(cell).then_some(cell)
    }

    /// It has null for each text, and no explored cells: neither follows from the journal.
    pub fn view(&self, actor: &str, build: Build) -> Value {
        let factor = if self.is_script { Build::Old } else { build }.factor();
        let mut digest = 0;
        for value in &self.digested {
            digest = (digest * factor + value) % DIGEST_MODULUS;
        }

        let mut view = json!({ "digest": digest });
        if actor == GM {
            view["plot"] = self.plot.into();
        }
        if self.is_script {
            return view;
        }

        let own_purse = self
            .purses
            .get(actor)
            .map(|coins| (actor.into(), json!(coins)));
        view["purses"] = Map::from_iter(own_purse).into();
        view["torch"] = self.torch.into();
        view["said"] = Map::from_iter(self.said.iter().map(|id| (id.clone(), Value::Null))).into();
        view["monsters"] = json!({});
        for (name, Monster { cell, hp }) in &self.monsters {
            if actor == GM {
                view["monsters"][name] = json!({ "cell": cell, "hp": hp });
            } else if self.is_lit(*cell) {
                view["monsters"][name] = json!({ "cell": cell });
            }
        }
        view
    }
}
