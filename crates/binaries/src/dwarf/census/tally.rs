//! One pass over the entries of a unit, which lists the functions and variables that they describe.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, HashSet};
use gimli::{AttributeValue, Operation, UnitOffset, constants as dw};

use super::LinedCode;
use crate::dwarf::declaration::LONGEST_CHAIN;
use crate::dwarf::entries::{Entry, Walker};
use crate::dwarf::unit::Unit;
use crate::dwarf::{Declaration, Dwarf};
use crate::elf::Reader;
use crate::spans::Spans;

type Value<'s> = AttributeValue<Reader<'s>>;
/// A hash. Among a million things, the chance that two share one is 1 in 30 million.
pub(super) type Key = u64;
/// An entry: where its unit is in memory, and its offset there.
type EntryId = (usize, UnitOffset);

pub(super) fn key(thing: impl Hash) -> Key {
    foldhash::quality::FixedState::default().hash_one(thing)
}

fn id_of(unit: &Unit, offset: UnitOffset) -> EntryId {
    (std::ptr::from_ref(unit).addr(), offset)
}

#[derive(Clone, Copy)]
pub(super) struct Function {
    pub key: Key,
    pub has_position: bool,
    pub has_code: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Global,
    Parameter,
    Local,
}

pub(super) struct Variable {
    pub key: Key,
    pub kind: Kind,
    pub function: Option<Key>,
    pub entry: EntryId,
    /// Whether this very entry has a location.
    pub is_located: bool,
}

#[derive(Default)]
pub(super) struct Tally {
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// The entries of variables that an instance gives a location.
    pub located_origins: HashSet<EntryId>,
    /// The offsets of the supplement's units that this one imports.
    pub imports: Vec<usize>,
    pub lines: LinedCode,
    pub lacks_split_half: bool,
    pub is_damaged: bool,
}

impl Tally {
    /// `unit` is `None` if its header is damaged.
    pub fn of<'s>(
        dwarf: &Dwarf<'s>,
        unit: Option<&Unit<'s>>,
        code: &Spans,
        identify: &dyn Fn(&Declaration<'s>) -> Key,
    ) -> Self {
        let Some(unit) = unit else { return Self { is_damaged: true, ..Self::default() } };
        let mut pass = Pass {
            dwarf,
            unit,
            code,
            identify,
            is_go: unit.language() == Some(dw::DW_LANG_Go),
            tally: Self::default(),
            function_indexes: HashMap::default(),
            namesakes: HashMap::default(),
        };
        let is_damaged = pass.walk().is_none();
        Self {
            is_damaged,
            lacks_split_half: unit.entries().dwo_id.is_some() && !unit.is_split(),
            ..pass.tally
        }
    }
}

/// What the children of an entry belong to.
#[derive(Clone, Copy)]
enum Owner {
    File,
    /// A type or a prototype, whose parameters and members are no variables.
    Type,
    Function {
        key: Key,
        instance: UnitOffset,
        state: Code,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    /// The entry describes the source only.
    Abstract,
    Present,
    Discarded,
}

struct Pass<'a, 's> {
    dwarf: &'a Dwarf<'s>,
    unit: &'a Unit<'s>,
    code: &'a Spans,
    identify: &'a dyn Fn(&Declaration<'s>) -> Key,
    /// Go leaves the file, the line or both out of many declarations, and marks nothing as artificial.
    is_go: bool,
    tally: Tally,
    function_indexes: HashMap<EntryId, Option<usize>>,
    /// How many variables of each name an instance of a function has had.
    namesakes: HashMap<(UnitOffset, Kind, &'s str), u32>,
}

impl<'a, 's> Pass<'a, 's> {
    /// `None` at damage.
    fn walk(&mut self) -> Option<()> {
        let mut walker = Walker::new(self.unit, None)?;
        // The entries around the current one that changed the owner, with their depth.
        let mut owners: Vec<(isize, Owner)> = Vec::new();
        while let Some(entry) = walker.next() {
            while owners.pop_if(|(depth, _)| *depth >= entry.depth).is_some() {}
            let owner = owners.last().map_or(Owner::File, |&(_, owner)| owner);
            match (entry.tag(), owner) {
                (dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine, _) => {
                    owners.push((entry.depth, self.function(&mut walker, &entry, owner)?));
                }
                (dw::DW_TAG_variable, Owner::File | Owner::Function { .. })
                | (dw::DW_TAG_formal_parameter, Owner::Function { .. }) => {
                    self.variable(&mut walker, &entry, owner)?
                }
                (
                    dw::DW_TAG_subroutine_type
                    | dw::DW_TAG_structure_type
                    | dw::DW_TAG_class_type
                    | dw::DW_TAG_union_type,
                    _,
                ) => {
                    owners.push((entry.depth, Owner::Type));
                    walker.enter(&entry)?;
                }
                (dw::DW_TAG_imported_unit, _) => walker.read_all(&entry, |_, value| match value {
                    AttributeValue::DebugInfoRefSup(offset) => self.tally.imports.push(offset.0),
                    AttributeValue::DebugInfoRef(offset) if self.unit.is_in_supplement => {
                        self.tally.imports.push(offset.0)
                    }
                    _ => {}
                })?,
                // Other kinds of unit only borrow the file names of a line table.
                (dw::DW_TAG_compile_unit | dw::DW_TAG_skeleton_unit, _) if entry.depth == 0 => {
                    self.tally.lines = LinedCode::of(self.unit, self.code)?;
                    // An assembler describes every alias as a function of its own, and gives none a line.
                    if self.unit.language() == Some(dw::DW_LANG_Mips_Assembler) {
                        return Some(());
                    }
                    walker.enter(&entry)?;
                }
                _ => walker.enter(&entry)?,
            }
        }
        walker.is_done().then_some(())
    }

    fn function(&mut self, walker: &mut Walker<'a, 's>, entry: &Entry, owner: Owner) -> Option<Owner> {
        let placement = walker.read(entry)?;
        let is_inlined = entry.tag() == dw::DW_TAG_inlined_subroutine;
        // With link-time optimisation, gcc repeats prototypes as entries that have only an origin.
        if placement.is_declaration || (!is_inlined && placement.origin.is_some() && !placement.has_code()) {
            return Some(Owner::Type);
        }
        let mut state = if placement.has_code() { Code::Discarded } else { Code::Abstract };
        match owner {
            Owner::Function { state: host, .. } if is_inlined => state = host,
            _ => placement.for_each_range(self.unit.entries(), |range| {
                if self.code.contains(range.begin) {
                    state = Code::Present;
                }
            }),
        }
        let origin = placement.origin.filter(|_| is_inlined).and_then(|it| self.dwarf.follow(self.unit, it));
        let (unit, offset) = origin.unwrap_or((self.unit, entry.offset));
        let functions = &mut self.tally.functions;
        let index = *self.function_indexes.entry(id_of(unit, offset)).or_insert_with(|| {
            let declaration = self.dwarf.declaration(unit, offset);
            declaration.linkage_name?;
            let has_position = declaration.position.is_some();
            functions.push(Function { key: (self.identify)(&declaration), has_position, has_code: false });
            Some(functions.len() - 1)
        });
        // clang leaves a nameless entry around the static variables of a function that it removed.
        let Some(function) = index.map(|index| &mut functions[index]) else { return Some(Owner::File) };
        function.has_code |= state == Code::Present;
        if self.is_go && !function.has_position {
            placement.for_each_range(self.unit.entries(), |range| {
                function.has_position |= self.tally.lines.numbered.contains(range.begin);
            });
        }
        Some(Owner::Function { key: function.key, instance: entry.offset, state })
    }

    fn variable(&mut self, walker: &mut Walker<'a, 's>, entry: &Entry, owner: Owner) -> Option<()> {
        let (mut name, mut origin) = (None, None);
        let (mut is_located, mut is_declaration, mut is_artificial) = (false, false, false);
        walker.read_all(entry, |attribute, value| match attribute {
            dw::DW_AT_name => name = Some(value),
            dw::DW_AT_abstract_origin => origin = Some(value),
            dw::DW_AT_location => is_located |= self.leads_somewhere(value),
            dw::DW_AT_const_value => is_located = true,
            dw::DW_AT_declaration => is_declaration = true,
            dw::DW_AT_artificial => is_artificial = true,
            _ => {}
        })?;
        is_located &= !matches!(owner, Owner::Function { state: Code::Discarded, .. });
        if let Some(origin) = origin {
            if is_located {
                self.locate(origin);
            }
            return Some(());
        }
        let name = name.and_then(|name| self.unit.text(name));
        // Such as `~r0` for a result without a name.
        is_artificial |= self.is_go && name.is_some_and(|name| name.starts_with(['~', '.']));
        // gcc puts the value of a constant on its declaration.
        if (is_declaration && !is_located) || (is_artificial && name != Some("this")) {
            return Some(());
        }
        let is_parameter = entry.tag() == dw::DW_TAG_formal_parameter;
        let (key, kind, function) = match owner {
            Owner::Function { key: function, instance, .. } if is_parameter || name.is_some() => {
                let (kind, name) =
                    (if is_parameter { Kind::Parameter } else { Kind::Local }, name.unwrap_or(""));
                // Instances drop and merge blocks, so a scope is known by how many before it have the name.
                let scope = self.namesakes.entry((instance, kind, name)).or_default();
                *scope += 1;
                (key((function, kind, *scope, name)), kind, Some(function))
            }
            // The name has the package.
            Owner::File if self.is_go => (key(name), Kind::Global, None),
            _ => {
                let declaration = self.dwarf.declaration(self.unit, entry.offset);
                // What lacks either is the compiler's own, such as a string literal or a Rust vtable.
                let Some(source) = declaration.name.zip(declaration.position) else { return Some(()) };
                (key(source), Kind::Global, None)
            }
        };
        let entry = id_of(self.unit, entry.offset);
        self.tally.variables.push(Variable { key, kind, function, entry, is_located });
        Some(())
    }

    /// Notes that an instance has a location for the variable `origin`, and for any that this is an instance of.
    fn locate(&mut self, origin: Value<'s>) -> Option<()> {
        let (mut unit, mut reference) = (self.unit, origin);
        for _ in 0..LONGEST_CHAIN {
            let (target, offset) = self.dwarf.follow(unit, reference)?;
            self.tally.located_origins.insert(id_of(target, offset)).then_some(())?;
            let mut walker = Walker::new(target, Some(offset))?;
            let entry = walker.next()?;
            (unit, reference) = (target, walker.read(&entry)?.origin?);
        }
        None
    }

    /// False for an empty expression, and for the address of data that the linker discarded.
    fn leads_somewhere(&self, location: Value<'s>) -> bool {
        let Some(mut expression) = location.exprloc_value() else { return true };
        let unit = self.unit.entries();
        match Operation::parse(&mut expression.0, unit.encoding()) {
            Ok(Operation::Address { address }) => address != 0,
            Ok(Operation::AddressIndex { index }) => unit.address(index).is_ok_and(|address| address != 0),
            Err(gimli::Error::UnexpectedEof(_)) => false,
            _ => true,
        }
    }
}
