//! What this process logs. One subscriber serves all tests, and each reads the lines that name its store.

use std::io;
use std::sync::Once;

use parking_lot::Mutex;

use crate::waiting::until;

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl io::Write for Recorder {
    /// The subscriber writes each line in one call.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LINES.lock().push(String::from_utf8_lossy(line).into_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Every test calls this before it uses a store. An event that raced with it could stay switched off for good.
pub fn record() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::fmt().with_ansi(false).with_writer(|| Recorder).init());
}

pub struct Log {
    store: String,
    first_line: usize,
}

impl Log {
    /// The lines from now on about the store at this location.
    pub fn about(location: &str) -> Self {
        // A server's host and port, or a file's path.
        let store = location.split_once('@').map_or(location, |(_, rest)| rest.split(['/', '?']).next().unwrap());
        Self { store: store.to_owned(), first_line: LINES.lock().len() }
    }

    pub fn lines_with(&self, words: &str) -> Vec<String> {
        let lines = LINES.lock();
        lines[self.first_line..]
            .iter()
            .filter(|line| line.contains(&self.store) && line.contains(words))
            .cloned()
            .collect()
    }

    pub fn count(&self, words: &str) -> usize {
        self.lines_with(words).len()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        until(&format!("the log says {words:?}"), || self.count(words) > 0);
    }
}
