//! Checking a file without applying it.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::document::Document;
use super::{Fault, text};
use crate::advice;
use crate::alarm::Rules;
use crate::error::FileError;
use crate::patch::write_settings;

/// What [`check_file`] found. It serializes as `{"pools": [{"name", "settings", "warnings"}]}`, where `settings` holds
/// the keys that the file gives.
#[derive(Clone, Debug, Serialize)]
pub struct CheckedFile {
    pools: Vec<CheckedPool>,
}

#[derive(Clone, Debug, Serialize)]
struct CheckedPool {
    name: String,
    settings: Map<String, Value>,
    warnings: Vec<String>,
}

impl CheckedFile {
    /// The names of the file's pools, in its order.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.pools.iter().map(|pool| pool.name.as_str())
    }

    /// Each setting that is valid but cannot work, as its pool's name and a message.
    pub fn warnings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pools.iter().flat_map(|pool| pool.warnings.iter().map(|warning| (pool.name.as_str(), warning.as_str())))
    }
}

/// Checks a config file as if it were to build every pool that it names.
///
/// A running program can still refuse it, since there a key left out keeps the pool's own value.
///
/// # Errors
///
/// The first fault in the file, with its line.
pub fn check_file(path: impl AsRef<Path>) -> Result<CheckedFile, FileError> {
    check(path.as_ref()).map_err(|fault| fault.in_file(path.as_ref()))
}

fn check(path: &Path) -> Result<CheckedFile, Fault> {
    let document = Document::parse(&text::read(path)?)?;
    let mut rules = Rules::default();
    document.set_alarms(&mut rules);
    let mut pools = Vec::new();
    for table in document.pools {
        let whole = table.patch.over_defaults();
        whole.validate().map_err(|error| table.fault(&error))?;
        let mut warnings = advice::warnings(&whole);
        warnings.extend(rules.warnings(&table.name, &whole));
        if table.patch.needs_handler() {
            warnings.push("rejection = \"custom\" works only on a pool that code built with on_rejected".to_owned());
        }
        let mut settings = write_settings(&whole);
        settings.retain(|key, _| table.key_lines.contains_key(key));
        pools.push(CheckedPool { name: table.name, settings, warnings });
    }
    Ok(CheckedFile { pools })
}
