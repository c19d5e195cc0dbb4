//! Gives the sites in MLton's code the Standard ML functions of its tables, in place of their symbols.

use foldhash::HashMap;
use perfread_binaries::mlton::{Mlton, Sequences, SmlFunction};

use super::{ModuleNamer, NamedSite, place_of};
use crate::name::covers::Cover;

impl<'s> ModuleNamer<'s> {
    pub(super) fn add_sml_functions(
        &mut self,
        named: &mut [NamedSite<'s>],
        covers: &[Cover<'s>],
        mlton: &Mlton<'s>,
        needs_lines: bool,
    ) {
        let mut stacks: HashMap<&Sequences, Vec<SmlFunction<'s>>> = HashMap::default();
        for (site, _) in named.iter_mut().zip(covers).filter(|(_, cover)| cover.is_label()) {
            let Some(span) = mlton.span_at(site.address) else { continue };
            let stack = &*stacks.entry(&span.sequences).or_insert_with(|| mlton.stack(span));
            let Some(innermost) = stack.last() else { continue };
            let line = |function: &SmlFunction<'s>| function.position.filter(|_| needs_lines);
            if self.naming.by_symbol {
                site.frames = [(site.frames[0].0, line(innermost))].into();
                continue;
            }
            let shown = if self.naming.hides_inlined { &stack[..1] } else { stack };
            let frame = |function: &SmlFunction<'s>| {
                (
                    self.functions.add_sml(function.name, function.position.map(place_of)) as u32,
                    line(function),
                )
            };
            site.frames = shown.iter().map(frame).collect();
            let last = site.frames.len() - 1;
            site.frames[last].1 = line(innermost);
        }
    }
}
