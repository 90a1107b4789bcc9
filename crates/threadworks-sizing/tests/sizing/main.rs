//! The crate on real pools and threads. What depends on speed is tested on models, beside the code.

mod auto;
mod load;
mod meter;
