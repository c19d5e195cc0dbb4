//! Tables that line up in a terminal too, and the figures in them.

use std::array;

/// The first column is aligned left and the others right.
pub fn print_table<const COLUMNS: usize>(headings: [&str; COLUMNS], rows: &[[String; COLUMNS]]) {
    let headings = headings.map(str::to_owned);
    let widths: [usize; COLUMNS] = array::from_fn(|column| {
        rows.iter().map(|row| row[column].len()).fold(headings[column].len(), usize::max)
    });
    let mut rule = widths.map(|width| format!("{:->width$}", ":"));
    rule[0] = "-".repeat(widths[0]);

    println!();
    for row in [&headings, &rule].into_iter().chain(rows) {
        print!("| {:<1$} |", row[0], widths[0]);
        for (cell, width) in row.iter().zip(widths).skip(1) {
            print!(" {cell:>width$} |");
        }
        println!();
    }
}

pub fn seconds(value: f64) -> String {
    format!("{} s", three_digits(value))
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", three_digits(bytes as f64 / 1e6))
}

pub fn ratio(value: f64) -> String {
    format!("{}x", three_digits(value))
}

fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
