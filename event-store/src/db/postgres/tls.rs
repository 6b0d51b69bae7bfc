//! When a server's certificate is checked, and what to say when it fails.

use std::io::ErrorKind;
use std::net::IpAddr;

use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::parameters::Parameters;

/// Turns no `sslmode`, and `require`, into `verify-full`, unless the server is on this machine and no authority is named.
pub(super) fn configure(
    options: PgConnectOptions,
    parameters: &Parameters,
    address: Option<IpAddr>,
) -> PgConnectOptions {
    let authority = parameters.get("sslrootcert");
    let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    let is_loopback =
        is_loopback(options.get_host()) && address.is_none_or(|address| address.is_loopback());
    let needs_no_proof = is_socket || (is_loopback && authority.is_none());
    let mode = match parameters
        .get("sslmode")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("disable") => PgSslMode::Disable,
        // sqlx takes `allow` for `disable`, and would never reach a server that insists on TLS.
        Some("allow" | "prefer") => PgSslMode::Prefer,
        None if needs_no_proof => PgSslMode::Prefer,
        Some("require") if needs_no_proof => PgSslMode::Require,
        _ => PgSslMode::VerifyFull,
    };
    let options = options.ssl_mode(mode);
    // libpq's word for the system's authorities, which sqlx always trusts. It would look for a file of that name.
    if authority == Some("system") {
        options.ssl_root_cert_from_pem(Vec::new())
    } else {
        options
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// What a certificate lacks, by the words in which rustls refuses it.
const REMEDIES: &[(&str, &str)] = &[
    (
        "UnsupportedCertVersion",
        "It is an X.509 version 1 certificate, and version 3 is needed in every sslmode but disable. Issue it again \
         with a subjectAltName extension that has the server's name",
    ),
    (
        "CaUsedAsEndEntity",
        "It is marked as an authority's, as `openssl req -x509` does by default. Issue it again with \
         basicConstraints=CA:FALSE, and a subjectAltName that has the server's name",
    ),
    (
        "not valid for name",
        "Its subjectAltName must have the host's name; a common name does not count. Connect by a name that it has, \
         or issue it again",
    ),
];

/// The cause and the remedy, if it was TLS that failed.
pub(super) fn explain(error: &sqlx::Error, names_authority: bool) -> Option<String> {
    let cause = match error {
        sqlx::Error::Tls(cause) if cause.to_string().contains("does not support TLS") => {
            return Some(
                "it offers no TLS. On a network that you trust, add sslmode=disable to the URL"
                    .into(),
            );
        }
        sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => cause.to_string(),
        _ => return None,
    };
    let remedy = match REMEDIES.iter().find(|(words, _)| cause.contains(words)) {
        Some((_, remedy)) => remedy,
        None if !cause.contains("UnknownIssuer") => {
            return cause.contains("certificate").then_some(cause);
        }
        None if names_authority => {
            "Neither the sslrootcert file nor the system has the authority that issued it"
        }
        None => "Its authority is not one of the system's: add sslrootcert=FILE to the URL",
    };
    Some(format!("{cause}. {remedy}"))
}
