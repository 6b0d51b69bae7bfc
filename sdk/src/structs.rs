//! Telling a state's structs from its maps, which JSON writes alike.

use roomlog_core::fields::pointer_step;
use roomlog_core::{Refusal, Structs};
use serde::Serialize;
use serde_content::{Data, Value};

pub(crate) fn structs_in(state: &impl Serialize) -> Result<Structs, Refusal> {
    let serializer = serde_content::Serializer::new().human_readable();
    let tree = serializer.serialize(state).map_err(Refusal::invalid)?;
    let mut structs = Structs::default();
    visit(&tree, "", &mut structs);
    Ok(structs)
}

fn visit(value: &Value, pattern: &str, structs: &mut Structs) {
    match value {
        Value::Map(entries) => visit_each(entries.iter().map(|(_, value)| value), pattern, structs),
        Value::Seq(items) | Value::Tuple(items) => visit_each(items.iter(), pattern, structs),
        Value::Option(Some(inner)) => visit(inner, pattern, structs),
        // serde_json passes raw JSON off as a struct.
        Value::Struct(inner) if inner.name.starts_with("$serde_json") => {}
        Value::Struct(inner) => visit_data(&inner.data, pattern, structs),
        // A variant's name counts as a key, since another one is a difference.
        Value::Enum(inner) => visit_data(&inner.data, &format!("{pattern}/*"), structs),
        _ => {}
    }
}

fn visit_each<'a, 'b: 'a>(
    items: impl Iterator<Item = &'a Value<'b>>,
    pattern: &str,
    structs: &mut Structs,
) {
    let pattern = format!("{pattern}/*");
    for item in items {
        visit(item, &pattern, structs);
    }
}

fn visit_data(data: &Data, pattern: &str, structs: &mut Structs) {
    match data {
        Data::Unit => {}
        Data::NewType { value } => visit(value, pattern, structs),
        Data::Tuple { values } => visit_each(values.iter(), pattern, structs),
        Data::Struct { fields } => {
            structs.add(pattern);
            for (name, value) in fields {
                visit(value, &format!("{pattern}{}", pointer_step(name)), structs);
            }
        }
    }
}
