//! A change to one pool of this process, which lasts until the layers change the same key.

use threadworks::{ConfigError, PoolHandle};

use crate::settings::{ChangeRequest, Patch, advice};

#[derive(Debug)]
pub enum NotChanged {
    Refused(ConfigError),
    /// What the pool holds for the keys that are not as the request expected.
    Unexpected(Box<Patch>),
}

/// Returns advice on the change, if there is any.
pub(super) fn change(pool: &PoolHandle, author: &str, request: &ChangeRequest) -> Result<Option<String>, NotChanged> {
    let stats = pool.stats();
    let mut before = pool.settings();
    // The comparison is inside the edit, so that not even code or a sizer can come between the two.
    let after = pool.reconfigure_as(author, &request.reason, |settings| {
        before = settings.clone();
        if request.expect.unlike(settings).is_empty() {
            request.patch.apply_to(settings);
        }
    });
    let unexpected = request.expect.unlike(&before);
    if !unexpected.is_empty() {
        return Err(NotChanged::Unexpected(Box::new(Patch::of(&before, unexpected.keys()))));
    }
    Ok(advice::about_raised_maximum(&before, &after.map_err(NotChanged::Refused)?, &stats))
}
