//! A managed thread pool.
