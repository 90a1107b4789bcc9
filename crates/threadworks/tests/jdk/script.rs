//! Random scripts, and their spelling for `Oracle.java`.

use std::fmt;

use fastrand::Rng;
use threadworks::Rejection;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Submit,
    /// Lets one running task return: the one at this index, modulo how many run.
    Finish(usize),
    Shutdown,
    ShutdownNow,
}

#[derive(Debug)]
pub struct Script {
    pub core: usize,
    pub max: usize,
    pub capacity: usize,
    pub policy: Rejection,
    pub steps: Vec<Step>,
}

impl Script {
    pub fn draw(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policies = [Rejection::Abort, Rejection::CallerRuns, Rejection::Discard, Rejection::DiscardOldest];
        let (max, capacity) = (rng.usize(1..=4), rng.usize(..=4));
        let (core, policy) = (rng.usize(..=max), policies[rng.usize(..policies.len())]);

        let mut steps = Vec::new();
        // The load comes in tides, so that the pool both saturates and drains.
        for submits_in_ten in [8, 2, 7] {
            let length = rng.usize(4..16);
            steps.extend((0..length).map(|_| work(&mut rng, submits_in_ten)));
        }
        steps.push(if rng.bool() { Step::Shutdown } else { Step::ShutdownNow });
        for _ in 0..rng.usize(..6) {
            steps.push(match rng.u8(..8) {
                0 => Step::Shutdown,
                1 => Step::ShutdownNow,
                _ => work(&mut rng, 4),
            });
        }
        steps.extend((0..max + capacity).map(|_| work(&mut rng, 0)));
        Self { core, max, capacity, policy, steps }
    }
}

fn work(rng: &mut Rng, submits_in_ten: u8) -> Step {
    if rng.u8(..10) < submits_in_ten { Step::Submit } else { Step::Finish(rng.usize(..12)) }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "pool {} {} {} {}", self.core, self.max, self.capacity, self.policy)?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Submit => writeln!(f, "submit"),
            Step::Finish(choice) => writeln!(f, "finish {choice}"),
            Step::Shutdown => writeln!(f, "shutdown"),
            Step::ShutdownNow => writeln!(f, "shutdown-now"),
        })
    }
}
