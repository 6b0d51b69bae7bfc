use roomlog::{Context, Entities, Fold, Refusal, Rules, Snapshot, Viewer};

#[roomlog::state]
#[derive(Default)]
pub struct Game {
    pub scores: Entities<u32>,
    pub best: u32,
}
#[roomlog::data]
pub enum Command {
    Roll,
}
#[roomlog::data]
pub enum Event {
    Rolled { player: String, dice: Vec<u32> },
}
impl Fold for Game {
    const NAME: &str = "dice";
    type Event = Event;
    fn upcasters(upcasters: &mut roomlog::Upcasters) {
        use roomlog::serde_json::{Value, json};
        upcasters.revise("Rolled", 1, |old: Value| json!({ "player": old["player"], "dice": [old["pips"]] }));
    }
    fn apply(&mut self, Event::Rolled { player, dice }: Event) -> Result<(), Refusal> {
        *self.scores.get_or_insert_with(&player, || 0) += dice.iter().sum::<u32>();
        self.best = self.best.max(dice.iter().sum());
        Ok(())
    }
}
impl Snapshot for Game {
    const SCHEMA_VERSION: u32 = 2;
    const FIXTURES: &[&str] = &[include_str!("friday.jsonl")];
}
impl Rules for Game {
    type Command = Command;
    type View = Self;
    fn decide(&self, _: Command, context: &mut Context<Self>) -> Result<Vec<Event>, Refusal> {
        let player = context.caller().actor.to_string();
        if self.scores.get(&player).is_some_and(|score| *score >= 100) {
            return Err(Refusal::new("Finished", "you have reached 100"));
        }
        Ok(vec![Event::Rolled { player, dice: vec![context.roll(6), context.roll(6)] }])
    }
    fn view(&self, _: &Viewer) -> Self {
        self.clone()
    }
}
