//! A durable job queue in front of a threadworks pool.

#![forbid(unsafe_code)]
