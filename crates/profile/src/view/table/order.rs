//! The order of a table's rows: by weight, then by depth, then by their values.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::sweep::Tally;
use crate::numbering::IndexedNumbering;
use crate::view::View;
use crate::view::call_tree::CallTree;
use crate::view::keys::Cell;

impl View<'_> {
    /// The indexes of `rows`, in their order.
    pub(super) fn order_of_rows(&self, tree: &CallTree, rows: &[Tally], callers_first: bool) -> Vec<u32> {
        let ranks = self.ranks(tree, rows);
        let place = |(index, row): (usize, &Tally)| {
            let depth = if callers_first { !row.longest_chain } else { row.longest_chain };
            (Reverse(row.total.period), depth, Reverse(row.own.period), ranks[index], index as u32)
        };
        let mut order: Vec<_> = rows.par_iter().enumerate().with_min_len(1 << 12).map(place).collect();
        order.par_sort_unstable();
        order.into_iter().map(|(.., index)| index).collect()
    }

    /// For each row, a number that orders it by its values.
    fn ranks(&self, tree: &CallTree, rows: &[Tally]) -> Vec<u64> {
        let columns: Vec<_> = (0..self.query.keys.len())
            .into_par_iter()
            .map(|column| self.column_ranks(tree, rows, column))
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
    fn column_ranks(&self, tree: &CallTree, rows: &[Tally], column: usize) -> Vec<u32> {
        let (keys, mut values) = (self.frame_keys(), IndexedNumbering::new(self.profile.functions.len(), 0));
        let of_rows = rows.iter().map(|row| keys.value(tree, row.place, column));
        let numbers: Vec<_> = of_rows.map(|value| values.number(value as usize, value)).collect();
        let key = self.query.keys[column];
        let cell = |number: u32| {
            let value = values.values[number as usize];
            (self.cell(key, value), value)
        };
        // Code without a name is numbered in the order of its labels, so most of the sorting is done already.
        let mut sorted: Vec<_> = values.numbers_by_index().collect();
        if key.is_of_functions() {
            // There can be very many, and a whole cell is large.
            let label = |number: u32| match cell(number).0 {
                Cell::Function { is_unresolved, label, .. } => (u8::from(is_unresolved), label, number),
                _ => (u8::MAX, "", number),
            };
            let mut labels: Vec<_> = sorted.par_iter().with_min_len(1 << 12).copied().map(label).collect();
            labels.sort_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then_with(|| cell(a.2).cmp(&cell(b.2))));
            sorted.iter_mut().zip(labels).for_each(|(sorted, (.., number))| *sorted = number);
        } else {
            sorted.sort_by_cached_key(|&number| cell(number));
        }
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&number, rank)| ranks[number as usize] = rank);
        numbers.into_iter().map(|number| ranks[number as usize]).collect()
    }
}
