//! A script's read models: rows for each room, and totals or an ordered fold across rooms.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use roomlog_core::{Entry, Refusal, Time};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use smol_str::SmolStr;

use crate::adapter::LoadedScript;
use crate::function::{Function, Site};
use crate::interpreter::{Answer, Argument, Call, Wanted, no_answer};
use crate::messages::one_or_many;
use crate::value::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `row`")]
pub(crate) struct DeclaredModel {
    #[serde(default = "first_version")]
    version: u32,
    row: IndexMap<SmolStr, Kind>,
    #[serde(default)]
    indexes: Vec<String>,
    events: Option<BTreeMap<SmolStr, Function>>,
    of: Option<SmolStr>,
    totals: Option<IndexMap<String, Aggregate>>,
    parts: Option<Function>,
    order: Option<String>,
    fold: Option<Function>,
    #[serde(default)]
    public: bool,
}

fn first_version() -> u32 {
    1
}

/// What a row's field holds, if it is not null.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Time,
    Json,
}

/// How one field of a total is made.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    /// Parts are grouped by it.
    Key,
    /// The sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// What a read model is made of, and how.
#[derive(Clone, Debug)]
pub enum Method {
    /// One room's events, by [`ReadModel::project`].
    Events,
    /// Another's rows, by [`ReadModel::parts`].
    Totals {
        /// Its name.
        of: SmolStr,
        /// Each field of a total.
        fields: Vec<(String, Aggregate)>,
    },
    /// Another's rows in order, by [`ReadModel::fold`].
    Fold {
        /// Its name.
        of: SmolStr,
        /// Its field that orders them.
        order: String,
    },
}

/// Rows to store as JSON, or with none, to remove.
pub type RowChanges = Vec<(SmolStr, Option<String>)>;

/// Gives a stored row as JSON.
type FetchRow<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>, Refusal>;

/// One of a script's read models. Cheap to clone.
#[derive(Clone)]
pub struct ReadModel {
    /// Its name.
    pub name: SmolStr,
    /// How it is made.
    pub method: Method,
    script: Arc<LoadedScript>,
}

impl ReadModel {
    /// Those of one room come first, since the others are made of them.
    pub(crate) fn all_of(script: &Arc<LoadedScript>) -> Result<Vec<Self>, Refusal> {
        let mut all = Vec::new();
        for (name, declared) in &script.rules.declared.read_models {
            let method = method_of(declared, script).map_err(|fault| {
                let fault = format!("the read model {name}: {fault}");
                script.program.unloadable(name, fault)
            })?;
            all.push(Self {
                name: name.clone(),
                method,
                script: script.clone(),
            });
        }
        all.sort_by_key(|model| !matches!(model.method, Method::Events));
        Ok(all)
    }

    fn declared(&self) -> &DeclaredModel {
        &self.script.rules.declared.read_models[&self.name]
    }

    /// Each version has rows of its own.
    pub fn version(&self) -> u32 {
        self.declared().version
    }

    /// The fields to query by.
    pub fn indexes(&self) -> &[String] {
        &self.declared().indexes
    }

    /// Whether anyone who is signed in may query it.
    pub fn is_public(&self) -> bool {
        self.declared().public
    }

    /// The JSON Schema of a row.
    pub fn row_schema(&self) -> Json {
        let fields = self.declared().row.iter();
        let properties: BTreeMap<_, _> = fields.map(|(name, kind)| (name, kind.schema())).collect();
        json!({ "type": "object", "properties": properties })
    }

    /// The refusal of a script that declares it.
    pub fn unloadable(&self, fault: impl fmt::Display) -> Refusal {
        self.script.program.unloadable(&self.name, fault)
    }

    /// What one event, which is at its type's current version, does to its room's rows.
    pub fn project(
        &self,
        (kind, data): (&str, &str),
        record: &Entry,
        fetch: FetchRow,
    ) -> Result<RowChanges, Refusal> {
        let events = self.declared().events.as_ref();
        let Some(function) = events.and_then(|events| events.get(kind)) else {
            return Ok(Vec::new());
        };
        let record = Value::object([
            ("actor", record.actor.into()),
            ("at", record.at.to_string().as_str().into()),
            ("time", record.time.to_string().as_str().into()),
        ]);
        self.change_rows(*function, data, record, fetch)
    }

    /// What one room's row does to the results of an ordered fold.
    pub fn fold(
        &self,
        (room, key): (&str, &str),
        row: &str,
        fetch: FetchRow,
    ) -> Result<RowChanges, Refusal> {
        let function = self.declared().fold.expect("it is an ordered fold");
        self.change_rows(function, row, place(room, key), fetch)
    }

    /// What one room's row adds to the totals.
    pub fn parts(&self, (room, key): (&str, &str), row: &str) -> Result<Vec<String>, Refusal> {
        let site = self.site(self.declared().parts.expect("it has totals"));
        let call = site.with(vec![Argument::Json(row), Argument::Data(place(room, key))]);
        let mut runner = self.script.program.runner();
        let parts = runner.call(site, call, &mut no_answer)?.value;

        let parts = one_or_many(&parts).into_iter();
        parts.map(|part| self.encode(site, part)).collect()
    }

    fn site(&self, function: Function) -> Site<'_> {
        function.named("the read model", &self.name)
    }

    fn change_rows(
        &self,
        function: Function,
        input: &str,
        origin: Value,
        fetch: FetchRow,
    ) -> Result<RowChanges, Refusal> {
        let site = self.site(function);
        let call = Call {
            wanted: Wanted::Changed,
            ..site.with(vec![
                Argument::Rows,
                Argument::Json(input),
                Argument::Data(origin),
            ])
        };

        let mut fetched = BTreeMap::<SmolStr, Value>::new();
        let host = &mut |question: &str, arguments: &[Value]| {
            let ("row", [Value::Text(key)]) = (question, arguments) else {
                return no_answer(question, arguments);
            };
            let Some(json) = fetch(key)? else {
                return Ok(Answer::default());
            };
            let row = Value::parse(&json).map_err(Refusal::invalid)?;
            fetched.insert(key.clone(), row.clone());
            Ok(row.into())
        };
        let rows = self.script.program.runner().call(site, call, host)?.value;

        let mut changes = Vec::new();
        for (key, row) in rows.as_object().expect("it was given one").members() {
            if fetched.remove(key).as_ref() != Some(row) {
                changes.push((key.clone(), Some(self.encode(site, row)?)));
            }
        }
        changes.extend(fetched.into_keys().map(|removed| (removed, None)));
        Ok(changes)
    }

    /// A row's JSON has each of the declared fields, and no other.
    fn encode(&self, site: Site, row: &Value) -> Result<String, Refusal> {
        let fault = |fault: String| self.script.program.fault(site, fault);
        let kinds = &self.declared().row;
        let given = row
            .as_object()
            .ok_or_else(|| fault("a row must be an object".into()))?;
        for (name, value) in given.members() {
            let kind = kinds
                .get(name)
                .ok_or_else(|| fault(format!("`row` has no field {name}")))?;
            if !kind.holds(value) {
                let kind = format!("{kind:?}").to_lowercase();
                return Err(fault(format!("the field {name} is no {kind}")));
            }
        }

        let value_of = |name| given.get(name).cloned().unwrap_or_default();
        let members = kinds.keys().map(|name| (name.as_str(), value_of(name)));
        let json = Value::object(members).to_json();
        let is_across_rooms = self.declared().of.is_some();
        if is_across_rooms && roomlog_core::commitments(&json).next().is_some() {
            return Err(fault("personal text stays in its room".into()));
        }
        Ok(json)
    }
}

impl fmt::Debug for ReadModel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn place(room: &str, key: &str) -> Value {
    Value::object([("room", room.into()), ("key", key.into())])
}

fn method_of(model: &DeclaredModel, script: &LoadedScript) -> Result<Method, String> {
    let declared = &script.rules.declared;
    let totals = model.totals.as_ref().zip(model.parts);
    let fold = model.order.as_ref().zip(model.fold);

    if let Some(of) = &model.of {
        let source = declared.read_models.get(of);
        if source.is_none_or(|source| source.events.is_none()) {
            return Err(format!("{of} must be a read model with `events`"));
        }
    }
    match (&model.events, model.of.clone(), totals, fold) {
        (Some(_), None, None, None) if model.public => {
            Err("only one across rooms can be public".into())
        }
        (Some(events), None, None, None) => {
            let is_unknown = |kind: &&SmolStr| !declared.events.contains_key(*kind);
            match events.keys().find(is_unknown) {
                Some(kind) => Err(format!("the script has no event {kind}")),
                None => Ok(Method::Events),
            }
        }
        (None, Some(of), Some((fields, _)), None) => {
            let fields = fields.clone().into_iter().collect();
            Ok(Method::Totals { of, fields })
        }
        (None, Some(of), None, Some((order, _))) => {
            let order = order.clone();
            Ok(Method::Fold { of, order })
        }
        _ => {
            Err("give `events`; or `of`, `totals` and `parts`; or `of`, `order` and `fold`".into())
        }
    }
}

impl Kind {
    fn schema(self) -> Json {
        match self {
            Self::String => json!({ "type": "string" }),
            Self::Integer => json!({ "type": "integer" }),
            Self::Number => json!({ "type": "number" }),
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Time => json!({ "type": "string", "format": "date-time" }),
            Self::Json => json!({}),
        }
    }

    fn holds(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Integer, Value::Number(_)) => value.to_json().parse::<i64>().is_ok(),
            (Self::Time, Value::Text(text)) => text.parse::<Time>().is_ok(),
            (_, Value::Null)
            | (Self::Json, _)
            | (Self::String, Value::Text(_))
            | (Self::Number, Value::Number(_))
            | (Self::Boolean, Value::Bool(_)) => true,
            _ => false,
        }
    }
}
