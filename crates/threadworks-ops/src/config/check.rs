//! Checking a file without applying it.

use std::path::Path;

use serde::Serialize;
use threadworks::Rejection;
use threadworks::operators::Limits;

use super::document::{Document, PoolTable};
use super::{Fault, file};
use crate::alarm::Rules;
use crate::api::{CheckedPool, ConfigFault, Verdict};
use crate::error::FileError;
use crate::settings::{Layers, Patch, advice};

/// What [`check_file`] found. It serializes as `{"pools": [{"name", "settings", "warnings"}]}`, where `settings` holds
/// the keys that the file gives.
#[derive(Clone, Debug, Serialize)]
pub struct CheckedFile {
    pools: Vec<CheckedPool>,
}

impl CheckedFile {
    pub(crate) fn new(
        document: &Document,
        mut warnings: impl FnMut(&PoolTable) -> Result<Vec<String>, Fault>,
    ) -> Result<Self, Fault> {
        let mut pools = Vec::new();
        for table in document.pools() {
            let warnings = warnings(table)?;
            pools.push(CheckedPool { name: table.name.clone(), settings: table.patch.to_json(), warnings });
        }
        Ok(Self { pools })
    }

    /// The names of the file's pools, in its order.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.pools.iter().map(|pool| pool.name.as_str())
    }

    /// Each setting that is valid but cannot work, as its pool's name and a message.
    pub fn warnings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pools.iter().flat_map(|pool| pool.warnings.iter().map(|warning| (pool.name.as_str(), warning.as_str())))
    }
}

impl From<Result<CheckedFile, FileError>> for Verdict {
    fn from(outcome: Result<CheckedFile, FileError>) -> Self {
        let error = outcome.as_ref().err().map(ConfigFault::from);
        Self { ok: error.is_none(), pools: outcome.ok().map(|checked| checked.pools), error }
    }
}

impl From<&FileError> for ConfigFault {
    fn from(error: &FileError) -> Self {
        Self { line: error.line(), message: error.message().to_owned() }
    }
}

/// Checks a config file as if it were to build every pool that it names.
///
/// A program can still refuse it, because of what its code or its environment sets.
/// [`Ops::check_config`](crate::Ops::check_config) takes those into account.
///
/// # Errors
///
/// The first fault in the file, with its line.
pub fn check_file(path: impl AsRef<Path>) -> Result<CheckedFile, FileError> {
    file::read(path.as_ref()).and_then(|text| check(&text)).map_err(|fault| fault.in_file(path))
}

fn check(text: &str) -> Result<CheckedFile, Fault> {
    let document = Document::parse(text)?;
    let rules = document.rules_over(&Rules::default());
    CheckedFile::new(&document, |table| {
        let layers = Layers::new(Patch::default(), table.patch.clone(), Patch::default());
        let resolved = layers.alone(&Limits { has_handler: true, ..Limits::default() });
        let settings = resolved.map_err(|problem| table.fault(&problem))?.settings;
        let mut warnings = advice::warnings(&settings);
        warnings.extend(rules.warnings(&table.name, &settings));
        if settings.rejection == Rejection::Custom {
            warnings.push("rejection = \"custom\" works only on a pool that code built with on_rejected".to_owned());
        }
        Ok(warnings)
    })
}
