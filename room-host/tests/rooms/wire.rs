//! Commands as JSON.

use roomlog_core::wire;
use serde_json::json;

use crate::arena::{Arena, Command, spawn};

#[test]
fn commands_make_the_round_trip() {
    for (command, text) in [
        (Command::Census, r#"{"type":"Census"}"#),
        (
            spawn("orc", i64::MAX),
            r#"{"type":"Spawn","name":"orc","hp":9223372036854775807}"#,
        ),
    ] {
        assert_eq!(wire::encode(&command).unwrap().get(), text);
        assert_eq!(wire::decode(text), Ok(command));
    }
}

#[test]
fn malformed_commands_are_refused() {
    for text in [
        "",
        "[]",
        "{}",
        r#"{"type":1}"#,
        r#"{"type":"Dance"}"#,
        r#"{"type":"Hit"}"#,
        r#"{"type":"Hit","name":1}"#,
    ] {
        assert!(wire::decode::<Command>(text).is_err(), "{text}");
    }
}

#[test]
fn the_schema_describes_the_wire_form() {
    let schema = roomlog_sdk::cartridge::<Arena>()
        .unwrap()
        .command_schema()
        .unwrap();
    let variants = schema.as_value()["oneOf"].as_array().unwrap();
    let required = |name| {
        &variants
            .iter()
            .find(|it| it["properties"]["type"]["const"] == name)
            .unwrap()["required"]
    };
    assert_eq!(
        (required("Hit"), required("Census")),
        (&json!(["name", "type"]), &json!(["type"]))
    );
}

#[test]
fn a_variant_without_named_fields_has_no_wire_form() {
    #[derive(serde::Serialize, schemars::JsonSchema)]
    enum Bare {
        Number(u32),
    }
    assert!(wire::encode(&Bare::Number(1)).is_err());
    assert!(
        wire::schema(schemars::schema_for!(Bare))
            .unwrap_err()
            .contains("Number")
    );
}
