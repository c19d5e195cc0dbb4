//! MLton's tables as a source of positions for source maps.

use std::ops::Range;

use rayon::prelude::*;

use super::{Mlton, SmlFunction, Span};
use crate::source_map::{Chain, PositionSource, Provenance, SourceFrame};

impl<'s> PositionSource<'s> for Mlton<'s> {
    fn boundaries(&self, _: &[Range<u64>]) -> Vec<u64> {
        self.spans.iter().flat_map(|span| [span.addresses.start, span.addresses.end]).collect()
    }

    fn provenances(&self, addresses: &[u64]) -> Vec<Provenance<'s>> {
        let provenance = |span: &Span| Provenance {
            label: self.labels.get(&span.addresses.start).copied(),
            chains: self.alternatives(span).iter().map(|stack| chain(stack)).collect(),
        };
        addresses
            .par_iter()
            .map(|&address| self.span_at(address).map(provenance).unwrap_or_default())
            .collect()
    }
}

/// The tables know where each function is defined, but no finer position.
fn chain<'s>(stack: &[SmlFunction<'s>]) -> Chain<'s> {
    let frame = |&SmlFunction { name, position }| SourceFrame {
        function: Some(name),
        is_source_name: true,
        declaration: position,
        position,
        discriminator: 0,
    };
    stack.iter().rev().map(frame).collect()
}
