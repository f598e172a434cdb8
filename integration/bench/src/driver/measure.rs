//! The load loop that every client runs under. A request costs it one load, one store and a multiplication.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use stats_alloc::INSTRUMENTED_SYSTEM;
use tokio::task::JoinHandle;

use super::job::{Job, Measurement};
use crate::report::{micros, p50_and_p99};
use crate::usage;

/// The most latencies that a run keeps.
const SAMPLES: usize = 1 << 15;

/// Keeps `job.load.in_flight` tasks calling `request` with one key after another. It must return how many rows it
/// decoded. The figures cover a window that opens after a warm-up and closes before the tasks stop.
pub(super) async fn measure<F, R>(job: &Job, request: F) -> Result<Measurement>
where
    F: Fn(i64) -> R + Copy + Send + 'static,
    R: Future<Output = Result<usize>> + Send + 'static,
{
    let shared = Arc::new(Shared {
        sampling: AtomicBool::new(false),
        stopping: AtomicBool::new(false),
        done: (0..job.load.in_flight).map(|_| Counter::default()).collect(),
    });
    let spawn = |task| tokio::spawn(repeat(request, Arc::clone(&shared), task, job.keys, job.load.work.rows()));
    let tasks: Vec<_> = (0..job.load.in_flight).map(spawn).collect();

    let_run(&shared, &tasks, job.duration / 3, 1).await;
    shared.sampling.store(true, Relaxed);
    let start = Reading::take(&shared);
    let_run(&shared, &tasks, job.duration, 2).await;
    let end = Reading::take(&shared);
    shared.stopping.store(true, Relaxed);
    let peak_megabytes = usage::peak_memory("self")? as f64 / 1e6;

    let mut latencies = Vec::new();
    for task in tasks {
        latencies.extend(task.await??);
    }
    let (p50, p99) = p50_and_p99(latencies);
    let requests = (end.requests - start.requests) as f64;
    Ok(Measurement {
        cpu: micros(end.cpu - start.cpu) / requests,
        per_second: requests / (end.at - start.at).as_secs_f64(),
        p50,
        p99,
        allocations: (end.allocations - start.allocations) as f64 / requests,
        peak_megabytes,
    })
}

struct Shared {
    sampling: AtomicBool,
    stopping: AtomicBool,
    done: Vec<Counter>,
}

impl Shared {
    fn requests(&self) -> u64 {
        self.done.iter().map(|counter| counter.0.load(Relaxed)).sum()
    }
}

/// On a cache line of its own, so that two threads do not contend for it.
#[derive(Default)]
#[repr(align(64))]
struct Counter(AtomicU64);

struct Reading {
    at: Instant,
    cpu: Duration,
    requests: u64,
    allocations: usize,
}

impl Reading {
    fn take(shared: &Shared) -> Self {
        let heap = INSTRUMENTED_SYSTEM.stats();
        let allocations = heap.allocations + heap.reallocations;
        Self { at: Instant::now(), cpu: usage::own_cpu_time(), requests: shared.requests(), allocations }
    }
}

/// Waits for `time` to pass and for `turns` requests a task, unless a task fails.
async fn let_run<T>(shared: &Shared, tasks: &[JoinHandle<T>], time: Duration, turns: u64) {
    let enough = shared.requests() + turns * tasks.len() as u64;
    tokio::time::sleep(time).await;
    while shared.requests() < enough && !tasks.iter().any(JoinHandle::is_finished) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn repeat<R: Future<Output = Result<usize>>>(
    request: impl Fn(i64) -> R,
    shared: Arc<Shared>,
    task: usize,
    keys: u64,
    rows: usize,
) -> Result<Vec<Duration>> {
    let tasks = shared.done.len();
    // Two readings of the clock would be a tenth of the cheapest request, so under load few requests are timed.
    let timed_mask = if tasks > 16 && rows <= 1 { 31 } else { 0 };
    let mut latencies = Vec::with_capacity(SAMPLES / tasks);
    let mut done = 0;
    while !shared.stopping.load(Relaxed) {
        let timed = (done + task as u64) & timed_mask == 0 && shared.sampling.load(Relaxed);
        let start = (timed && latencies.len() < latencies.capacity()).then(Instant::now);
        let key = (done * tasks as u64 + task as u64) & (keys - 1);
        let decoded = request(key as i64).await?;
        ensure!(decoded == rows, "a request gave {decoded} rows, not {rows}");
        if let Some(start) = start {
            latencies.push(start.elapsed());
        }
        done += 1;
        shared.done[task].0.store(done, Relaxed);
    }
    Ok(latencies)
}
