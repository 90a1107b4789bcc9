//! Models of the pool as it ships, run by `scripts/loom` through every interleaving up to a number of preemptions.
//!
//! A lost wake-up or a stranded task leaves every thread blocked, which loom reports as a deadlock. So each model
//! waits for its tasks before it shuts the pool down, as the shutdown would rescue them.
//!
//! Loom searches only a model's race. The steps before it, in `set_up`, run in one order. So do those after it,
//! from `close` or `loom::skip_branch` on.
#![cfg(threadworks_loom)]

mod blocked;
mod cancel;
mod cell;
mod children;
mod gate;
mod handles;
mod held;
mod keys;
mod kit;
mod lane;
mod launch;
mod reconfigure;
mod shutdown;
mod timeouts;
mod timers;
mod wake;
