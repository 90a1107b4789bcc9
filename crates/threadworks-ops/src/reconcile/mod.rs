//! The one place where the ops crate changes pools.
//!
//! Each pool's entry has its `Tuning`, which says what its settings are to be. The reconciler takes a step of that
//! whenever the config, the fleet's layer or a request calls for one, or a change expires.

mod admit;
mod fleet;
mod plan;
mod reconciler;

pub use reconciler::Reconciler;
