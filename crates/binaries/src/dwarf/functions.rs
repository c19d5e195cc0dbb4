//! Indexes of one unit: where its functions' code is, and which scope an entry is nested in.

use std::sync::OnceLock;

use foldhash::HashSet;
use gimli::{AttributeValue, UnitOffset, constants as dw};
use rayon::prelude::*;

use super::entries::Walker;
use super::unit::Unit;
use super::{Dwarf, RangeIndex};
use crate::elf::Reader;

/// A namespace, type or function, which qualifies the names inside it.
pub(super) struct Namespace<'s> {
    pub entry: UnitOffset,
    end: UnitOffset,
    parent: Option<usize>,
    pub tag: gimli::DwTag,
    pub name: Option<&'s str>,
}

#[derive(Default)]
struct Definitions<'s> {
    /// The functions that a unit has a body for, even if the linker dropped it.
    names: Vec<&'s str>,
    /// The units to which dwz moved what this one shares with others.
    imports: Vec<AttributeValue<Reader<'s>>>,
}

#[derive(Default)]
pub(super) struct Outline<'s> {
    top_level: OnceLock<RangeIndex<UnitOffset>>,
    /// With functions nested in functions and types, which takes reading every entry.
    nested: OnceLock<RangeIndex<UnitOffset>>,
    namespaces: OnceLock<Vec<Namespace<'s>>>,
    definitions: OnceLock<Definitions<'s>>,
}

impl<'s> Unit<'s> {
    /// The entry of the function whose own code is at `address`.
    pub fn function_at(&self, address: u64) -> Option<UnitOffset> {
        let Outline { top_level, nested, .. } = &self.outline;
        let usual = top_level.get_or_init(|| self.index_functions(false)).get(address);
        usual.or_else(|| nested.get_or_init(|| self.index_functions(true)).get(address))
    }

    fn index_functions(&self, nested: bool) -> RangeIndex<UnitOffset> {
        let unit = self.entries();
        let mut ranges = Vec::new();
        let mut walk = || {
            let mut walker = Walker::new(self, None)?;
            loop {
                let entry = walker.next()?;
                match entry.tag() {
                    dw::DW_TAG_subprogram if entry.may_have_code() => {
                        walker.read(&entry)?.for_each_range(unit, |range| ranges.push((range, entry.offset)));
                        if !nested {
                            walker.leap(&entry)?;
                        }
                    }
                    dw::DW_TAG_namespace | dw::DW_TAG_module => walker.enter(&entry)?,
                    _ if nested || entry.depth == 0 => walker.enter(&entry)?,
                    _ => walker.pass(&entry)?,
                }
            }
        };
        let _: Option<()> = walk();
        RangeIndex::new(ranges)
    }

    pub fn language(&self) -> Option<gimli::DwLang> {
        let unit = self.entries();
        match unit.entry(unit.header.root_offset()).ok()?.attr_value(dw::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// The namespaces around `entry`, innermost first.
    pub fn namespaces_around(&self, entry: UnitOffset) -> impl Iterator<Item = &Namespace<'s>> {
        let all = self.outline.namespaces.get_or_init(|| self.index_namespaces());
        let latest = all[..all.partition_point(|namespace| namespace.entry < entry)].last();
        std::iter::successors(latest, |inner| all.get(inner.parent?))
            .filter(move |namespace| entry < namespace.end)
    }

    fn index_namespaces(&self) -> Vec<Namespace<'s>> {
        let mut all: Vec<Namespace> = Vec::new();
        let mut open: Vec<(usize, isize)> = Vec::new();
        let mut walk = || {
            let mut walker = Walker::new(self, None)?;
            loop {
                let entry = walker.next()?;
                while let Some((closed, _)) = open.pop_if(|(_, depth)| *depth >= entry.depth) {
                    all[closed].end = entry.offset;
                }
                match entry.tag() {
                    tag @ (dw::DW_TAG_namespace
                    | dw::DW_TAG_structure_type
                    | dw::DW_TAG_class_type
                    | dw::DW_TAG_union_type
                    | dw::DW_TAG_subprogram) => {
                        let name = walker.read(&entry)?.name.and_then(|name| self.text(name));
                        let parent = open.last().map(|&(index, _)| index);
                        open.push((all.len(), entry.depth));
                        all.push(Namespace {
                            entry: entry.offset,
                            end: UnitOffset(usize::MAX),
                            parent,
                            tag,
                            name,
                        });
                    }
                    _ => walker.enter(&entry)?,
                }
            }
        };
        let _: Option<()> = walk();
        all
    }

    /// The names are sorted.
    fn definitions(&self) -> &Definitions<'s> {
        self.outline.definitions.get_or_init(|| {
            let mut definitions = self.read_definitions();
            definitions.names.sort_unstable();
            definitions
        })
    }

    fn read_definitions(&self) -> Definitions<'s> {
        let Definitions { mut names, mut imports } = Definitions::default();
        let mut walk = || {
            // An assembler describes every alias as a function of its own.
            let mut walker =
                Walker::new(self, None).filter(|_| self.language() != Some(dw::DW_LANG_Mips_Assembler))?;
            loop {
                let entry = walker.next()?;
                if entry.tag() == dw::DW_TAG_subprogram {
                    let function = walker.read(&entry)?;
                    names.extend(
                        function.name.filter(|_| !function.is_declaration).and_then(|name| self.text(name)),
                    );
                    walker.leap(&entry)?;
                } else if entry.tag() == dw::DW_TAG_imported_unit {
                    walker.read_all(&entry, |name, value| {
                        imports.extend((name == dw::DW_AT_import).then_some(value))
                    })?;
                } else {
                    walker.pass(&entry)?;
                }
            }
        };
        let _: Option<()> = walk();
        Definitions { names, imports }
    }
}

impl<'s> Dwarf<'s> {
    /// Whether `name` is a function with a body of its own, and not only an alias of the code at `address`.
    /// Gives `None` if there is no DWARF for that code. A compiler folds only what it compiles together, so other
    /// units are read only if it was run by the linker, or if the `linker_may_fold`.
    pub fn defines_function(&self, name: &str, address: u64, linker_may_fold: bool) -> Option<bool> {
        let unit = self.unit_at(address)?;
        let read = || {
            let units = (0..self.units.len()).into_par_iter().filter_map(|index| self.units.get(index, self));
            units.flat_map_iter(|unit| unit.read_definitions().names).collect::<HashSet<_>>()
        };
        let may_be_elsewhere = || linker_may_fold || self.is_described_elsewhere(unit, address);
        Some(
            self.unit_defines(unit, name)
                || (may_be_elsewhere() && self.defined_names.get_or_init(read).contains(name)),
        )
    }

    /// Whether `unit`, with all that it imports, has a body for `name`.
    fn unit_defines(&self, unit: &Unit<'s>, name: &str) -> bool {
        let (mut pending, mut seen) = (vec![unit], HashSet::default());
        while let Some(unit) = pending.pop() {
            let Definitions { names, imports } = unit.definitions();
            if names.binary_search(&name).is_ok() {
                return true;
            }
            let imported = imports.iter().filter_map(|&import| Some(self.follow(unit, import)?.0));
            pending.extend(imported.filter(|&unit| seen.insert(std::ptr::from_ref(unit))));
        }
        false
    }

    /// Whether the function at `address` is described in another unit, as after link-time optimisation or dwz.
    fn is_described_elsewhere(&self, unit: &Unit, address: u64) -> bool {
        let origin =
            || unit.entries().entry(unit.function_at(address)?).ok()?.attr_value(dw::DW_AT_abstract_origin);
        origin().is_some_and(|origin| !matches!(origin, AttributeValue::UnitRef(_)))
    }
}
