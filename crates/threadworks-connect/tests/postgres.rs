//! The client of a real PostgreSQL, with `psql` beside it where an address must mean the same to both.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use threadworks_connect::postgres::{Address, Client};
use threadworks_test_servers::{Certificates, Conditions, PASSWORD, PgBouncer, PostgresServer, Proxy};

type Environment<'a> = &'a [(&'a str, &'a str)];

fn client_in(url: &str, environment: Environment<'_>) -> Result<Client, String> {
    let variable = |name: &str| environment.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    let address = Address::parse_in(url, &[], &variable).map_err(|error| error.to_string())?;
    Ok(Client::new(&Arc::new(address)))
}

fn client(url: &str) -> Client {
    client_in(url, &[]).unwrap()
}

fn ask(client: &Client, question: &str) -> Result<String, String> {
    let rows = client.call_or_repeat(|connection| connection.query(question, &[]));
    rows.map(|rows| rows[0].get(0)).map_err(|cause| client.address().explain(cause).to_string())
}

/// Who is connected to what, and how.
const SESSION: &str = "SELECT concat_ws(' ', current_user, current_database(), current_setting('port'),
                           CASE WHEN inet_client_addr() IS NULL THEN 'socket' WHEN ssl THEN 'tls' ELSE 'plain' END)
                       FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

fn session(url: &str, environment: Environment<'_>) -> Result<String, String> {
    ask(&client_in(url, environment)?, SESSION)
}

fn session_of_psql(url: &str, environment: Environment<'_>) -> Option<String> {
    let mut psql = PostgresServer::program("psql");
    psql.env_clear().env("HOME", "/nonexistent").envs(environment.iter().copied()).args(["-XAtw", "-c", SESSION, url]);
    let output = psql.output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim_end().to_owned())
}

/// Both get a session that ends in the expected words, or both fail and this client says these.
#[track_caller]
fn check_beside_psql(url: &str, environment: Environment<'_>, expected: Result<&str, &str>) {
    let ours = session(url, environment);
    assert_eq!(ours.clone().ok(), session_of_psql(url, environment), "{url} {environment:?}: {ours:?}");
    match (&ours, expected) {
        (Ok(session), Ok(end)) if session.ends_with(end) => {}
        (Err(message), Err(words)) if message.contains(words) && !message.contains(PASSWORD) => {}
        _ => panic!("{url} {environment:?}: {ours:?}"),
    }
}

#[test]
#[ignore = "needs postgresql"]
fn a_client_outlives_a_restart_and_gives_up_on_a_frozen_server() {
    let server = PostgresServer::start();
    let (client, works) = (client(&server.url()), |client| ask(client, "SELECT ''").map(drop));
    assert_eq!(works(&client), Ok(()));
    server.kill();
    server.revive();
    assert_eq!(works(&client), Ok(()));

    server.freeze();
    assert!(works(&client).unwrap_err().ends_with("did not answer within 5s"));
    server.thaw();
    assert_eq!(works(&client), Ok(()));
    server.kill();
    assert!(works(&client).unwrap_err().starts_with("cannot reach postgres://127.0.0.1:"));
}

#[test]
#[ignore = "needs postgresql and pgbouncer"]
fn a_client_works_inside_an_async_runtime_and_knows_a_pooler() {
    let server = PostgresServer::start();
    let bouncer = PgBouncer::before(&server);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let [pooled, direct] = [bouncer.url(), server.url()].map(|url| client(&url));
        assert_eq!(
            [&pooled, &direct].map(|it| it.call(|connection| Ok(connection.is_pooled())).unwrap()),
            [true, false]
        );
        direct.call(|connection| connection.query_as_is("LISTEN news", &[])).unwrap();
        server.sql("NOTIFY news, 'hello'");
        let heard = direct.call(|connection| connection.notifications(Duration::from_secs(60))).unwrap();
        assert_eq!(heard[0].payload(), "hello");
    });
}

#[test]
#[ignore = "needs postgresql and openssl"]
fn each_sslmode_checks_what_it_does_in_libpq_from_the_url_or_the_environment() {
    let (ours, other) = (Certificates::new(), Certificates::new());
    let server = PostgresServer::with_tls(&ours);
    server.sql(&format!("SET password_encryption = 'scram-sha-256'; CREATE ROLE scram LOGIN PASSWORD '{PASSWORD}'"));
    let (by_address, by_name) = (server.url(), server.url().replace("127.0.0.1", "localhost"));
    let (our_ca, other_ca) = (ours.authority().display().to_string(), other.authority().display().to_string());
    for (url, mode, authority, expected) in [
        (&by_address, "disable", None, Ok("plain")),
        (&by_address, "allow", None, Ok("plain")),
        (&by_address, "prefer", None, Ok("tls")),
        (&by_address, "require", None, Ok("tls")),
        (&by_address, "verify-ca", Some(&our_ca), Ok("tls")),
        (&by_name, "verify-full", Some(&our_ca), Ok("tls")),
        (&by_address, "verify-full", Some(&our_ca), Err("not valid for name")),
        (&by_name, "require", Some(&other_ca), Err("not signed by a trusted")),
        (&by_name, "verify-full", None, Err("not signed by a trusted")),
    ] {
        let parameter = authority.map(|file| format!("&sslrootcert={file}")).unwrap_or_default();
        check_beside_psql(&format!("{url}?sslmode={mode}{parameter}"), &[], expected);
        let variables: Vec<_> = authority.map(|file| ("PGSSLROOTCERT", file.as_str())).into_iter().collect();
        check_beside_psql(url, &[&variables[..], &[("PGSSLMODE", mode)]].concat(), expected);
    }
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".postgresql")).unwrap();
    fs::copy(other.authority(), home.path().join(".postgresql/root.crt")).unwrap();
    let at_home = [("HOME", home.path().to_str().unwrap())];
    check_beside_psql(&format!("{by_name}?sslmode=require"), &at_home, Err("not signed by a trusted"));
    check_beside_psql(&format!("{by_name}?sslmode=disable"), &[("PGSSLMODE", "require")], Ok("plain"));
    check_beside_psql(&format!("{by_name}?sslsni=0&ssl=true"), &[], Ok("tls"));
    let with_scram = by_name.replace("//postgres:", "//scram:");
    check_beside_psql(&format!("{with_scram}?sslmode=require&channel_binding=require"), &[], Ok("tls"));
    check_beside_psql(&by_name.replace(PASSWORD, "wrong"), &[], Err("refused the user or the password"));
    check_beside_psql(&PostgresServer::start().url(), &[("PGSSLMODE", "require")], Err(""));
    // Only the `psql` of PostgreSQL 17 and later knows this one.
    assert!(session(&format!("{by_name}?sslmode=require&sslnegotiation=direct"), &[]).unwrap().ends_with("tls"));
}

#[test]
#[ignore = "needs postgresql and openssl"]
fn a_certificate_of_version_1_gives_tls_and_says_why_it_cannot_be_verified() {
    let certificates = Certificates::of_version_1();
    let server = PostgresServer::with_tls(&certificates);
    let url = server.url().replace("127.0.0.1", "localhost");
    for query in ["", "?sslmode=require", "?sslmode=require&ssl_max_protocol_version=TLSv1.2"] {
        check_beside_psql(&format!("{url}{query}"), &[], Ok("tls"));
    }
    let verified = format!("{url}?sslmode=verify-full&sslrootcert={}", certificates.authority().display());
    let refusal = session(&verified, &[]).unwrap_err();
    assert!(refusal.contains("X.509 version 1") && refusal.contains("subjectAltName"), "{refusal}");
}

#[test]
#[ignore = "needs postgresql"]
fn what_the_url_leaves_out_or_says_twice_is_found_as_libpq_finds_it() {
    let home = tempfile::tempdir().unwrap();
    fs::set_permissions(home.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let directory = home.path().to_str().unwrap();
    let server = PostgresServer::with_settings(&[&format!("unix_socket_directories={directory}")]);
    server.sql("CREATE ROLE app LOGIN PASSWORD 'p:ss\\'");
    server.sql("CREATE DATABASE shop");
    let (port, login) = (server.port().to_string(), format!("postgres://postgres:{PASSWORD}@"));
    let over = |way: &str, who: &str| format!("{who} {port} {way}");

    let variables = [("PGUSER", "app"), ("PGDATABASE", "shop"), ("PGPASSWORD", "p:ss\\"), ("PGPORT", &port)];
    check_beside_psql("postgres://127.0.0.1", &variables, Ok(&over("plain", "app shop")));
    check_beside_psql(&server.url(), &variables, Ok(&over("plain", "postgres postgres")));
    check_beside_psql(
        "postgres://",
        &[&variables[..], &[("PGHOST", directory)]].concat(),
        Ok(&over("socket", "app shop")),
    );
    check_beside_psql(&format!("{}?host={directory}", server.url()), &[], Ok(&over("socket", "postgres postgres")));
    check_beside_psql(&format!("{login}127.0.0.1:1/shop?port={port}"), &[], Ok(&over("plain", "postgres shop")));
    check_beside_psql(&format!("{login}none.invalid:{port}?hostaddr=127.0.0.1"), &[], Ok("plain"));

    let passwords = home.path().join(".pgpass");
    fs::write(&passwords, format!("# shop\r\n*:1:*:app:no\r\n127.0.0.1:{port}:*:app:p\\:ss\\\\\r\n")).unwrap();
    let services = format!("[other]\nport=1\n\n# ours\n[shop]\nhost=127.0.0.1\nport={port}\nuser=app\ndbname=shop\n");
    fs::write(home.path().join(".pg_service.conf"), services).unwrap();
    let variables = [("HOME", directory), ("PGUSER", "postgres")];
    check_beside_psql("postgres://?service=shop", &variables, Err("needs a password"));
    fs::set_permissions(&passwords, fs::Permissions::from_mode(0o600)).unwrap();
    check_beside_psql("postgres://?service=shop", &variables, Ok(&over("plain", "app shop")));
}

#[test]
#[ignore = "needs postgresql"]
fn a_host_that_is_silent_or_of_the_wrong_kind_is_passed_over() {
    let (read_only, writable) =
        (PostgresServer::with_settings(&["default_transaction_read_only=on"]), PostgresServer::start());
    let silent = Proxy::before(read_only.port());
    silent.set(Conditions { is_black_hole: true, ..Conditions::default() });
    let url = |first: u16, query: &str| {
        format!("postgres://postgres:{PASSWORD}@127.0.0.1:{first},127.0.0.1:{}/postgres?{query}", writable.port())
    };
    let [first, second] = [&read_only, &writable].map(|server| format!("{} plain", server.port()));
    check_beside_psql(&url(silent.port(), "connect_timeout=2"), &[], Ok(&second));
    assert!(session(&url(silent.port(), ""), &[]).unwrap().ends_with(&second));
    for (wanted, expected) in [
        ("any", Ok(&*first)),
        ("read-only", Ok(&first)),
        ("read-write", Ok(&second)),
        ("primary", Ok(&first)),
        ("prefer-standby", Ok(&first)),
        ("standby", Err("it is not a standby")),
    ] {
        check_beside_psql(&url(read_only.port(), &format!("target_session_attrs={wanted}")), &[], expected);
    }
}
