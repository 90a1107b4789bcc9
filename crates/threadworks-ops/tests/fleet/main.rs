//! Replicas that are operated as one, on each kind of store.

#![cfg(target_os = "linux")]

/// Makes a test of each function, which is given the way to start a `Place`, for each kind of store.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(crate::place::Place::sqlite) })*
        }
        mod redis {
            $(#[test] #[ignore = "needs redis-server"] fn $test() { super::$test(crate::place::Place::redis) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs PostgreSQL"] fn $test() { super::$test(crate::place::Place::postgres) })*
        }
    };
}

mod alarms;
mod changes;
mod chaos;
#[allow(dead_code, reason = "the other suite uses the rest")]
#[path = "../ops/fixture.rs"]
mod fixture;
mod one_log;
mod outages;
mod place;
#[allow(dead_code, reason = "the other suite uses the rest")]
#[path = "../ops/program.rs"]
mod program;
mod random;
mod replica;
mod requests;
mod stored;
mod view;
