//! Measures the memory, threads and descriptors of a test, in a process of its own.

use std::{alloc::System, process::Command, time::Duration};

use cap::Cap;
use tokio::time::{Instant, sleep};

pub(crate) const MIB: usize = 1 << 20;
/// An allocation beyond this aborts the process.
pub(crate) const MEMORY_CAP: usize = 128 * MIB;
/// The heap may stay this much larger, because tables and pools keep their capacity.
const HEAP_TOLERANCE: usize = 2 * MIB;
const IS_CHILD_VARIABLE: &str = "MCP_TESTKIT_ALONE";

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, MEMORY_CAP);

/// Starts the calling test in a new process with 1,024 descriptors, and runs `scenario` there.
pub(crate) fn run_in_own_process(scenario: impl Future<Output = ()>) {
    if std::env::var_os(IS_CHILD_VARIABLE).is_some() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        return runtime.block_on(async {
            tokio::time::timeout(Duration::from_secs(300), scenario)
                .await
                .unwrap()
        });
    }
    let output = Command::new("sh")
        .args(["-c", "ulimit -n 1024 && exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(IS_CHILD_VARIABLE, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{printed}"
    );
}

/// The bytes that the process has allocated so far, freed or not, and those that it holds.
pub(crate) fn allocated_and_held() -> (usize, usize) {
    (HEAP.total_allocated(), HEAP.allocated())
}

/// What the process holds at one moment.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Usage {
    heap: usize,
    threads: usize,
    descriptors: usize,
}

impl Usage {
    pub(crate) fn now() -> Self {
        let count = |folder| std::fs::read_dir(folder).unwrap().count();
        Self {
            heap: HEAP.allocated(),
            threads: count("/proc/self/task"),
            descriptors: count("/proc/self/fd"),
        }
    }

    pub(crate) fn with_more_descriptors(self, more: usize) -> Self {
        Self {
            descriptors: self.descriptors + more,
            ..self
        }
    }

    /// Waits until the process holds no more than this. Nothing announces that, so it polls.
    pub(crate) async fn wait_until_restored(self, mut before_each_check: impl FnMut()) {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            before_each_check();
            let now = Self::now();
            if now.heap <= self.heap + HEAP_TOLERANCE
                && now.threads <= self.threads
                && now.descriptors <= self.descriptors
            {
                return;
            }
            assert!(
                Instant::now() < deadline,
                "it was {self:?}, and stays at {now:?}"
            );
            sleep(Duration::from_millis(20)).await;
        }
    }
}
