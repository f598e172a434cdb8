//! Turns samples into figures, and figures into Markdown tables.

use std::fmt;
use std::time::Duration;

/// A Markdown table whose columns line up in a terminal too.
#[derive(Debug)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these column headings and no rows.
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(ToString::to_string).collect()] }
    }

    /// Adds a row, with a cell for each heading.
    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(out, "| {cell:width$} ")?;
            }
            writeln!(out, "|")?;
        }
        Ok(())
    }
}

/// A number to three significant digits or two decimals, with its thousands set apart.
pub fn figure(value: f64) -> String {
    if value < 99.95 {
        return format!("{value:.*}", if value < 9.995 { 2 } else { 1 });
    }
    let unit = 10f64.powf((value.log10().floor() - 2.0).max(0.0));
    let mut text = format!("{:.0}", (value / unit).round() * unit);
    for at in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

/// The middle value, or NaN if there is none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The 50th and 99th percentiles, in microseconds, or NaN if there are no samples.
pub fn p50_and_p99(mut samples: Vec<Duration>) -> (f64, f64) {
    samples.sort_unstable();
    let at = |percent: usize| samples.get(samples.len() * percent / 100).map_or(f64::NAN, |time| micros(*time));
    (at(50), at(99))
}

/// A duration in microseconds.
pub fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        let shown = [0.004, 0.517, 9.996, 12.34, 99.96, 999.6, 12_345.0, 1_234_567.0].map(figure);
        assert_eq!(shown, ["0.00", "0.52", "10.0", "12.3", "100", "1,000", "12,300", "1,230,000"]);
    }

    #[test]
    fn percentiles_come_from_sorted_samples() {
        assert_eq!(p50_and_p99((0..200).rev().map(Duration::from_micros).collect()), (100.0, 198.0));
        assert_eq!(median([9.0, 1.0, 4.0]), 4.0);
    }

    #[test]
    fn columns_line_up() {
        let mut table = Table::new(&["work", "µs"]);
        table.add(["put".to_owned(), "1,200".to_owned()]);
        assert_eq!(table.to_string(), "| work | µs    |\n| ---- | ----- |\n| put  | 1,200 |\n");
    }
}
