//! Who a server runs as. PostgreSQL and PgBouncer refuse to run as root, so root's servers run as `nobody`.

use std::path::Path;
use std::process::Command;

#[cfg(unix)]
const NOBODY: u32 = 65534;

/// Gives a directory that this process has made, and all in it, to the servers' user.
pub(crate) fn hand_over(path: &Path) {
    #[cfg(unix)]
    if owner_of(path) == 0 {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    if path.is_dir() {
        for entry in std::fs::read_dir(path).unwrap() {
            hand_over(&entry.unwrap().path());
        }
    }
}

/// A command that runs in `directory`, as its owner.
pub(crate) fn command_in(directory: &Path, program: &Path) -> Command {
    let mut command = Command::new(program);
    #[cfg(unix)]
    if owner_of(directory) == NOBODY {
        use std::os::unix::process::CommandExt;
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(directory);
    command
}

#[cfg(unix)]
fn owner_of(path: &Path) -> u32 {
    std::os::unix::fs::MetadataExt::uid(&std::fs::metadata(path).unwrap())
}

/// Runs a command to its end, and returns what it printed.
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {:?}: {cause}", command.get_program()));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
