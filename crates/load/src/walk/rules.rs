//! One worker's unwind rules, each computed once.

use std::sync::Arc;

use foldhash::HashMap;
use perfread_binaries::unwind::{Architecture, Row, Rule, Step, Workspace};

use super::cache::{Address, Cache, Region};
use super::sites::{SiteKey, Sites};
use super::spans::Spans;

/// What unwinding needs to know of an address. It is plain numbers, which stay in registers.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub(super) struct Found {
    /// From the lowest bit: the kind, the CFA's offset, and the places of the frame pointer and the return address.
    rule: u64,
    /// The site that goes into stacks.
    pub site: u32,
}

const KIND_BITS: u32 = 3;
const FROM_STACK_POINTER: u64 = 0;
const FROM_FRAME_POINTER: u64 = 1;
const OUTERMOST: u64 = 2;
const COMPLEX: u64 = 3;
const MISSING: u64 = 4;
const NO_CODE: u64 = 5;
const STACK_SWITCH: u64 = 6;

fn pack(rule: Rule) -> u64 {
    match rule {
        Rule::Step(step) if step.cfa_offset << KIND_BITS >> KIND_BITS == step.cfa_offset => {
            let kind = if step.from_frame_pointer { FROM_FRAME_POINTER } else { FROM_STACK_POINTER };
            kind | u64::from((step.cfa_offset << KIND_BITS).cast_unsigned())
                | u64::from(step.frame_pointer_at.cast_unsigned()) << 32
                | u64::from(step.return_address_at.cast_unsigned()) << 48
        }
        Rule::Step(_) | Rule::Complex => COMPLEX,
        Rule::Outermost => OUTERMOST,
        Rule::StackSwitch => STACK_SWITCH,
        Rule::Missing => MISSING,
    }
}

impl Found {
    /// Whether the address is in an executable mapping.
    #[inline(always)]
    pub fn is_code(self) -> bool {
        self.rule != NO_CODE
    }

    #[inline(always)]
    pub fn rule(self) -> Rule {
        match self.rule % (1 << KIND_BITS) {
            kind @ (FROM_STACK_POINTER | FROM_FRAME_POINTER) => Rule::Step(Step {
                from_frame_pointer: kind == FROM_FRAME_POINTER,
                cfa_offset: self.rule as i32 >> KIND_BITS,
                frame_pointer_at: (self.rule >> 32) as i16,
                return_address_at: (self.rule >> 48) as i16,
            }),
            OUTERMOST => Rule::Outermost,
            STACK_SWITCH => Rule::StackSwitch,
            COMPLEX => Rule::Complex,
            _ => Rule::Missing,
        }
    }
}

pub(super) struct Rules<'s> {
    architecture: Architecture,
    cache: Cache<Found>,
    /// One rule usually holds for the whole body of a function.
    packed: Spans<u64>,
    rows: HashMap<SiteKey, Option<Arc<Row<'s>>>>,
    workspace: Workspace,
}

impl<'s> Rules<'s> {
    pub fn new(architecture: Architecture) -> Self {
        let (packed, rows, workspace) = Default::default();
        Self { architecture, cache: Cache::new(), packed, rows, workspace }
    }

    pub fn find(&mut self, sites: &mut Sites<'_, 's>, address: Address) -> Found {
        self.find_near(sites, address, &mut Region::default())
    }

    #[inline(always)]
    pub fn find_near(&mut self, sites: &mut Sites<'_, 's>, address: Address, near: &mut Region) -> Found {
        let Self { architecture, cache, packed, workspace, .. } = self;
        cache.get(address, near, |key, is_code| match is_code {
            true => look_up(packed, sites, key, *architecture, workspace),
            false => Found { site: sites.look_up(key, address.is_return), rule: NO_CODE },
        })
    }

    /// The whole row of an address.
    pub fn row(&mut self, sites: &mut Sites<'_, 's>, address: Address) -> Option<Arc<Row<'s>>> {
        let (key, _) = SiteKey::of(address);
        let compute = || {
            let (binary, address) = sites.locate(key)?;
            binary.unwind_row(address, self.architecture, &mut self.workspace).map(Arc::new)
        };
        self.rows.entry(key).or_insert_with(compute).clone()
    }
}

#[inline(never)]
fn look_up(
    packed: &mut Spans<u64>,
    sites: &mut Sites,
    key: SiteKey,
    architecture: Architecture,
    workspace: &mut Workspace,
) -> Found {
    let rule = packed.get(key).or_else(|| {
        let (binary, address) = sites.locate(key)?;
        let (rule, same) = binary.unwind_rule(address, architecture, workspace);
        let rule = pack(rule);
        packed.insert(key, address, same, rule);
        Some(rule)
    });
    Found { site: sites.site(key), rule: rule.unwrap_or(MISSING) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_rule_is_the_same_or_falls_back_on_its_row() {
        let unpacked = |rule| Found { site: 0, rule: pack(rule) }.rule();
        for rule in [Rule::Outermost, Rule::StackSwitch, Rule::Complex, Rule::Missing] {
            assert_eq!(unpacked(rule), rule);
        }
        for (cfa_offset, fits) in
            [(0, true), (-8, true), ((1 << 28) - 1, true), (1 << 28, false), (i32::MIN, false)]
        {
            for (from_frame_pointer, at) in [(false, i16::MIN), (true, -16), (false, 0), (true, i16::MAX)] {
                let rule = Rule::Step(Step {
                    from_frame_pointer,
                    cfa_offset,
                    frame_pointer_at: at,
                    return_address_at: !at,
                });
                assert_eq!(unpacked(rule), if fits { rule } else { Rule::Complex });
            }
        }
    }
}
