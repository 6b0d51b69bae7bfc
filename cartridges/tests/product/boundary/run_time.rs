//! A cartridge that is made from data at run time. No Rust type knows its state, events or
//! commands.

use std::sync::Arc;

use roomlog::disclosure::{Loss, Sight};
use roomlog::schemars::json_schema;
use roomlog::serde_json::value::RawValue;
use roomlog::serde_json::{self, Value, json};
use roomlog::{Caller, Refusal, Store, Time, Viewer};
use roomlog_core::cartridge::{
    Adapter, Decision, DecisionContext, EntityValues, Game, GameView, Manifest, Schemas,
    SnapshotBytes, SnapshotFormat, Touches, UpcastStep, Versions, Visibility,
};
use roomlog_core::{Cartridge, Event, NewEvent, Paths, Reads};
use smol_str::SmolStr;
use test_support::{TestDatabase, on_both_backends};

use super::{at, host, import, raw, snapshots};

on_both_backends!(it_is_imported_hosted_snapshotted_checked_out_and_explained);

/// Each event adds its number to the counter that it names. Each command gives one event.
const DEFINITION: &str = r#"{
    "name": "counters",
    "version": "1.0.0",
    "events": { "Raised": 1, "Lowered": -1 },
    "renamed": { "Bumped": "Raised" },
    "commands": { "Raise": "Raised", "Lower": "Lowered" }
}"#;

struct Interpreter {
    manifest: Manifest,
    definition: Arc<Value>,
}

#[derive(Clone)]
struct Counters {
    state: Value,
    definition: Arc<Value>,
}

fn load(text: &str) -> Cartridge {
    let definition: Value = serde_json::from_str(text).unwrap();
    let names = |section: &str| definition[section].as_object().unwrap().keys();
    let renames = names("renamed").map(|old| UpcastStep {
        kind: old.into(),
        from: 1,
        target: Some((definition["renamed"][old].as_str().unwrap().into(), 1)),
    });
    let manifest = Manifest {
        name: definition["name"].as_str().unwrap().into(),
        version: definition["version"].as_str().unwrap().into(),
        artefacts: Vec::new(),
        events: Versions::new(names("events").map(String::as_str), renames.collect()).unwrap(),
        commands: Versions::new(names("commands").map(String::as_str), Vec::new()).unwrap(),
        snapshot: SnapshotFormat::new(1, vec!["state: JSON".into()]),
        visibility: Visibility::HandWritten,
        fixtures: Vec::new(),
        script: None,
        lobby: Default::default(),
    };
    Cartridge::new(Interpreter {
        manifest,
        definition: Arc::new(definition),
    })
    .unwrap()
}

fn counter_in(json: &str) -> Result<String, Refusal> {
    let fields: Value = serde_json::from_str(json).map_err(Refusal::invalid)?;
    Ok(fields["counter"]
        .as_str()
        .ok_or("it names no counter")?
        .into())
}

impl Adapter for Interpreter {
    fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn schemas(&self) -> Schemas {
        let any = json_schema!({});
        Schemas {
            events: any.clone(),
            commands: any.clone(),
            views: any,
        }
    }

    fn new_game(&self) -> Box<dyn Game> {
        Box::new(Counters {
            state: json!({}),
            definition: self.definition.clone(),
        })
    }

    fn restore_game(&self, snapshot: &[u8]) -> Result<Box<dyn Game>, Refusal> {
        let state = serde_json::from_slice(snapshot).map_err(Refusal::invalid)?;
        Ok(Box::new(Counters {
            state,
            definition: self.definition.clone(),
        }))
    }

    fn upcast_event(&self, event: Event) -> Result<Vec<NewEvent>, Refusal> {
        let kind = self.definition["renamed"][event.kind].as_str().unwrap();
        Ok(vec![NewEvent {
            kind: kind.into(),
            data: event.data.into(),
        }])
    }

    fn upcast_command(&self, _: Event) -> Result<NewEvent, Refusal> {
        unreachable!("every command is at its first version")
    }

    fn normalise_command(&self, _: &str, fields: &str) -> Result<String, Refusal> {
        Ok(json!({ "counter": counter_in(fields)? }).to_string())
    }

    fn describe_loss(&self, _: Option<Loss>) -> String {
        unreachable!("it has no fog")
    }
}

impl Game for Counters {
    fn fold(
        &mut self,
        events: &[Event],
        _: roomlog::RulesVersion,
        touches: &mut Touches,
    ) -> Result<(), Refusal> {
        for event in events {
            let kind = self.definition["renamed"][event.kind]
                .as_str()
                .unwrap_or(event.kind);
            let step = self.definition["events"][kind]
                .as_i64()
                .ok_or("no such event")?;
            let counter = counter_in(event.data)?;
            let count = self.state[&counter].as_i64();
            touches.touch(&counter);
            self.state[counter] = json!(count.unwrap_or(0) + step);
            touches.end_event();
        }
        Ok(())
    }

    fn decide(&self, kind: &str, fields: &str, context: DecisionContext) -> Decision {
        let event = NewEvent {
            kind: self.definition["commands"][kind].as_str().unwrap().into(),
            data: fields.into(),
        };
        Decision {
            batch: context.finish(vec![event]),
            reads: Reads::default(),
        }
    }

    fn migrate(&self, _: u32) -> Result<Vec<NewEvent>, Refusal> {
        Ok(Vec::new())
    }

    fn view(&self, _: &Paths, viewer: &Viewer) -> Result<GameView, Refusal> {
        Ok(GameView {
            json: raw(self.state[viewer.actor.as_str()].clone()),
            dependencies: Vec::new(),
        })
    }

    fn sight(&self) -> Result<Option<(Sight, Reads)>, Refusal> {
        Ok(None)
    }

    fn changes(&self, _: &dyn Game) -> Result<Paths, Refusal> {
        Ok(Paths::all().clone())
    }

    fn differs(&self, other: &dyn Game, paths: &Paths) -> Result<bool, Refusal> {
        Ok(!paths.are_same_in(&self.to_json()?, &other.to_json()?))
    }

    fn with_values_of(&self, _: &dyn Game, _: &Reads) -> Result<Box<dyn Game>, Refusal> {
        unreachable!("its decisions read nothing")
    }

    fn opens_at(&self) -> Option<Time> {
        None
    }

    fn to_json(&self) -> Result<Box<RawValue>, Refusal> {
        Ok(raw(self.state.clone()))
    }

    fn entities(&self, names: &[SmolStr]) -> EntityValues {
        let value = |name: &SmolStr| self.state.get(name.as_str()).cloned().map(raw);
        names
            .iter()
            .map(|name| (name.clone(), value(name)))
            .collect()
    }

    fn snapshot(&self) -> Result<SnapshotBytes, Refusal> {
        let mut bytes = SnapshotBytes::new();
        bytes.extend_from_slice(self.state.to_string().as_bytes());
        Ok(bytes)
    }

    fn duplicate(&self) -> Box<dyn Game> {
        Box::new(self.clone())
    }
}

async fn it_is_imported_hosted_snapshotted_checked_out_and_explained(database: &TestDatabase) {
    let cartridge = load(DEFINITION);
    let store = Store::open(database.location()).await.unwrap();
    let line = |kind| json!({ "room": "r", "cartridge": "counters", "type": kind, "data": { "counter": "ann" } });
    import(&store, &cartridge, &[line("Bumped"), line("Raised")])
        .await
        .unwrap();
    let unknown = import(&store, &cartridge, &[line("Doubled")])
        .await
        .unwrap_err();
    assert_eq!(unknown.to_string(), "line 1: no such event");

    let ann = Caller::gm("ann");
    let first_host = host(&store, &cartridge);
    let raise = || raw(json!({ "type": "Raise", "counter": "ann" }));
    assert_eq!(
        first_host.command("r", &ann, "c1", raise()).await,
        Ok(at("1@3"))
    );
    assert_eq!(
        first_host.command("r", &ann, "c1", raise()).await,
        Ok(at("1@3"))
    );
    assert_eq!(first_host.view("r", &ann).await.unwrap().view.get(), "3");
    first_host.drain().await;

    let head = store.head("r").await.unwrap();
    let loaded = snapshots(&store, &cartridge)
        .hydrate(&head, head.at, &|_| {})
        .await
        .unwrap();
    assert_eq!((loaded.snapshot, loaded.replayed), (Some(at("1@3")), 0));
    assert_eq!(loaded.state.to_json().unwrap().get(), r#"{"ann":3}"#);

    let second_host = host(&store, &cartridge);
    let preview = second_host
        .prepare_checkout("r", &ann, at("1@1"), None)
        .await
        .unwrap();
    assert_eq!(
        json!(preview.diff),
        json!([{ "op": "replace", "path": "", "value": 1, "was": 3 }])
    );
    assert_eq!(
        second_host
            .commit_checkout("r", &ann, &preview.candidate)
            .await,
        Ok(at("2@1"))
    );
    assert_eq!(second_host.view("r", &ann).await.unwrap().view.get(), "1");
    second_host.drain().await;

    let cartridges = cartridge.into();
    let explain = async |place| {
        let explanation =
            roomlog_audit::history::explain(&store, &cartridges, "r", at(place)).await;
        json!(explanation.unwrap())
    };
    assert_eq!(explain("1@1").await["event"]["type"], "Raised");
    assert_eq!(
        explain("1@3").await["entities"],
        json!({ "ann": { "before": 2, "after": 3 } })
    );
}
