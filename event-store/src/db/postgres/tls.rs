//! When a server's certificate is checked, and what to say when it fails.

use std::io::ErrorKind;
use std::net::IpAddr;

use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::parameters::Parameters;

/// Turns no `sslmode`, and `require`, into `verify-full`, unless the server is on this machine and
/// no authority is named.
pub(super) fn configure(
    options: PgConnectOptions,
    parameters: &Parameters,
    address: Option<IpAddr>,
) -> PgConnectOptions {
    let root_cert = parameters.get("sslrootcert");
    let is_socket = options.get_socket().is_some() || options.get_host().starts_with('/');
    let is_loopback =
        is_loopback(options.get_host()) && address.is_none_or(|address| address.is_loopback());
    let needs_no_proof = is_socket || (is_loopback && root_cert.is_none());

    let mode = match parameters.get_lowercase("sslmode").as_deref() {
        Some("disable") => PgSslMode::Disable,
        // sqlx takes `allow` for `disable`, and would never reach a server that insists on TLS.
        Some("allow" | "prefer") => PgSslMode::Prefer,
        None if needs_no_proof => PgSslMode::Prefer,
        Some("require") if needs_no_proof => PgSslMode::Require,
        _ => PgSslMode::VerifyFull,
    };
    let options = options.ssl_mode(mode);

    // libpq's word for the system's authorities, which sqlx always trusts. It would look for a file
    // of that name.
    if root_cert == Some("system") {
        options.ssl_root_cert_from_pem(Vec::new())
    } else {
        options
    }
}

fn is_loopback(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host.eq_ignore_ascii_case("localhost"),
    }
}

/// The cause and the remedy, if it was TLS that failed.
pub(super) fn explain(error: &sqlx::Error, has_root_cert_file: bool) -> Option<String> {
    if let sqlx::Error::Tls(cause) = error
        && cause.to_string().contains("does not support TLS")
    {
        let advice =
            "it offers no TLS. On a network that you trust, add sslmode=disable to the URL";
        return Some(advice.into());
    }

    let cause = match error {
        sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => cause.to_string(),
        _ => return None,
    };
    match remedy(&cause, has_root_cert_file) {
        Some(remedy) => Some(format!("{cause}. {remedy}")),
        None if cause.contains("certificate") => Some(cause),
        None => None,
    }
}

/// What a certificate lacks, by the words in which rustls refuses it.
fn remedy(cause: &str, has_root_cert_file: bool) -> Option<&'static str> {
    let remedy = if cause.contains("UnsupportedCertVersion") {
        "It is an X.509 version 1 certificate, and version 3 is needed in every sslmode but \
         disable. Issue it again with a subjectAltName extension that has the server's name"
    } else if cause.contains("CaUsedAsEndEntity") {
        "It is marked as an authority's, as `openssl req -x509` does by default. Issue it again \
         with basicConstraints=CA:FALSE, and a subjectAltName that has the server's name"
    } else if cause.contains("not valid for name") {
        "Its subjectAltName must have the host's name; a common name does not count. Connect by a \
         name that it has, or issue it again"
    } else if cause.contains("UnknownIssuer") && has_root_cert_file {
        "Neither the sslrootcert file nor the system has the authority that issued it"
    } else if cause.contains("UnknownIssuer") {
        "Its authority is not one of the system's: add sslrootcert=FILE to the URL"
    } else {
        return None;
    };
    Some(remedy)
}
