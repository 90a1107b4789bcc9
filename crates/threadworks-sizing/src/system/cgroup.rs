//! A container's CPU quota, under cgroup v1 or v2. The standard library reads it too, but rounds it to whole CPUs.

use std::fs;
use std::path::{Path, PathBuf};

/// The directories of the process's CPU cgroup and of its ancestors, any of which may hold a quota.
pub(super) struct Cgroup {
    levels: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Quota {
    pub cores: f64,
    pub periods: u64,
    pub throttled: u64,
}

impl Cgroup {
    /// Takes the text of `/proc/self/cgroup` and `/proc/self/mountinfo`.
    pub fn find(memberships: &str, mounts: &str) -> Self {
        let has_cpu = |list: &str| list.split(',').any(|name| name == "cpu");
        let groups = || memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        // Where both versions are mounted, a controller that v1 lists is not in v2.
        let (kind, group) = match groups().find(|(controllers, _)| has_cpu(controllers)) {
            Some((_, group)) => ("cgroup", Some(group)),
            None => ("cgroup2", groups().find(|(controllers, _)| controllers.is_empty()).map(|(_, group)| group)),
        };
        let levels = mounts.lines().find_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let mut filesystem = filesystem.split(' ');
            if filesystem.next()? != kind || (kind == "cgroup" && !has_cpu(filesystem.nth(1)?)) {
                return None;
            }
            let mut mount = mount.split(' ').skip(3);
            let (root, mount_point) = (mount.next()?, Path::new(mount.next()?));
            let below_root = Path::new(group?).strip_prefix(root).ok()?;
            Some(below_root.ancestors().map(|level| mount_point.join(level)).collect())
        });
        Self { levels: levels.unwrap_or_default() }
    }

    /// The tightest quota, if there is one.
    pub fn quota(&self) -> Option<Quota> {
        let quotas = self.levels.iter().filter_map(|level| Some((cores_at(level)?, level)));
        let (cores, level) = quotas.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let stat = fs::read_to_string(level.join("cpu.stat")).unwrap_or_default();
        let count = |key| stat.lines().find_map(|line| line.strip_prefix(key)?.parse().ok()).unwrap_or(0);
        Some(Quota { cores, periods: count("nr_periods "), throttled: count("nr_throttled ") })
    }
}

/// No quota is `max` in v2 and -1 in v1, neither of which parses.
fn cores_at(level: &Path) -> Option<f64> {
    let read = |file| fs::read_to_string(level.join(file)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?))?;
    let mut micros = text.split_whitespace().map(|field| field.parse::<u64>().ok().filter(|&micros| micros > 0));
    Some(micros.next()?? as f64 / micros.next()?? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lays out `files` under a directory that stands in for `MOUNT`.
    fn quota(memberships: &str, mounts: &str, files: &[(&str, &str)]) -> Option<Quota> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Cgroup::find(memberships, &mounts.replace("MOUNT", mount.path().to_str().unwrap())).quota()
    }

    const V2: &str = "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 20 0:26 / MOUNT rw shared:4 - cgroup2 cgroup2 rw\n";

    #[test]
    fn the_tightest_level_of_v2_sets_the_quota() {
        let files = [
            ("pods/cpu.max", "max 100000\n"),
            ("pods/web/cpu.max", "150000 100000\n"),
            ("pods/web/cpu.stat", "usage_usec 9\nnr_periods 40\nnr_throttled 7\n"),
            ("pods/web/app/cpu.max", "400000 100000\n"),
        ];
        assert_eq!(quota("0::/pods/web/app\n", V2, &files), Some(Quota { cores: 1.5, periods: 40, throttled: 7 }));
    }

    #[test]
    fn a_container_that_sees_only_its_own_v1_group_finds_its_quota() {
        let memberships = "5:cpuset:/docker/f00\n4:cpu,cpuacct:/docker/f00\n0::/\n";
        let mounts = "1 0 0:1 /docker/f00 MOUNT/cpuset ro - cgroup cgroup rw,cpuset\n\
                      2 0 0:2 /docker/f00 MOUNT/cpu ro - cgroup cgroup rw,cpu,cpuacct\n";
        let files = |quota| [("cpu/cpu.cfs_quota_us", quota), ("cpu/cpu.cfs_period_us", "100000\n")];
        assert_eq!(quota(memberships, mounts, &files("50000\n")).unwrap().cores, 0.5);
        assert_eq!(quota(memberships, mounts, &files("-1\n")), None);
    }

    #[test]
    fn no_limit_and_no_cgroups_are_no_quota() {
        assert_eq!(quota("0::/\n", V2, &[("cpu.max", "max 100000\n")]), None);
        assert_eq!(quota("", "", &[]), None);
    }
}
