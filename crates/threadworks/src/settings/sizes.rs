//! A pool's two sizes and its growth, of which those that are not given follow from those that are.

use super::{Growth, Settings};

#[derive(Clone, Copy, Default)]
pub(crate) struct GivenSizes {
    /// For both sizes. Either of the next two overrides it.
    pub threads: Option<usize>,
    pub core_threads: Option<usize>,
    pub max_threads: Option<usize>,
    pub growth: Option<Growth>,
}

impl GivenSizes {
    /// A size that is not given is `usual`, unless the other size rules that out.
    pub fn apply(self, usual: usize, settings: Settings) -> Settings {
        let (core, max) = (self.core_threads.or(self.threads), self.max_threads.or(self.threads));
        let max_threads = max.unwrap_or(usual.max(core.unwrap_or(0)));
        let core_threads = core.unwrap_or(usual.min(max_threads));
        // Whoever names a core means Java's model. Anyone else expects `max_threads` to give them threads.
        let implied = if self.core_threads.is_some() { Growth::QueueFirst } else { Growth::ThreadsFirst };
        Settings { core_threads, max_threads, growth: self.growth.unwrap_or(implied), ..settings }
    }
}
