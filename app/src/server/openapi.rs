//! The OpenAPI document, generated from the route table and the types.

use axum::http::StatusCode;
use roomlog_core::wire;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::event_source;
use super::problem::Problem;
use super::protocol::{ClientMessage, ServerMessage};
use super::route::{Answer, Describe, Route};

/// `prefix` is the path under which the router is nested.
pub(super) fn document(routes: &[Route], prefix: &str) -> Value {
    Describer::new().document(routes, prefix)
}

/// A field that a request may leave out is always there in an answer, so each direction has its
/// generator.
struct Describer {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Describer {
    fn new() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self {
            requests: settings.clone().into_generator(),
            answers: settings.for_serialize().into_generator(),
        }
    }

    fn document(mut self, routes: &[Route], prefix: &str) -> Value {
        // First, so that they get these names before any other type does.
        self.answers.subschema_for::<Problem>();
        self.answers.subschema_for::<ServerMessage>();

        let mut paths = json!({});
        for route in routes {
            let method = route.method.as_str().to_lowercase();
            paths[route.path][method] = self.operation(route);
        }

        let security_schemes = json!({
            "token": { "type": "http", "scheme": "bearer", "bearerFormat": "JWT" },
            "cookie": { "type": "apiKey", "in": "cookie", "name": event_source::COOKIE },
            "subprotocol": {
                "type": "apiKey",
                "in": "header",
                "name": "Sec-WebSocket-Protocol",
                "description": "`roomlog, bearer.TOKEN`",
            },
        });
        json!({
            "openapi": "3.1.0",
            "info": { "title": "roomlog", "version": env!("CARGO_PKG_VERSION") },
            "servers": [{ "url": prefix }],
            "paths": paths,
            "components": { "schemas": self.schemas(), "securitySchemes": security_schemes },
        })
    }

    fn schemas(mut self) -> Map<String, Value> {
        let mut client = ClientMessage::json_schema(&mut self.requests);
        let mut schemas = self.requests.take_definitions(true);

        // The wire form is made from the variants' own fields, which references point to.
        client.insert("components".into(), json!({ "schemas": schemas }));
        let mut client = wire::schema(client).expect("every client message has named fields");
        client.remove("components");
        schemas.insert("ClientMessage".into(), client.into());

        // A type that goes both ways is described as a request, which allows more.
        for (name, schema) in self.answers.take_definitions(true) {
            schemas.entry(name).or_insert(schema);
        }
        schemas
    }

    fn operation(&mut self, route: &Route) -> Value {
        let mut operation = json!({
            "summary": route.summary,
            "parameters": self.parameters(route),
            "responses": self.responses(route),
            "security": security(route),
        });
        if let Some(describe) = route.body {
            let content = json_content(describe(&mut self.requests).into());
            operation["requestBody"] = json!({ "required": true, "content": content });
        }
        operation
    }

    fn parameters(&mut self, route: &Route) -> Vec<Value> {
        let mut parameters = Vec::new();
        for name in path_parameters(route.path) {
            parameters.push(json!({
                "name": name,
                "in": "path",
                "required": true,
                "schema": { "type": "string", "minLength": 1 },
            }));
        }
        for header in &route.headers {
            parameters.push(json!({
                "name": header.name,
                "in": "header",
                "required": header.required,
                "description": header.description,
                "schema": { "type": "string" },
            }));
        }
        if let Some(describe) = route.query {
            parameters.extend(self.query_parameters(describe));
        }
        parameters
    }

    fn query_parameters(&mut self, describe: Describe) -> Vec<Value> {
        let query = describe(&mut self.requests).to_value();
        let Some(fields) = query["properties"].as_object() else {
            // A map: any parameters at all.
            return vec![json!({
                "name": "parameters",
                "in": "query",
                "style": "form",
                "explode": true,
                "schema": query,
            })];
        };
        let required = query["required"].as_array().cloned().unwrap_or_default();

        let mut parameters = Vec::new();
        for (name, schema) in fields {
            let is_required = required.iter().any(|required| required == name);
            parameters.push(json!({
                "name": name,
                "in": "query",
                "required": is_required,
                "schema": without_null(schema.clone()),
            }));
        }
        parameters
    }

    fn responses(&mut self, route: &Route) -> Value {
        let schema = self.answers.subschema_for::<Problem>();
        let problem = json!({ "application/problem+json": { "schema": schema } });

        let mut responses = json!({});
        for status in route.problems() {
            let reason = StatusCode::from_u16(status)
                .ok()
                .and_then(|status| status.canonical_reason());
            responses[status.to_string()] = json!({ "description": reason, "content": problem });
        }
        if route.allowed.is_some() {
            let description =
                "A refusal whose code, from a game or from the database, has another status";
            responses["default"] = json!({ "description": description, "content": problem });
        }
        for (status, answer) in &route.answers {
            responses[status.to_string()] = self.response(answer);
        }
        responses
    }

    fn response(&mut self, answer: &Answer) -> Value {
        match *answer {
            Answer::Json(describe) => json_response(describe(&mut self.answers).into()),
            Answer::List(name, describe) => {
                let list = json!({ "type": "array", "items": describe(&mut self.answers) });
                json_response(json!({
                    "type": "object",
                    "properties": { name: list },
                    "required": [name],
                }))
            }
            Answer::Text(media_types, description) => {
                let mut content = json!({});
                for &media_type in media_types {
                    content[media_type] = json!({ "schema": { "type": "string" } });
                }
                json!({ "description": description, "content": content })
            }
            Answer::Empty(description) => json!({ "description": description }),
        }
    }
}

/// The names that are in braces.
fn path_parameters(path: &str) -> impl Iterator<Item = &str> {
    path.split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
}

fn json_response(schema: Value) -> Value {
    json!({ "description": "The answer", "content": json_content(schema) })
}

fn json_content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

/// The ways to sign in, each with the roles that may.
fn security(route: &Route) -> Vec<Value> {
    let Some(roles) = route.allowed else {
        return Vec::new();
    };
    let mut ways = vec![json!({ "token": roles })];
    if route.is_event_stream() {
        ways.push(json!({ "cookie": roles }));
    }
    if route.is_web_socket() {
        ways.push(json!({ "subprotocol": roles }));
    }
    ways
}

/// A query string has no null: an optional parameter is left out.
fn without_null(mut schema: Value) -> Value {
    if let Some(types) = schema.get_mut("type").and_then(Value::as_array_mut) {
        types.retain(|kind| kind != "null");
        if let [only] = &types[..] {
            schema["type"] = only.clone();
        }
    }
    if let Some(choices) = schema.get_mut("anyOf").and_then(Value::as_array_mut) {
        choices.retain(|choice| choice["type"] != "null");
    }
    schema
}
