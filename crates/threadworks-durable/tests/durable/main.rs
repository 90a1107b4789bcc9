//! The durable queue, used as a program would use it.

/// Runs each named `fn(&Place)` of the calling module once on each store that has a server.
macro_rules! on_each_server {
    ($($test:ident),+ $(,)?) => {
        #[cfg(feature = "redis")]
        mod on_redis {
            $(#[test]
            #[ignore = "needs redis-server"]
            fn $test() {
                super::$test(&crate::place::Place::redis());
            })+
        }

        #[cfg(feature = "postgres")]
        mod on_postgres {
            $(#[test]
            #[ignore = "needs postgresql"]
            fn $test() {
                super::$test(&crate::place::Place::postgres());
            })+
        }
    };
}

/// Runs each named `fn(&Place)` of the calling module once on each store.
macro_rules! on_each_store {
    ($($test:ident),+ $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                super::$test(&crate::place::Place::sqlite());
            })+
        }

        on_each_server!($($test),+);
    };
}

#[cfg(feature = "tokio")]
mod async_service;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod chaos;
mod child;
mod claiming_ahead;
#[cfg(all(target_os = "linux", any(feature = "postgres", feature = "redis")))]
mod clocks;
mod crashes;
mod defaults;
mod delivery;
#[cfg(unix)]
mod deploys;
mod formats;
mod keys;
#[cfg(feature = "recurring")]
mod kills;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod leases;
mod logs;
mod migrations;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod network;
mod options;
mod outcomes;
mod pauses;
mod place;
mod pool;
#[cfg(feature = "postgres")]
mod postgres_copies;
#[cfg(feature = "postgres")]
mod postgres_guest;
#[cfg(feature = "postgres")]
mod postgres_sql;
#[cfg(feature = "postgres")]
mod postgres_store;
#[cfg(feature = "postgres")]
mod postgres_transactions;
#[cfg(feature = "recurring")]
mod recurring;
#[cfg(feature = "redis")]
mod redis_access;
#[cfg(feature = "redis")]
mod redis_store;
mod refusals;
#[expect(dead_code, reason = "its `main` is replaced by `child`")]
#[path = "../../examples/relay.rs"]
mod relay;
mod several_queues;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod slow_store;
mod spill;
mod sqlite_files;
mod sqlite_store;
mod trouble;
mod until_done;
mod verdicts;
mod waiting;
mod watching;
mod worker;
