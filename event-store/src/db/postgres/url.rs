//! Reading a connection URL as libpq does. No message made here repeats a value, which may be a
//! password.

use percent_encoding::percent_decode_str;

use super::parameters::Parameters;
use roomlog_core::{Error, Result};

/// Reads `[user[:password]@][host[:port][,…]][/database][?name=value[&…]]`. A later parameter
/// overrides an earlier one.
pub(super) fn parse(after_scheme: &str) -> Result<Parameters> {
    let after_scheme = after_scheme.trim_end();
    // Left alone, the rest of such a password would be taken for the host or the database's name,
    // and shown.
    if let Some((_, after_authority)) = after_scheme.split_once(['/', '?', '#'])
        && after_authority.contains('@')
    {
        return Err(Error::invalid(
            "the database URL is ambiguous: in a password or parameter, write / ? # @ as \
             %2F %3F %23 %40",
        ));
    }

    let (address, query) = split(after_scheme, '?');
    let mut parameters = Parameters::from_environment();
    parse_address(address, &mut parameters)?;
    parse_query(query, &mut parameters)?;
    Ok(parameters)
}

fn parse_address(address: &str, parameters: &mut Parameters) -> Result<()> {
    let (authority, database) = split(address, '/');
    let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = split(credentials, ':');
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ];
    for (name, value) in parts {
        let is_given = !value.trim_matches(',').is_empty();
        if is_given {
            parameters.set(name, decode(value)?);
        }
    }
    Ok(())
}

fn parse_query(query: &str, parameters: &mut Parameters) -> Result<()> {
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let Some((name, value)) = pair.split_once('=') else {
            return Err(invalid("a parameter has no ="));
        };
        let name = decode(name)?;
        // A form's encoding, which libraries use for a URL's query, writes the spaces of `options`
        // as plus signs.
        let value = if name == "options" {
            decode(&value.replace('+', " "))?
        } else {
            decode(value)?
        };
        parameters.set(&name, value);
    }
    Ok(())
}

fn split(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn host_and_port(text: &str) -> (&str, &str) {
    if let Some(bracketed) = text.strip_prefix('[')
        && let Some((ipv6, rest)) = bracketed.split_once(']')
    {
        let port = rest.strip_prefix(':').unwrap_or(rest);
        return (ipv6, port);
    }
    split(text, ':')
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if !decoded.contains('\0') => Ok(decoded.into_owned()),
        _ => Err(invalid("a % escape in it stands for no text")),
    }
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("the database URL is not valid: {cause}"))
}
