//! Shedding and shares of time, in simulated time. The test's thread plays every caller and every worker of a real pool.

mod load;
mod shares;
mod shedding;
mod simulation;
