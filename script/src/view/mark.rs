//! `visible`: who may see each part of the state.

use std::collections::BTreeMap;

use roomlog_core::Structs;
use roomlog_core::fields::pointer_step;
use schemars::{Schema, json_schema};
use serde::Deserialize;
use serde_json::Value as Json;
use smol_str::SmolStr;

use crate::function::Function;

/// Who sees a value, and how. What is deserialised is the mark of the whole state, which is written
/// as its fields' marks, or as `"everyone"`.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub(crate) struct Mark {
    /// A viewer need be in only one of these.
    pub(super) to: Vec<Audience>,
    pub(super) shown: Shown,
    /// What everyone else sees.
    pub(super) otherwise: Option<Function>,
}

#[derive(Clone, Copy)]
pub(super) enum Audience {
    Everyone,
    Gm,
    Owner,
    When(Function),
}

/// How a value is shown to its audience.
pub(super) enum Shown {
    Whole,
    As(Function),
    Each(Box<Mark>),
    /// A field that has no mark is hidden.
    Fields(BTreeMap<SmolStr, Mark>),
    /// It is not in the state, but tells of these fields beside it.
    Computed(Function, Vec<SmolStr>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    to: Option<Json>,
    #[serde(rename = "else")]
    otherwise: Option<Function>,
    #[serde(rename = "as")]
    transform: Option<Function>,
    each: Option<Json>,
    fields: Option<Json>,
    compute: Option<Function>,
    #[serde(default)]
    of: Vec<SmolStr>,
}

impl TryFrom<Json> for Mark {
    type Error = String;

    fn try_from(written: Json) -> Result<Self, String> {
        let shown = if written == "everyone" {
            Shown::Whole
        } else {
            fields(written, false)?
        };
        Ok(Self {
            to: vec![Audience::Everyone],
            shown,
            otherwise: None,
        })
    }
}

/// `has_key` is whether it lies in an item of a collection, whose key `owner` can go by.
fn fields(written: Json, has_key: bool) -> Result<Shown, String> {
    let is_function = Function::deserialize(&written).is_ok();
    let written = match written {
        Json::Object(written) if !is_function => written,
        _ => return Err("expected an object with a mark for each field".into()),
    };
    let mut marks = BTreeMap::new();
    for (name, mark) in written {
        let mark = Mark::read(mark, has_key).map_err(|fault| format!("{name}: {fault}"))?;
        marks.insert(name.into(), mark);
    }
    Ok(Shown::Fields(marks))
}

fn audiences(written: &Json, has_key: bool) -> Result<Vec<Audience>, String> {
    let all = written
        .as_array()
        .map_or(std::slice::from_ref(written), Vec::as_slice);
    let mut audiences = Vec::new();
    for one in all {
        audiences.push(match (one.as_str(), Function::deserialize(one)) {
            (Some("nobody"), _) => continue,
            (Some("everyone"), _) => Audience::Everyone,
            (Some("gm"), _) => Audience::Gm,
            (Some("owner"), _) if has_key => Audience::Owner,
            (Some("owner"), _) => {
                return Err("\"owner\" goes by an item's key: write { each: \"owner\" }".into());
            }
            (_, Ok(function)) => Audience::When(function),
            _ => {
                let known = r#""everyone", "gm", "owner", "nobody" or a function"#;
                return Err(format!("{one} is no audience: write {known}"));
            }
        });
    }
    Ok(audiences)
}

impl Mark {
    fn read(written: Json, has_key: bool) -> Result<Self, String> {
        if !written.is_object() || Function::deserialize(&written).is_ok() {
            return Ok(Self {
                to: audiences(&written, has_key)?,
                shown: Shown::Whole,
                otherwise: None,
            });
        }

        if written.get("to").is_some_and(Json::is_null) {
            return Err("`to` is null: write \"nobody\"".into());
        }

        let written = Written::deserialize(written).map_err(|misfit| misfit.to_string())?;
        let shown = match (
            written.transform,
            written.each,
            written.fields,
            written.compute,
        ) {
            (None, None, None, None) => Shown::Whole,
            (Some(function), None, None, None) => Shown::As(function),
            (None, Some(item), None, None) => Shown::Each(Box::new(Self::read(item, true)?)),
            (None, None, Some(marks), None) => fields(marks, has_key)?,
            (None, None, None, Some(function)) => Shown::Computed(function, written.of),
            _ => return Err("give only one of `as`, `each`, `fields` and `compute`".into()),
        };
        let to = match (&written.to, &shown) {
            (Some(to), _) => audiences(to, has_key)?,
            (None, Shown::Whole) => Vec::new(),
            (None, _) if written.otherwise.is_some() => {
                return Err("`else` is for those who are not in `to`, which is missing".into());
            }
            (None, _) => vec![Audience::Everyone],
        };
        Ok(Self {
            to,
            shown,
            otherwise: written.otherwise,
        })
    }

    /// Whether everyone sees all of the state, whatever fields it comes to have.
    pub fn is_public(&self) -> bool {
        matches!(self.shown, Shown::Whole)
    }

    pub fn add_structs(&self, pattern: &str, structs: &mut Structs) {
        match &self.shown {
            Shown::Each(item) => item.add_structs(&format!("{pattern}/*"), structs),
            Shown::Fields(marks) => {
                structs.add(pattern);
                for (name, mark) in marks {
                    mark.add_structs(&format!("{pattern}{}", pointer_step(name)), structs);
                }
            }
            _ => {}
        }
    }

    /// Marks say which fields a view may have, and nothing of their values.
    pub fn schema(&self) -> Schema {
        let Shown::Fields(marks) = &self.shown else {
            return json_schema!({ "type": "object" });
        };
        let is_shown = |mark: &Self| !mark.to.is_empty() || mark.otherwise.is_some();
        let shown = marks.iter().filter(|(_, mark)| is_shown(mark));
        let properties: BTreeMap<_, _> = shown.map(|(name, _)| (name, true)).collect();
        json_schema!({ "type": "object", "properties": properties, "additionalProperties": false })
    }
}
