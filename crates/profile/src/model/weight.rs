//! The cost of samples, and its arithmetic.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

/// A number of samples and the sum of their periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Weight {
    pub period: u64,
    pub samples: u64,
}

// Sums wrap, so that differences of running totals stay exact whatever periods a file claims.
impl Add for Weight {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            period: self.period.wrapping_add(other.period),
            samples: self.samples.wrapping_add(other.samples),
        }
    }
}

impl Sub for Weight {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self {
            period: self.period.wrapping_sub(other.period),
            samples: self.samples.wrapping_sub(other.samples),
        }
    }
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), Add::add)
    }
}

impl Weight {
    /// This period as a percentage of `whole`'s.
    pub fn percent_of(self, whole: Self) -> f64 {
        if whole.period == 0 { 0.0 } else { 100.0 * self.period as f64 / whole.period as f64 }
    }
}
