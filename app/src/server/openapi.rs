//! The OpenAPI document, generated from the route table and the types.

use axum::Json;
use roomlog_room_host::wire;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::problem::Problem;
use super::protocol::{ClientMessage, ServerMessage};
use super::rooms::IDEMPOTENCY_KEY;
use super::routes::{self, Route};

pub(super) async fn document() -> Json<Value> {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    for route in routes::all() {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(&route, &mut generator);
    }
    generator.subschema_for::<ServerMessage>();
    let mut client = ClientMessage::json_schema(&mut generator);
    let mut schemas = generator.take_definitions(true);
    // The wire form is made from the variants' own fields, which references point to.
    client.insert("components".into(), json!({ "schemas": schemas }));
    let mut client = wire::schema(client).expect("every client message has named fields");
    client.remove("components");
    schemas.insert("ClientMessage".into(), client.into());
    Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "roomlog", "version": env!("CARGO_PKG_VERSION") },
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    }))
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let required = |name: &str, place: &str| json!({ "name": name, "in": place, "required": true, "schema": { "type": "string" } });
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = in_path.map(|name| required(name, "path")).collect();
    parameters.extend(route.path.ends_with("/commands").then(|| required(IDEMPOTENCY_KEY, "header")));
    let query = route.query.map(|describe| describe(generator).to_value()).unwrap_or_default();
    let in_query = query["properties"].as_object().into_iter().flatten();
    parameters.extend(in_query.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema })));

    let problem = json!({ "application/problem+json": { "schema": generator.subschema_for::<Problem>() } });
    let mut operation = json!({
        "summary": route.summary,
        "parameters": parameters,
        "responses": { "200": { "description": "Done" }, "default": { "description": "Not done", "content": problem } },
    });
    if let Some(allowed) = route.allowed {
        operation["security"] = json!([{ "token": allowed }]);
    }
    if let Some(describe) = route.body {
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/json": { "schema": describe(generator) } } });
    }
    if let Some(describe) = route.answer {
        operation["responses"]["200"]["content"] = json!({ "application/json": { "schema": describe(generator) } });
    }
    operation
}
