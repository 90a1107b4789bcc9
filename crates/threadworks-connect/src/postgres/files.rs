//! libpq's service file and password file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Error;

/// The keywords under `[name]` in the first of these files that has such a section.
pub(super) fn service(name: &str, files: impl Iterator<Item = PathBuf>) -> Result<BTreeMap<String, String>, Error> {
    let heading = format!("[{name}]");
    for text in files.filter_map(|file| read(&file)) {
        let mut lines = text.lines().map(str::trim);
        if lines.any(|line| line == heading) {
            let section = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            return Ok(section.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect());
        }
    }
    Err(Error::invalid_url(format!("no service file has the service {heading}: name the file in PGSERVICEFILE")))
}

/// The password on the first line that fits this host, port, database and user.
pub(super) fn password(file: &Path, login: [&str; 4]) -> Option<String> {
    // Like libpq, this trusts no file that others can read.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&fs::metadata(file).ok()?) & 0o077 != 0 {
        return None;
    }
    let fits = |fields: &Vec<String>| {
        fields.len() > login.len() && fields.iter().zip(login).all(|(field, wanted)| field == "*" || field == wanted)
    };
    Some(read(file)?.lines().map(fields).find(fits)?.swap_remove(login.len()))
}

fn read(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).trim_start_matches('\u{FEFF}').to_owned())
}

/// Splits a line at each colon that no backslash stands before.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
