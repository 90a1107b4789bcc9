//! Uses rustls's default provider, before and after the crates have used TLS themselves.

use std::io::Read;
use std::net::TcpListener;
use std::thread;

use rustls::crypto::CryptoProvider;
use threadworks_durable::Store;
use threadworks_ops::Ops;

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 22;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let _ops = Ops::builder().start()?;
    assert_eq!(first_byte_sent_to_redis()?, HANDSHAKE);
    assert!(CryptoProvider::get_default().is_none(), "a crate has installed a provider for the whole program");

    #[expect(deprecated, reason = "programs call it, and it panics if two providers are turned on")]
    let _ = rustls::ClientConfig::builder();
    assert_eq!(first_byte_sent_to_redis()?, HANDSHAKE);
    println!("rustls works with the provider that the program has chosen");
    Ok(())
}

fn first_byte_sent_to_redis() -> std::io::Result<u8> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("rediss://{}?queue=mail", listener.local_addr()?);
    let server = thread::spawn(move || {
        let mut byte = [0];
        listener.accept()?.0.read_exact(&mut byte).map(|()| byte[0])
    });
    let error = Store::open(url).expect_err("the server hangs up");
    assert!(error.to_string().contains("did not complete a TLS handshake"), "{error}");
    server.join().expect("the server does not panic")
}
