//! libpq's connection parameters. Each is honoured, or refused by name.

use std::collections::BTreeMap;

use crate::text::excerpt;
use crate::{Error, Result};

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

/// The variables that stand in for a parameter that the URL leaves out. sqlx reads `PGOPTIONS` and `PGPASSFILE`.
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
pub(super) struct Parameters(BTreeMap<String, Given>);

struct Given {
    value: String,
    /// None if the URL gave it.
    variable: Option<&'static str>,
}

impl Parameters {
    pub fn from_environment() -> Self {
        let mut parameters = BTreeMap::new();
        for (variable, name) in VARIABLES {
            if let Ok(value) = std::env::var(variable) {
                parameters.insert(
                    (*name).to_owned(),
                    Given {
                        value,
                        variable: Some(variable),
                    },
                );
            }
        }
        Self(parameters)
    }

    pub fn set(&mut self, name: &str, value: String) {
        let name = SYNONYMS
            .iter()
            .find(|(synonym, _)| *synonym == name)
            .map_or(name, |(_, name)| name);
        self.0.insert(
            name.to_owned(),
            Given {
                value,
                variable: None,
            },
        );
    }

    /// An empty value is none, as in libpq.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(|given| given.value.as_str())
            .filter(|value| !value.is_empty())
    }

    pub fn is_from_variable(&self, name: &str) -> bool {
        self.0
            .get(name)
            .is_some_and(|given| given.variable.is_some())
    }

    /// The entries of a parameter that has one for each host.
    pub fn list(&self, name: &str) -> Vec<&str> {
        self.get(name)
            .map_or_else(Vec::new, |list| list.split(',').collect())
    }

    /// The server's settings that were given in sqlx's way, as `options[NAME]=VALUE`.
    pub fn server_settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter_map(|(name, given)| Some((server_setting(name)?, given.value.as_str())))
    }

    /// Refuses the first that would not be honoured.
    pub fn check(&self) -> Result<()> {
        for (name, given) in &self.0 {
            if given.value.is_empty()
                || HONOURED.contains(&name.as_str())
                || server_setting(name).is_some()
            {
                continue;
            }
            let value = given.value.to_ascii_lowercase();
            let problem = match HONOURED_VALUES.iter().find(|(known, _)| known == name) {
                Some((_, values)) if values.contains(&value.as_str()) => continue,
                Some((_, values)) => format!("can only be one of: {}", values.join(", ")),
                None => "is not supported: leave it out".to_owned(),
            };
            return Err(self.refusal(name, format_args!("{problem}{}", advice(name, &value))));
        }
        Ok(())
    }

    /// Names a parameter as the user gave it.
    pub fn refusal(&self, name: &str, problem: impl std::fmt::Display) -> Error {
        match self.0.get(name).and_then(|given| given.variable) {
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

fn server_setting(name: &str) -> Option<&str> {
    name.strip_prefix("options[")?.strip_suffix(']')
}

fn advice(name: &str, value: &str) -> &'static str {
    match (name, value) {
        ("sslmode", "verify-ca") => {
            ". The system's authorities are always trusted, so verify-ca would accept anyone's public certificate. Use \
             verify-full, with the certificate's name as the host and the server's address as hostaddr"
        }
        ("channel_binding", _) => {
            ". Checking the server's certificate, which is the default, guards against the same"
        }
        ("passfile", _) => ", and set PGPASSFILE",
        _ => "",
    }
}
