//! libpq's connection parameters. Each is honoured, or refused by name.

use std::collections::BTreeMap;

use roomlog_core::text::excerpt;
use roomlog_core::{Error, Result};

/// Those that are honoured whatever their value.
const HONOURED: &[&str] = &[
    "application_name",
    "connect_timeout",
    "dbname",
    "fallback_application_name",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

/// Those that are honoured for some values. Most ask only for what is so anyway.
const HONOURED_VALUES: &[(&str, &[&str])] = &[
    ("channel_binding", &["disable", "prefer"]),
    ("client_encoding", &["auto", "utf8", "utf-8"]),
    ("gssencmode", &["disable", "prefer"]),
    ("load_balance_hosts", &["disable"]),
    ("ssl_min_protocol_version", &["tlsv1", "tlsv1.1", "tlsv1.2"]),
    ("sslcompression", &["0"]),
    (
        "sslmode",
        &["disable", "allow", "prefer", "require", "verify-full"],
    ),
    ("sslnegotiation", &["postgres"]),
    ("sslsni", &["1"]),
    (
        "target_session_attrs",
        &["any", "read-write", "read-only", "primary", "standby"],
    ),
];

/// sqlx's other spellings.
const SYNONYMS: &[(&str, &str)] = &[
    ("ssl-ca", "sslrootcert"),
    ("ssl-cert", "sslcert"),
    ("ssl-key", "sslkey"),
    ("ssl-mode", "sslmode"),
    ("ssl-root-cert", "sslrootcert"),
];

/// The variables that stand in for a parameter that the URL leaves out. sqlx reads `PGOPTIONS` and
/// `PGPASSFILE`.
const VARIABLES: &[(&str, &str)] = &[
    ("PGAPPNAME", "application_name"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGDATABASE", "dbname"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
    ("PGPASSWORD", "password"),
    ("PGPORT", "port"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSERVICE", "service"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGSSLKEY", "sslkey"),
    ("PGSSLMAXPROTOCOLVERSION", "ssl_max_protocol_version"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLSNI", "sslsni"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGUSER", "user"),
];

/// Parameters by name. It has no `Debug`, since one is a password.
pub(super) struct Parameters {
    by_name: BTreeMap<String, Parameter>,
}

struct Parameter {
    value: String,
    /// The environment variable that gave it. None if the URL did.
    variable: Option<&'static str>,
}

impl Parameters {
    pub fn from_environment() -> Self {
        let mut by_name = BTreeMap::new();
        for &(variable, name) in VARIABLES {
            if let Ok(value) = std::env::var(variable) {
                let parameter = Parameter {
                    value,
                    variable: Some(variable),
                };
                by_name.insert(name.to_owned(), parameter);
            }
        }
        Self { by_name }
    }

    pub fn set(&mut self, name: &str, value: String) {
        let name = look_up(SYNONYMS, name).unwrap_or(name);
        let parameter = Parameter {
            value,
            variable: None,
        };
        self.by_name.insert(name.to_owned(), parameter);
    }

    /// An empty value is none, as in libpq.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = &self.by_name.get(name)?.value;
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn get_lowercase(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_ascii_lowercase)
    }

    pub fn is_from_variable(&self, name: &str) -> bool {
        self.variable(name).is_some()
    }

    fn variable(&self, name: &str) -> Option<&'static str> {
        self.by_name.get(name)?.variable
    }

    /// The entries of a parameter that has one for each host.
    pub fn list(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(list) => list.split(',').collect(),
            None => Vec::new(),
        }
    }

    /// The server's settings that were given in sqlx's way, as `options[NAME]=VALUE`.
    pub fn server_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.by_name.iter().filter_map(|(name, parameter)| {
            let setting = server_setting(name)?;
            Some((setting, parameter.value.as_str()))
        })
    }

    /// Refuses the first that would not be honoured.
    pub fn check(&self) -> Result<()> {
        for (name, parameter) in &self.by_name {
            let value = parameter.value.to_ascii_lowercase();
            if let Some(problem) = problem(name, &value) {
                let advice = advice(name, &value);
                return Err(self.invalid(name, format_args!("{problem}{advice}")));
            }
        }
        Ok(())
    }

    /// An error that names a parameter as the user gave it.
    pub fn invalid(&self, name: &str, problem: impl std::fmt::Display) -> Error {
        match self.variable(name) {
            Some(variable) => {
                Error::invalid(format_args!("the variable {variable} ({name}) {problem}"))
            }
            None => Error::invalid(format_args!(
                "the database URL's parameter {} {problem}",
                excerpt(name)
            )),
        }
    }
}

fn look_up<T: Copy>(pairs: &[(&str, T)], name: &str) -> Option<T> {
    let (_, value) = pairs.iter().find(|(key, _)| *key == name)?;
    Some(*value)
}

/// Why a parameter would not be honoured.
fn problem(name: &str, value: &str) -> Option<String> {
    if value.is_empty() || HONOURED.contains(&name) || server_setting(name).is_some() {
        return None;
    }
    match look_up(HONOURED_VALUES, name) {
        Some(values) if values.contains(&value) => None,
        Some(values) => Some(format!("can only be one of: {}", values.join(", "))),
        None => Some("is not supported: leave it out".to_owned()),
    }
}

fn server_setting(name: &str) -> Option<&str> {
    name.strip_prefix("options[")?.strip_suffix(']')
}

fn advice(name: &str, value: &str) -> &'static str {
    match (name, value) {
        ("sslmode", "verify-ca") => {
            ". The system's authorities are always trusted, so verify-ca would accept anyone's \
             public certificate. Use verify-full, with the certificate's name as the host and the \
             server's address as hostaddr"
        }
        ("channel_binding", _) => {
            ". Checking the server's certificate, which is the default, guards against the same"
        }
        ("passfile", _) => ", and set PGPASSFILE",
        _ => "",
    }
}
