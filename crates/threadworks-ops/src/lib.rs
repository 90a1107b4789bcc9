//! Config file, metrics, alarms, admin API and console for threadworks pools.

#![forbid(unsafe_code)]
