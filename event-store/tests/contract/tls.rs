//! Which servers a store will talk to. All are on loopback: `hostaddr` lets one go by another
//! machine's name.

use std::path::Path;
use std::process::Command;

use roomlog_event_store::Store;
use test_support::OwnPostgres;

use crate::support::*;

const BY_ITS_NAME: &str = "host=db.roomlog.test&hostaddr=127.0.0.1";
const BY_ANOTHER_NAME: &str = "host=other.roomlog.test&hostaddr=127.0.0.1";

/// Writes `NAME.crt` and `NAME.key`.
fn certificate(folder: &Path, name: &str, more: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -out {name}.crt -keyout {name}.key {more}"
    );
    openssl(folder, &arguments);
}

fn openssl(folder: &Path, arguments: &str) {
    let made = Command::new("openssl")
        .args(arguments.split_whitespace())
        .current_dir(folder)
        .output();
    let made = made.expect("this test needs the openssl command");
    assert!(made.status.success(), "{made:?}");
}

/// Whether the connection is encrypted, or why there is none.
async fn encrypted(server: &OwnPostgres, parameters: &[&str]) -> Result<bool, String> {
    let store = Store::open(&format!("{}?{}", server.url(), parameters.join("&"))).await;
    let store = store.map_err(|error| error.to_string())?;
    Ok(count(&store, "pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl").await == 1)
}

#[tokio::test]
async fn a_server_elsewhere_must_offer_tls_unless_the_url_says_otherwise() {
    let server = OwnPostgres::start();
    for mode in ["", "sslmode=require"] {
        assert_says(
            encrypted(&server, &[BY_ITS_NAME, mode]).await.unwrap_err(),
            "add sslmode=disable",
        );
    }
    for parameters in [
        &[BY_ITS_NAME, "sslmode=disable"][..],
        &[BY_ITS_NAME, "sslmode=prefer"],
        &[],
    ] {
        assert_eq!(
            encrypted(&server, parameters).await,
            Ok(false),
            "{parameters:?}"
        );
    }
}

#[tokio::test]
async fn a_certificate_must_have_a_trusted_authority_and_the_name_of_the_host() {
    let (server, files) = (OwnPostgres::start(), TestDatabase::sqlite());
    let folder = files.scratch();
    certificate(folder, "ours", "");
    certificate(folder, "theirs", "");
    let signed = "-CA ours.crt -CAkey ours.key -addext subjectAltName=DNS:db.roomlog.test -addext basicConstraints=CA:FALSE";
    certificate(folder, "server", signed);
    server.offer_tls(&folder.join("server.crt"), &folder.join("server.key"));
    let [ours, theirs, missing] = ["ours", "theirs", "missing"]
        .map(|name| format!("sslrootcert={}/{name}.crt", folder.display()));

    for mode in ["", "sslmode=require", "sslmode=verify-full"] {
        assert_eq!(
            encrypted(&server, &[BY_ITS_NAME, mode, &ours]).await,
            Ok(true)
        );
        for authority in ["", "sslrootcert=system", &theirs] {
            let refused = encrypted(&server, &[BY_ITS_NAME, mode, authority])
                .await
                .unwrap_err();
            assert_says(&refused, "UnknownIssuer");
            let is_named = authority == theirs;
            assert_says(
                &refused,
                if is_named {
                    "Neither the sslrootcert file"
                } else {
                    "add sslrootcert=FILE"
                },
            );
        }
        // An authority that is named is used on loopback too.
        for host in [BY_ANOTHER_NAME, ""] {
            assert_says(
                encrypted(&server, &[host, mode, &ours]).await.unwrap_err(),
                "not valid for name",
            );
        }
    }
    assert_says(
        encrypted(&server, &[BY_ITS_NAME, &missing])
            .await
            .unwrap_err(),
        "sslrootcert",
    );
    for unchecked in [
        &[BY_ANOTHER_NAME, "sslmode=prefer"][..],
        &["sslmode=require"],
        &["sslmode=allow"],
        &[],
    ] {
        assert_eq!(
            encrypted(&server, unchecked).await,
            Ok(true),
            "{unchecked:?}"
        );
    }
}

/// The first two are made as PostgreSQL's manual shows, and the last as ours does.
#[tokio::test]
async fn a_certificate_that_will_not_do_is_refused_with_what_it_lacks() {
    let (server, files) = (OwnPostgres::start(), TestDatabase::sqlite());
    let folder = files.scratch();
    let offer = |name: &str| {
        server.offer_tls(
            &folder.join(format!("{name}.crt")),
            &folder.join(format!("{name}.key")),
        )
    };
    let trusting = |name: &str| format!("sslrootcert={}/{name}.crt", folder.display());

    certificate(folder, "db.roomlog.test", "");
    offer("db.roomlog.test");
    let refused = encrypted(&server, &[BY_ITS_NAME, &trusting("db.roomlog.test")])
        .await
        .unwrap_err();
    assert_says(&refused, "basicConstraints=CA:FALSE");
    assert!(!refused.contains("sslrootcert"), "{refused}");

    certificate(folder, "root", "");
    openssl(
        folder,
        "req -new -nodes -out old.csr -keyout old.key -subj /CN=db.roomlog.test",
    );
    openssl(
        folder,
        "x509 -req -in old.csr -CA root.crt -CAkey root.key -CAcreateserial -out old.crt",
    );
    offer("old");
    for mode in ["sslmode=prefer", "sslmode=verify-full"] {
        let refused = encrypted(&server, &[BY_ITS_NAME, mode, &trusting("root")])
            .await
            .unwrap_err();
        assert_says(&refused, "X.509 version 1");
        assert!(!refused.contains("sslrootcert"), "{refused}");
    }

    certificate(
        folder,
        "own",
        "-addext subjectAltName=DNS:db.roomlog.test -addext basicConstraints=CA:FALSE",
    );
    offer("own");
    assert_eq!(
        encrypted(&server, &[BY_ITS_NAME, &trusting("own")]).await,
        Ok(true)
    );
}
