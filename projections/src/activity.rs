use roomlog_event_store::{Entry, Refusal};

use crate::{AnyRoom, Projection, Rows};

/// The stock projection `activity`: how many events each actor has on each room's current lineage.
#[derive(Debug)]
pub struct Activity;

/// A row of [`Activity`], keyed by the actor.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct ActorActivity {
    /// The actor's id.
    pub actor: String,
    /// Their stored events.
    pub events: u64,
}

impl Projection for Activity {
    const NAME: &'static str = "activity";
    type Source = AnyRoom;
    type Row = ActorActivity;

    fn project((): (), record: &Entry, rows: &mut Rows<ActorActivity>) -> Result<(), Refusal> {
        rows.get_or_insert_with(record.actor, || ActorActivity { actor: record.actor.into(), events: 0 })?.events += 1;
        Ok(())
    }
}
