//! DWARF as a source of positions: lines and scopes put together.

use std::ops::Range;

use gimli::constants as dw;
use rayon::prelude::*;

use super::Dwarf;
use super::declaration::Position;
use super::entries::Walker;
use super::scopes::Scopes;
use super::unit::Unit;
use crate::source_map::{Chain, PositionSource, Provenance, SourceFrame};

impl<'s> PositionSource<'s> for Dwarf<'s> {
    fn boundaries(&self, spans: &[Range<u64>]) -> Vec<u64> {
        let is_wanted = |code: &gimli::Range| {
            let next = spans.partition_point(|span| span.end <= code.begin);
            spans.get(next).is_some_and(|span| span.start < code.end)
        };
        let code: Vec<_> =
            self.listed.iter().chain(self.unlisted().iter()).filter(|it| is_wanted(&it.0)).collect();
        let mut units: Vec<usize> = code.iter().map(|(_, unit)| *unit).collect();
        units.sort_unstable();
        units.dedup();
        let units = units.into_par_iter().filter_map(|index| self.units.get(index, self));
        let mut boundaries: Vec<_> = units.flat_map_iter(Unit::boundaries).collect();
        boundaries.extend(code.iter().flat_map(|(code, _)| [code.begin, code.end]));
        boundaries
    }

    fn provenances(&self, addresses: &[u64]) -> Vec<Provenance<'s>> {
        let scopes = self.scopes(addresses, true);
        let lines = self.by_unit(addresses, Unit::find_lines);
        let chains = scopes.into_par_iter().zip(lines).map(|(scopes, line)| chain(&scopes, line));
        chains.map(Provenance::from).collect()
    }
}

fn chain<'s>(scopes: &Scopes<'s>, line: Option<(Position<'s>, u32)>) -> Chain<'s> {
    let (mut position, mut discriminator) =
        line.map_or((None, 0), |(line, discriminator)| (Some(line), discriminator));
    if scopes.is_empty() {
        return line
            .iter()
            .map(|_| SourceFrame { position, discriminator, ..SourceFrame::default() })
            .collect();
    }
    let frames = scopes.iter().rev().map(|scope| SourceFrame {
        function: scope.function.linkage_name,
        is_source_name: false,
        declaration: scope.function.position,
        position: std::mem::replace(&mut position, scope.called_from),
        discriminator: std::mem::replace(&mut discriminator, scope.call_discriminator),
    });
    frames.collect()
}

impl Unit<'_> {
    /// Where a line, a function or an inlined call starts or ends.
    fn boundaries(&self) -> Vec<u64> {
        let mut boundaries: Vec<_> = self.lines().boundaries().collect();
        let mut walk = || {
            let mut walker = Walker::new(self, None)?;
            loop {
                let entry = walker.next()?;
                if matches!(entry.tag(), dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine) {
                    let placement = walker.read(&entry)?;
                    placement
                        .for_each_range(self.entries(), |code| boundaries.extend([code.begin, code.end]));
                } else {
                    walker.enter(&entry)?;
                }
            }
        };
        let _: Option<()> = walk();
        boundaries.sort_unstable();
        boundaries.dedup();
        boundaries
    }
}
