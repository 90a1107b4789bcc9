//! A workload that runs a program for each task, and leaves no process behind.

use std::io::{self, BufRead, BufReader, PipeWriter, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::children::Children;
use super::workload::Workload;
use crate::meter::Usage;

const LONGEST_LINE: u64 = 300;

pub(super) struct Program {
    command: Box<dyn Fn() -> Command + Send + Sync>,
    children: Children,
    /// Shared by each task until its child is reaped, so that `kill` can wait for them all.
    in_flight: RwLock<()>,
    /// One pipe serves every child: a pipe each would hold a task for as long as any descendant kept it open.
    stderr: Mutex<Option<Arc<PipeWriter>>>,
    last_line: Arc<Mutex<Option<String>>>,
    /// Closed when the pipe has been read to its end.
    drained: Mutex<mpsc::Receiver<()>>,
    start_error: Mutex<Option<io::Error>>,
}

impl Program {
    pub fn new(command: Box<dyn Fn() -> Command + Send + Sync>) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (done, drained) = mpsc::channel();
        let last_line = Arc::new(Mutex::new(None));
        let kept = Arc::clone(&last_line);
        thread::Builder::new().name("tune-stderr".into()).spawn(move || {
            keep_last_line(reader, &kept);
            drop(done);
        })?;
        Ok(Self {
            command,
            children: Children::default(),
            in_flight: RwLock::new(()),
            stderr: Mutex::new(Some(Arc::new(writer))),
            last_line,
            drained: Mutex::new(drained),
            start_error: Mutex::new(None),
        })
    }

    /// Why the program could not be started, the last time that it could not.
    pub fn take_start_error(&self) -> Option<io::Error> {
        self.start_error.lock().take()
    }

    /// The last line of standard error. No task can start after this.
    pub fn finish(&self) -> Option<String> {
        self.stderr.lock().take();
        // A daemon that the program started may keep the pipe open for ever.
        let _ = self.drained.lock().recv_timeout(Duration::from_millis(100));
        self.last_line.lock().take()
    }

    fn prepare(&self) -> io::Result<Command> {
        let stderr = self.stderr.lock().clone().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut command = (self.command)();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.try_clone()?);
        Ok(command)
    }
}

impl Workload for Program {
    fn run(&self, elsewhere: Option<&mut Usage>) -> Result<(), String> {
        let _in_flight = self.in_flight.read();
        if threadworks::is_cancelled() {
            return Err("cancelled".into());
        }
        let child = self.prepare().and_then(|command| self.children.spawn(command)).map_err(|error| {
            let cause = format!("cannot start: {error}");
            *self.start_error.lock() = Some(error);
            cause
        })?;
        let status = self.children.wait(child, elsewhere).map_err(|error| format!("cannot wait: {error}"))?;
        if status.success() { Ok(()) } else { Err(status.to_string()) }
    }

    fn kill(&self) {
        self.children.kill_all();
        // Only a process stuck in the kernel takes long to die, and nothing more can be done about that one.
        drop(self.in_flight.try_write_for(Duration::from_secs(2)));
    }
}

/// Reads to the end in bounded memory: a very long line counts as several.
fn keep_last_line(stream: impl Read, last_line: &Mutex<Option<String>>) {
    let mut stream = BufReader::new(stream);
    let mut line = Vec::new();
    while stream.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
        if !line.trim_ascii().is_empty() {
            *last_line.lock() = Some(String::from_utf8_lossy(line.trim_ascii()).into_owned());
        }
        line.clear();
    }
}
