//! The name of a function and the place where it is declared, gathered from the entries that describe it.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, PoisonError};

use gimli::{AttributeValue, UnitOffset, constants as dw};

use super::Dwarf;
use super::unit::Unit;
use crate::elf::Reader;

/// Real chains are an inlined instance, its abstract origin and that one's declaration.
pub(super) const LONGEST_CHAIN: usize = 16;
/// How many functions deep a local class or lambda is still qualified.
const DEEPEST_NESTING: usize = 4;

/// Stands for the class of a lambda. In template arguments, gcc writes `<lambda(int)>`.
const LAMBDA: &str = "{lambda}";

type Entry<'s> = gimli::DebuggingInformationEntry<Reader<'s>>;

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position<'s> {
    /// The normalised path.
    pub path: &'s str,
    /// The line, or 0 for code that has none.
    pub line: u32,
}

/// A source function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration<'s> {
    /// The linkage name; where DWARF has none, the name with its C++ scopes.
    pub linkage_name: Option<&'s str>,
    /// The name in the source, with any type arguments.
    pub name: Option<&'s str>,
    /// Where it is defined.
    pub position: Option<Position<'s>>,
    /// The file that was compiled, if each unit's copy is a function of its own.
    pub unit_path: Option<&'s str>,
    /// Its place in its unit, if its name has a lambda without a number, so that others may be called the same.
    pub entry: Option<u32>,
}

impl Hash for Declaration<'_> {
    /// The other names are as long, and follow from these.
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { linkage_name, position, unit_path, .. } = self;
        (linkage_name, position.map(|position| (position.path.len(), position.line)), unit_path).hash(state);
    }
}

impl<'s> Dwarf<'s> {
    /// The entry that `reference`, found in `unit`, points to.
    pub(super) fn follow<'d>(
        &'d self,
        unit: &'d Unit<'s>,
        reference: AttributeValue<Reader<'s>>,
    ) -> Option<(&'d Unit<'s>, UnitOffset)> {
        match reference {
            AttributeValue::UnitRef(offset) => Some((unit, offset)),
            AttributeValue::DebugInfoRef(offset) if unit.is_split() => {
                Some((unit, offset.to_unit_offset(&unit.entries().header)?))
            }
            AttributeValue::DebugInfoRef(offset) if !unit.is_in_supplement => {
                self.units.entry(offset.0, self)
            }
            AttributeValue::DebugInfoRef(offset) | AttributeValue::DebugInfoRefSup(offset) => {
                self.supplement.as_ref()?.entry(offset.0, self)
            }
            _ => None,
        }
    }

    pub(super) fn declaration(&self, unit: &Unit<'s>, entry: UnitOffset) -> Arc<Declaration<'s>> {
        let known = || unit.declarations.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(declaration) = known().get(&entry) {
            return declaration.clone();
        }
        let declaration = Arc::new(self.read_declaration(unit, entry, DEEPEST_NESTING));
        known().entry(entry).or_insert(declaration).clone()
    }

    fn read_declaration(&self, unit: &Unit<'s>, entry: UnitOffset, nesting: usize) -> Declaration<'s> {
        let mut found = Declaration::default();
        let (mut path, mut line, mut named_at) = (None, None, None);
        let mut next = Some((unit, entry));
        for _ in 0..LONGEST_CHAIN {
            let Some((unit, offset)) = next.take() else { break };
            let Ok(entry) = unit.entries().entry(offset) else { break };
            for attribute in entry.attrs() {
                match attribute.name() {
                    dw::DW_AT_linkage_name | dw::DW_AT_MIPS_linkage_name if found.linkage_name.is_none() => {
                        found.linkage_name = unit.text(attribute.raw_value());
                        let unique = found.linkage_name.filter(|name| name.contains(".__uniq."));
                        found.unit_path = unique.and_then(|_| unit.path());
                    }
                    dw::DW_AT_name if found.name.is_none() => {
                        found.name = unit.text(attribute.raw_value());
                        named_at = Some((unit, offset));
                    }
                    dw::DW_AT_decl_file => path = path.or_else(|| unit.file(attribute.udata_value()?)),
                    dw::DW_AT_decl_line => line = line.or(attribute.udata_value()),
                    dw::DW_AT_abstract_origin | dw::DW_AT_specification => {
                        next = self.follow(unit, attribute.raw_value())
                    }
                    _ => {}
                }
            }
        }
        found.position = path.zip(line).map(|(path, line)| Position { path, line: line as u32 });
        if let (None, Some(name), Some((unit, offset))) = (found.linkage_name, found.name, named_at) {
            let qualified = self.qualified(name, unit, offset, nesting);
            let is_shared = qualified.contains("<lambda(") || (qualified.contains(LAMBDA) && line.is_none());
            (found.linkage_name, found.entry) = (Some(qualified), is_shared.then_some(offset.0 as u32));
        }
        found
    }

    /// Whether `column` of its line has the name of the function of `entry`, and no more of it.
    /// All of a function that a macro defines is in one place.
    pub(super) fn has_name_in_column(&self, unit: &Unit<'s>, entry: UnitOffset, column: u64) -> Option<bool> {
        let number = |it: &Entry<'s>, name| it.attr_value(name)?.udata_value();
        let (mut unit, mut entry) = (unit, entry);
        for _ in 0..LONGEST_CHAIN {
            let mut tree = unit.entries().entries_tree(Some(entry)).ok()?;
            let root = tree.root().ok()?;
            let function = root.entry().clone();
            let Some(own_column) = number(&function, dw::DW_AT_decl_column) else {
                let origin = function.attr_value(dw::DW_AT_abstract_origin);
                (unit, entry) =
                    self.follow(unit, origin.or(function.attr_value(dw::DW_AT_specification))?)?;
                continue;
            };
            let mut variables = root.children();
            while let Some(variable) = variables.next().ok()? {
                if let Some(its_column) = number(variable.entry(), dw::DW_AT_decl_column) {
                    let line = |it| number(it, dw::DW_AT_decl_line);
                    let is_elsewhere = its_column != column || line(variable.entry()) != line(&function);
                    return Some(own_column == column && is_elsewhere);
                }
            }
            return Some(own_column == column);
        }
        None
    }

    /// gcc gives no linkage name to C++ functions with internal linkage, such as every lambda.
    fn qualified(&self, name: &'s str, unit: &Unit<'s>, entry: UnitOffset, nesting: usize) -> &'s str {
        let is_cpp =
            |language: gimli::DwLang| language.static_string().is_some_and(|it| it.contains("C_plus_plus"));
        if !unit.language().is_some_and(is_cpp) {
            return name;
        }
        let mut parts = vec![name];
        for namespace in unit.namespaces_around(entry) {
            if namespace.tag == dw::DW_TAG_subprogram {
                let outer =
                    nesting.checked_sub(1).map(|left| self.read_declaration(unit, namespace.entry, left));
                parts.extend(
                    outer.and_then(|outer| {
                        outer.linkage_name.filter(|it| !it.starts_with("_Z")).or(outer.name)
                    }),
                );
                break;
            }
            let unnamed = match namespace.tag {
                dw::DW_TAG_namespace => "(anonymous namespace)",
                _ if name.starts_with("operator()") => LAMBDA,
                _ => "{unnamed type}",
            };
            parts.push(namespace.name.unwrap_or(unnamed));
        }
        parts.reverse();
        if parts.len() == 1 { name } else { unit.storage.keep_text(parts.join("::")) }
    }
}
