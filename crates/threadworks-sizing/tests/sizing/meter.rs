use std::thread;
use std::time::Duration;

use threadworks_sizing::Meter;

const MS: Duration = Duration::from_millis(1);

#[test]
fn sleep_is_waiting_and_not_cpu_time() {
    let meter = Meter::new();
    assert_eq!(meter.measure(|| (thread::sleep(50 * MS), 7).1), 7);
    let times = meter.times().unwrap();
    assert!(times.wait > times.cpu, "{times:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn threads_that_fight_over_the_cpus_are_not_taken_to_wait_for_io() {
    use threadworks_sizing::{SyntheticTask, TaskTimes, available_cores};

    let (meter, task) = (Meter::new(), SyntheticTask::new(TaskTimes::new(15 * MS, Duration::ZERO).unwrap()));
    let threads = 8 * available_cores().ceil() as usize;
    let all_started = std::sync::Barrier::new(threads);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                all_started.wait();
                meter.measure(|| task.run()).unwrap();
            });
        }
    });
    let times = meter.times().unwrap();
    assert!(times.waited_for_cpu.unwrap() > times.wait, "{times:?}");
}
