//! Prints what `sha256sum` would for every regular file under a folder, sorted by path. Links are not followed.
//!
//! `cargo run --release --example checksum -- [DIR]`

use std::io::{self, IsTerminal, Write};
use std::{env, fs::File, path::Path, process::ExitCode, time::Duration};

use indicatif::ProgressBar;
use sha2::{Digest, Sha256};
use threadworks::ThreadPool;
use walkdir::{DirEntry, WalkDir};

/// A folder sorts as its name and a slash, so that a walk meets whole paths in byte order.
fn sort_key(entry: &DirEntry) -> impl Iterator<Item = &u8> {
    entry.file_name().as_encoded_bytes().iter().chain(entry.file_type().is_dir().then_some(&b'/'))
}

fn line(path: &Path) -> io::Result<Vec<u8>> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    let raw = path.as_os_str().as_encoded_bytes();
    let mut name = Vec::new();
    for &byte in raw {
        match byte {
            b'\\' | b'\n' | b'\r' => name.extend(byte.escape_ascii()),
            _ => name.push(byte),
        }
    }
    let mark = if name == raw { "" } else { "\\" };
    Ok([format!("{mark}{:x}  ", hash.finalize()).as_bytes(), &name, b"\n"].concat())
}

fn check(entry: walkdir::Result<DirEntry>) -> Result<Vec<u8>, String> {
    let entry = entry.map_err(|error| error.to_string().escape_debug().to_string())?;
    line(entry.path()).map_err(|error| format!("{:?}: {error}", entry.path()))
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let walk = WalkDir::new(env::args_os().nth(1).unwrap_or(".".into())).sort_by(|a, b| sort_key(a).cmp(sort_key(b)));
    let files = walk.into_iter().filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()));
    let (pool, progress) = (ThreadPool::builder().name("checksum").build()?, ProgressBar::new_spinner());
    progress.enable_steady_tick(Duration::from_millis(100));
    // Suspending redraws the spinner, which is worth it only when the lines share its terminal.
    let on_screen = io::stdout().is_terminal();
    let print = |line: &[u8]| {
        let write = || io::stdout().write_all(line);
        if on_screen { progress.suspend(write) } else { write() }
    };
    pool.scope(|s| {
        let mut status = ExitCode::SUCCESS;
        for (done, result) in s.map(files, check).enumerate() {
            match result? {
                Ok(line) => match print(&line) {
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(ExitCode::FAILURE),
                    written => written?,
                },
                Err(message) => {
                    progress.suspend(|| writeln!(io::stderr(), "checksum: {message}"))?;
                    status = ExitCode::FAILURE;
                }
            }
            progress.set_message(format!("{} files", done + 1));
        }
        Ok(status)
    })
}
