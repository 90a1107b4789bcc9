//! Where a program's config comes from, and how its last version fared.

use std::path::PathBuf;
use std::time::SystemTime;

use super::Content;
use crate::error::FileError;

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(PathBuf),
    /// Without its password and its query, which may hold a token.
    #[cfg_attr(not(feature = "config-url"), expect(dead_code, reason = "only `config_url` makes one"))]
    Url(String),
    /// [`Ops::apply_config`](crate::Ops::apply_config).
    Pushed,
}

impl Source {
    /// In the API, and as the author of its changes.
    pub fn name(&self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Url(_) => "url",
            Self::Pushed => "pushed",
        }
    }

    /// What an error calls it.
    pub fn location(&self) -> PathBuf {
        match self {
            Self::File(path) => path.clone(),
            Self::Url(url) => url.into(),
            Self::Pushed => "the pushed config".into(),
        }
    }

    /// The reason of its changes.
    pub fn reason(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Url(url) => url.clone(),
            Self::Pushed => String::new(),
        }
    }
}

/// The config with which a program starts.
#[derive(Debug)]
pub enum FirstConfig {
    None,
    /// The start fails unless this can be applied, with an error that calls it `name`.
    Required {
        source: Source,
        name: PathBuf,
        content: Content,
    },
    /// The source cannot be read, and the program may start without it.
    #[cfg(feature = "config-url")]
    Absent(Source, super::Fault),
}

#[derive(Clone, Debug)]
pub struct ConfigStatus {
    #[cfg_attr(not(feature = "server"), expect(dead_code, reason = "only the API shows it"))]
    pub source: Source,
    /// When a version was last applied.
    pub loaded_at: Option<SystemTime>,
    /// Why the config as it is now has not been applied.
    pub error: Option<FileError>,
}
