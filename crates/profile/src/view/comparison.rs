//! The rows of two trees side by side, and whether their shares differ by more than chance.

use foldhash::HashMap;

use super::View;
use super::call_tree::CallTree;
use super::table::{Row, TableOptions};
use crate::model::Weight;

/// A change below this many standard errors is noise.
const STANDARD_ERRORS: f64 = 3.0;

/// Which of a row's costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Self.
    Own,
    /// Children.
    Total,
}

/// A row that either tree has.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its values and marks, without weights.
    pub row: Row,
    /// Self and Children in the old tree and in the new one, where it is there.
    pub sides: [Option<(Weight, Weight)>; 2],
}

/// One cost in the old tree and in the new one.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    /// The cost.
    pub parts: [Weight; 2],
    /// What its percentages divide by.
    pub wholes: [Weight; 2],
}

impl Shift {
    /// The old and the new percentage.
    pub fn shares(self) -> [f64; 2] {
        [0, 1].map(|side| self.parts[side].percent_of(self.wholes[side]))
    }

    /// The percentage points by which the share grew.
    pub fn delta(self) -> f64 {
        let [old, new] = self.shares();
        new - old
    }

    /// The points that sampling alone can explain: three standard errors of the difference of two proportions.
    pub fn noise(self) -> f64 {
        let variance = |side: usize| {
            let count = self.wholes[side].samples.max(1) as f64;
            let proportion = (self.parts[side].samples as f64 / count).min(1.0);
            proportion * (1.0 - proportion) / count
        };
        100.0 * STANDARD_ERRORS * (variance(0) + variance(1)).sqrt()
    }

    /// Whether sampling alone can explain the change.
    pub fn is_noise(self) -> bool {
        self.delta().abs() <= self.noise()
    }
}

/// Two trees, row by row.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The indexes of the old event and of the new one.
    pub events: [usize; 2],
    /// What percentages divide by.
    pub wholes: [Weight; 2],
    /// In the order of the old table, and then of the new one.
    pub changes: Vec<Change>,
}

impl Comparison {
    /// How one cost of a row changed.
    pub fn shift(&self, change: &Change, measure: Measure) -> Shift {
        let part = |(own, total)| if measure == Measure::Own { own } else { total };
        Shift { parts: change.sides.map(|side| side.map(part).unwrap_or_default()), wholes: self.wholes }
    }
}

impl View<'_> {
    /// Pairs the rows of an old tree and a new one.
    pub fn compare(&self, old: &CallTree, new: &CallTree, children: bool) -> Comparison {
        let table = |tree| self.table(tree, TableOptions { children, ..TableOptions::default() });
        let (old, new) = rayon::join(|| table(old), || table(new));
        let (mut rows, mut sides) = (Vec::new(), Vec::new());
        let mut positions = HashMap::default();
        for (side, table) in [&old, &new].into_iter().enumerate() {
            for row in &table.rows {
                let position = *positions.entry(&row.values).or_insert(rows.len());
                if position == rows.len() {
                    rows.push(row.without_weight());
                    sides.push([None; 2]);
                }
                rows[position].is_inlined &= row.is_inlined;
                sides[position][side] = Some((row.own, row.total));
            }
        }
        self.mark_namesakes(&mut rows);
        let changes = rows.into_iter().zip(sides).map(|(row, sides)| Change { row, sides }).collect();
        Comparison { events: [old.event, new.event], wholes: [old.total, new.total], changes }
    }
}
