//! Running a script's module, and defining its read models as the workers take them.

use roomlog_core::Refusal;
use roomlog_event_store::blocking;
use roomlog_projections::{Declared, Definition, JsonRows, Total};
use roomlog_script::{Aggregate, Method, ReadModel, RowChanges, Script, ScriptOptions, Source};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{LoadedScript, ScriptFile, ScriptModel};

/// A read model's name has 38 letters at most. A watched one spends 8 on its prefix, 11 on an
/// underscore and its digest, and the rest on the name that the script gives it.
const WATCHED_NAME_LETTERS: usize = 19;
const WATCHED_DIGEST_BYTES: usize = 5;

impl From<ScriptFile> for Source {
    fn from(ScriptFile { file, text }: ScriptFile) -> Self {
        Self { file, text }
    }
}

impl LoadedScript {
    pub fn new(source: ScriptFile, is_watched: bool) -> Result<Self, Refusal> {
        let options = ScriptOptions {
            blocking: |work| blocking(work),
            is_watched,
        };
        let script = Script::load(source.clone().into(), options)?;
        Ok(Self {
            source,
            models: models_of(&script)?,
            cartridge: script.cartridge,
        })
    }
}

fn models_of(script: &Script) -> Result<Vec<ScriptModel>, Refusal> {
    let mut all = Vec::new();
    for model in &script.read_models {
        let definition = define(script, model, &all);
        all.push(ScriptModel {
            name: model.name.to_string(),
            is_public: model.is_public(),
            definition: definition.map_err(|fault| model.unloadable(fault))?,
        });
    }
    Ok(all)
}

fn define(
    script: &Script,
    model: &ReadModel,
    earlier: &[ScriptModel],
) -> Result<Definition, Refusal> {
    if model.name.starts_with(ScriptModel::WATCHED) {
        let prefix = ScriptModel::WATCHED;
        return Err(format!("a read model's name cannot start with {prefix}").into());
    }
    let declared = Declared {
        name: &stored_name(script, model),
        version: model.version(),
        row: model.row_schema(),
        indexes: model.indexes().iter().map(String::as_str).collect(),
    };
    let source = |name: &str| {
        let source = earlier.iter().find(|one| one.name == name);
        source.expect("the script was checked").definition.clone()
    };

    let own = model.clone();
    match &model.method {
        Method::Events => {
            Definition::of_json(&declared, &script.cartridge, move |event, record, rows| {
                let changes = own.project(event, record, &mut |key| fetch(rows, key))?;
                store(changes, rows)
            })
        }
        Method::Totals { of, fields } => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(name, how)| (name.as_str(), total(*how)))
                .collect();
            source(of).totals_of_json(&declared, &fields, move |row| {
                own.parts((&row.room, &row.key), row.data)
            })
        }
        Method::Fold { of, order } => {
            source(of).fold_of_json(&declared, order, move |row, results| {
                let place = (row.room.as_str(), row.key.as_str());
                let changes = own.fold(place, row.data, &mut |key| fetch(results, key))?;
                store(changes, results)
            })
        }
    }
}

/// Each edit of a watched script has names of its own, so that no other takes its rows.
fn stored_name(script: &Script, model: &ReadModel) -> String {
    let info = script.cartridge.manifest().script;
    let Some(info) = info.filter(|info| info.is_watched) else {
        return model.name.to_string();
    };
    let digest = Sha256::new_with_prefix(info.hash.0).chain_update(model.name.as_bytes());
    let digest = hex::encode(&digest.finalize()[..WATCHED_DIGEST_BYTES]);
    let start: String = model.name.chars().take(WATCHED_NAME_LETTERS).collect();
    format!("{}{start}_{digest}", ScriptModel::WATCHED)
}

fn total(aggregate: Aggregate) -> Total {
    match aggregate {
        Aggregate::Key => Total::Key,
        Aggregate::Sum => Total::Sum,
        Aggregate::Min => Total::Min,
        Aggregate::Max => Total::Max,
    }
}

fn fetch(rows: &mut JsonRows, key: &str) -> Result<Option<String>, Refusal> {
    Ok(rows.get(key)?.map(|row| row.get().into()))
}

fn store(changes: RowChanges, rows: &mut JsonRows) -> Result<(), Refusal> {
    for (key, row) in changes {
        match row {
            Some(json) => {
                let row = RawValue::from_string(json).map_err(Refusal::invalid)?;
                rows.insert(&key, row)?;
            }
            None => rows.remove(&key)?,
        }
    }
    Ok(())
}
