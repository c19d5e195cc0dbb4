//! The order of a table's rows: by weight, then by depth, then by their values.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::Row;
use crate::numbering::IndexedNumbering;
use crate::view::View;

impl View<'_> {
    pub(super) fn sort_rows(&self, rows: &mut [Row], callers_first: bool) {
        let ranks = self.ranks(rows);
        let place = |(index, row): (usize, &Row)| {
            let depth = if callers_first { !row.longest_chain } else { row.longest_chain };
            (Reverse(row.total.period), depth, Reverse(row.own.period), ranks[index], index as u32)
        };
        let mut order: Vec<_> = rows.iter().enumerate().map(place).collect();
        order.par_sort_unstable();
        permute(rows, order.into_iter().map(|(.., index)| index as usize).collect());
    }

    /// For each row, a number that orders it by its values.
    fn ranks(&self, rows: &[Row]) -> Vec<u64> {
        let columns: Vec<_> = (0..self.query.keys.len())
            .into_par_iter()
            .map(|column| self.column_ranks(rows, column))
            .collect();
        let (mut ranks, mut bound) = (vec![0_u64; rows.len()], 1_u64);
        for column in columns {
            let values = column.iter().max().map_or(1, |&last| u64::from(last) + 1);
            if bound.checked_mul(values).is_none() {
                let mut sorted = ranks.clone();
                sorted.sort_unstable();
                ranks.iter_mut().for_each(|rank| *rank = sorted.partition_point(|other| other < rank) as u64);
                bound = rows.len() as u64;
            }
            ranks.iter_mut().zip(column).for_each(|(rank, own)| *rank = *rank * values + u64::from(own));
            bound *= values;
        }
        ranks
    }

    /// For each row, the place of its value in one column among all values there.
    fn column_ranks(&self, rows: &[Row], column: usize) -> Vec<u32> {
        let mut values = IndexedNumbering::new(self.profile.functions.len(), 0);
        let numbers: Vec<_> =
            rows.iter().map(|row| values.number(row.values[column] as usize, row.values[column])).collect();
        let cell = |(&value, number)| (self.cell(self.query.keys[column], value), value, number);
        let mut sorted: Vec<(_, _, usize)> =
            values.values.par_iter().zip(0..values.values.len()).map(cell).collect();
        sorted.par_sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&(.., number), rank)| ranks[number] = rank);
        numbers.into_iter().map(|number| ranks[number as usize]).collect()
    }
}

/// Puts the row from `sources[index]` at each index, without a second copy of all rows.
fn permute(rows: &mut [Row], mut sources: Vec<usize>) {
    for start in 0..rows.len() {
        let mut at = start;
        while let source = std::mem::replace(&mut sources[at], at)
            && source != start
            && source != at
        {
            rows.swap(at, source);
            at = source;
        }
    }
}
