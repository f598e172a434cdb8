//! Times one kind of input at three sizes, and keeps the table.

use std::hint::black_box;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use ringwire_bench::report::{Table, figure, micros};
use ringwire_bench::usage::own_cpu_time;

/// Work is repeated until it has taken this long, and its best time counts.
const ENOUGH: Duration = Duration::from_millis(100);
/// Sorting and the processor's caches explain a ratio of up to about this. Quadratic work gives 100.
const STEEP_RATIO: f64 = 25.0;
/// A refusal is slow if it takes over a millisecond, and over twice as long as the largest input that is accepted.
const QUICK_MICROS: f64 = 1000.0;

pub(crate) struct Meter {
    word: String,
    table: Table,
    mistakes: Vec<String>,
}

/// The size that is measured, in the unit that the line names.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    /// The most that is accepted, or just under it.
    Limit(usize),
    /// A large size, for input that has no limit of its own.
    Large(usize),
}

impl Meter {
    pub(crate) fn new(word: String) -> Self {
        let headings = ["input", "size", "µs at a tenth", "µs at the size", "ratio", "µs to refuse tenfold", "note"];
        Self { word, table: Table::new(&headings), mistakes: Vec::new() }
    }

    /// `make` builds an input of a given size, which is not timed, and `run` hands it to ringwire.
    pub(crate) fn measure<I, T, E: Into<anyhow::Error>>(
        &mut self,
        name: &str,
        size: Size,
        make: impl Fn(usize) -> I,
        run: impl Fn(&I) -> Result<T, E>,
    ) {
        if !name.contains(&self.word) {
            return;
        }
        eprintln!("{name}");
        let (Size::Limit(full) | Size::Large(full)) = size;
        let mut time = |size: usize| {
            let input = make(size);
            let (time, outcome) = best_time(|| run(black_box(&input)).map_err(Into::into));
            match outcome {
                Err(error) if size <= full => self.mistakes.push(format!("{name}: {size} was refused: {error:#}")),
                Ok(()) if size > full => self.mistakes.push(format!("{name}: {size} was accepted")),
                Err(error) => eprintln!("    {:.200}", error.to_string()),
                Ok(()) => {}
            }
            micros(time)
        };
        let (at_tenth, at_full) = (time(full / 10), time(full));
        let refusal = matches!(size, Size::Limit(_)).then(|| time(10 * full));

        let ratio = at_full / at_tenth;
        let is_slow = refusal.is_some_and(|refusal| refusal > QUICK_MICROS.max(2.0 * at_full));
        let notes = [(ratio > STEEP_RATIO, "steep"), (is_slow, "slow refusal")];
        let notes: Vec<_> = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        let figures = [at_tenth, at_full, ratio].map(figure);
        let last = [refusal.map_or_else(|| "no limit".into(), figure), notes.join(", ")];
        self.table.add([name.to_owned(), full.to_string()].into_iter().chain(figures).chain(last));
    }

    pub(crate) fn finish(self) -> Result<()> {
        println!("{}", self.table);
        ensure!(self.mistakes.is_empty(), "some limits are not as stated:\n{}", self.mistakes.join("\n"));
        Ok(())
    }
}

/// For input that is wrong at any size, where the work to time is the refusal.
pub(crate) fn refused<T, E>(outcome: Result<T, E>) -> Result<E> {
    outcome.err().ok_or_else(|| anyhow!("bad input was accepted"))
}

fn best_time<T>(work: impl Fn() -> Result<T>) -> (Duration, Result<()>) {
    let (first_start, mut best) = (own_cpu_time(), Duration::MAX);
    loop {
        let start = own_cpu_time();
        let outcome = black_box(work()).map(drop);
        let end = own_cpu_time();
        best = best.min(end - start);
        if end - first_start >= ENOUGH {
            return (best, outcome);
        }
    }
}
