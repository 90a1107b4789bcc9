//! Sizing formula, load test and automatic sizing for threadworks pools.

#![forbid(unsafe_code)]
