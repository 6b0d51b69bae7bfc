//! Turning libpq's parameters into sqlx's options for each host.

use std::net::IpAddr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use super::parameters::Parameters;
use super::{tls, url};
use roomlog_core::Result;

const DEFAULT_PORT: u16 = 5432;

/// The parameters that sqlx is given as they are.
const PASSED_ON: &[&str] = &[
    "dbname",
    "options",
    "password",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "statement-cache-capacity",
    "user",
];

/// The options for each host that the parameters name; with none, for the default host.
pub(super) fn for_each_host(parameters: &Parameters) -> Result<Vec<PgConnectOptions>> {
    let names = parameters.list("host");
    let addresses = parameters.list("hostaddr");
    let ports = parameters.list("port");

    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(parameters.invalid("hostaddr", "must have an entry for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(parameters.invalid("port", "must have one entry, or one for each host"));
    }

    let mut hosts = Vec::new();
    for index in 0..count {
        let port_index = if ports.len() == 1 { 0 } else { index };
        let port = parse_port(parameters, entry(&ports, port_index))?;
        let address = parse_address(parameters, entry(&addresses, index))?;

        // A socket has another label when sqlx reads PGHOST itself than when it is given the value.
        // The label must not change, since the file of a database's secret is found by it.
        let is_left_to_sqlx =
            count == 1 && address.is_none() && parameters.is_from_variable("host");
        let name = if is_left_to_sqlx {
            None
        } else {
            entry(&names, index).or(entry(&addresses, index))
        };

        hosts.push(for_host(parameters, name, port, address)?);
    }
    Ok(hosts)
}

fn entry<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|entry| !entry.is_empty())
}

fn parse_port(parameters: &Parameters, text: Option<&str>) -> Result<u16> {
    let Some(text) = text else {
        return Ok(DEFAULT_PORT);
    };
    text.parse()
        .map_err(|_| parameters.invalid("port", "must be a number up to 65535"))
}

fn parse_address(parameters: &Parameters, text: Option<&str>) -> Result<Option<IpAddr>> {
    let Some(text) = text else {
        return Ok(None);
    };
    match text.parse() {
        Ok(address) => Ok(Some(address)),
        Err(_) => Err(parameters.invalid("hostaddr", "must be an IP address")),
    }
}

fn for_host(
    parameters: &Parameters,
    host: Option<&str>,
    port: u16,
    address: Option<IpAddr>,
) -> Result<PgConnectOptions> {
    // They go to sqlx as a URL, because only then does it look this host up in the password file.
    let url = sqlx_url(parameters, host, port);
    // sqlx logs the lines of a password file that it cannot read.
    let no_logging = tracing::Dispatch::none();
    let parsed = tracing::dispatcher::with_default(&no_logging, || url.parse());
    let mut options: PgConnectOptions = parsed.map_err(url::invalid)?;

    if let Some(address) = address {
        options = options.hostaddr(address);
    }
    for setting in parameters.server_settings() {
        options = options.options([setting]);
    }

    let application_name = parameters
        .get("application_name")
        .or(parameters.get("fallback_application_name"))
        .unwrap_or("roomlog");
    let options = options
        .application_name(application_name)
        // PgBouncer refuses it as a start-up parameter.
        .extra_float_digits(None)
        .disable_statement_logging();
    Ok(tls::configure(options, parameters, address))
}

fn sqlx_url(parameters: &Parameters, host: Option<&str>, port: u16) -> String {
    let encode = |value| utf8_percent_encode(value, NON_ALPHANUMERIC);

    let mut url = format!("postgres:///?port={port}");
    for name in PASSED_ON {
        if let Some(value) = parameters.get(name) {
            url += &format!("&{name}={}", encode(value));
        }
    }
    if let Some(host) = host {
        url += &format!("&host={}", encode(host.trim_matches(['[', ']'])));
    }
    url
}
