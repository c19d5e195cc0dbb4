//! Mappings, functions and locations to modules, functions and sites.

use foldhash::HashMap;
use perfread_demangle::Name;
use perfread_profile::names::distinguishing_ends;
use perfread_profile::{
    Cut, FileId, Function, FunctionId, FunctionKind, Level, Line, Module, ModuleId, Numbering, OtherNames,
    PrefixTree, Profile, Site, SiteFrame, SiteId, SourceFile, Traits,
};
use regex::Regex;

use super::Texts;
use crate::Error;
use crate::messages::{self, Location, Tables};
use crate::notes::{LEVELS, ModuleNote, Notes};

/// The site of each location.
pub(super) struct Locations {
    /// A site, if the file's `drop_frames` leaves anything of it, and whether its callees are dropped.
    sites: HashMap<u64, (Option<SiteId>, bool)>,
    /// For a sample without a stack.
    nowhere: SiteId,
}

impl Locations {
    pub fn stack(&self, leaf_first: &[u64], stacks: &mut PrefixTree) -> Result<u32, Error> {
        let mut stack = PrefixTree::ROOT;
        for location in leaf_first.iter().rev() {
            let &(site, is_last) =
                self.sites.get(location).ok_or(Error::Damaged("a sample has an unknown location"))?;
            stack = site.map_or(stack, |site| stacks.child(stack, site.0));
            if is_last && stack != PrefixTree::ROOT {
                break;
            }
        }
        Ok(if stack == PrefixTree::ROOT { stacks.child(stack, self.nowhere.0) } else { stack })
    }
}

struct Reader<'a> {
    texts: &'a Texts<'a>,
    profile: Profile,
    is_ours: bool,
    /// By the profile's module.
    notes: Vec<Vec<&'a ModuleNote>>,
    listed: HashMap<u64, &'a messages::Function>,
    known: HashMap<(ModuleId, u64), FunctionId>,
    /// By label, linkage name and, in other tools' files, source file.
    named: HashMap<(ModuleId, &'a str, &'a str, &'a str), FunctionId>,
    unnamed: HashMap<(ModuleId, u64), FunctionId>,
    files: Numbering<&'a str>,
}

pub(super) fn read<'a>(
    tables: &'a Tables,
    texts: &'a Texts<'a>,
    notes: Option<&'a Notes>,
) -> Result<(Profile, Locations), Error> {
    let mut reader = Reader {
        texts,
        profile: Profile { modules: vec![Module::unknown()], ..Profile::with_markers() },
        is_ours: notes.is_some(),
        notes: vec![Vec::new()],
        listed: tables.functions.iter().map(|function| (function.id, function)).collect(),
        known: HashMap::default(),
        named: HashMap::default(),
        unnamed: HashMap::default(),
        files: Numbering::default(),
    };
    let mappings = reader.modules(tables, notes)?;
    let whole =
        |index| Ok::<_, Error>(Regex::new(&format!("^({})$", texts.get(index)?)).ok().filter(|_| index != 0));
    let (drops, keeps) = (whole(tables.drop_frames)?, whole(tables.keep_frames)?);
    let is_dropped = |function: &Function| {
        let matches =
            |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|it| it.is_match(&function.label));
        matches(&drops) && !matches(&keeps)
    };

    let mut sites = HashMap::default();
    for location in &tables.locations {
        let (module, bias) = mappings.get(&location.mapping).copied().unwrap_or((ModuleId::UNKNOWN, 0));
        let address = location.address.wrapping_sub(bias);
        let frames = reader.frames(location, module, address)?;
        let kept = frames.iter().take_while(|frame| !is_dropped(&reader.profile[frame.function])).count();
        let cut = Cut::ALL.into_iter().find(|cut| cut.function() == frames[0].function);
        let site = Site { module, address, offset: address, ..Site::default() };
        let site = cut
            .map(Cut::site)
            .or_else(|| (kept > 0).then(|| reader.profile.push_site(site, &frames[..kept])));
        sites.insert(location.id, (site, kept < frames.len()));
    }
    let nowhere = [SiteFrame { function: reader.unnamed(ModuleId::UNKNOWN, 0), line: None }];
    let Reader { mut profile, files, .. } = reader;
    let nowhere = profile.push_site(Site::default(), &nowhere);
    profile.files =
        files.values.iter().map(|&path| SourceFile { path: path.into(), name: String::new() }).collect();
    Ok((profile, Locations { sites, nowhere }))
}

impl<'a> Reader<'a> {
    /// For each mapping, its module and what to subtract from its addresses.
    fn modules(
        &mut self,
        tables: &Tables,
        notes: Option<&'a Notes>,
    ) -> Result<HashMap<u64, (ModuleId, u64)>, Error> {
        let paths: Vec<_> =
            tables.mappings.iter().map(|it| self.texts.get(it.path)).collect::<Result<_, _>>()?;
        let mut noted: HashMap<(&str, &str), Vec<&ModuleNote>> = HashMap::default();
        for note in notes.iter().flat_map(|notes| &notes.modules) {
            noted.entry((&note.path, note.build_id.as_deref().unwrap_or_default())).or_default().push(note);
        }
        let unknown = Module::unknown();
        let mut ids: HashMap<_, _> =
            [((&*unknown.path, "", Level::User), ModuleId::UNKNOWN)].into_iter().collect();
        let mut mappings = HashMap::default();
        for (index, ((mapping, &path), end)) in
            tables.mappings.iter().zip(&paths).zip(distinguishing_ends(&paths)).enumerate()
        {
            let build_id = self.texts.get(mapping.build_id)?;
            let fitting = noted.get(&(path, build_id)).cloned().unwrap_or_default();
            // Unmapped memory has one path at every level, so there only the order tells.
            let in_order = notes.and_then(|notes| notes.modules.get(index)).filter(|note| note.path == path);
            let note = in_order.filter(|_| build_id.is_empty()).or(fitting.first().copied());
            let usual_level = if path.starts_with("[kernel") { Level::Kernel } else { Level::User };
            let level = note.and_then(|note| LEVELS.get(note.level).copied()).unwrap_or(usual_level);
            let path = if path.is_empty() { &*unknown.path } else { path };
            let id = *ids.entry((path, build_id, level)).or_insert_with(|| {
                self.profile.modules.push(Module {
                    name: note.map_or(if end.is_empty() { path } else { end }, |note| &note.name).into(),
                    path: path.into(),
                    build_id: (!build_id.is_empty()).then(|| build_id.into()),
                    level,
                });
                self.notes.push(fitting);
                ModuleId(self.notes.len() as u32 - 1)
            });
            mappings.insert(mapping.id, (id, mapping.start.wrapping_sub(mapping.offset)));
        }
        Ok(mappings)
    }

    fn line(&mut self, path: &'a str, number: i64) -> Option<Line> {
        let is_known = |&number: &u32| (number > 0 || self.is_ours) && !path.is_empty();
        let number = u32::try_from(number).ok().filter(is_known)?;
        Some(Line { file: FileId(self.files.number(path)), number })
    }

    /// The frames of a location, outermost first. There is at least one.
    fn frames(
        &mut self,
        location: &Location,
        module: ModuleId,
        offset: u64,
    ) -> Result<Vec<SiteFrame>, Error> {
        let mut frames = Vec::with_capacity(location.lines.len());
        for line in location.lines.iter().rev() {
            let listed = *self
                .listed
                .get(&line.function)
                .ok_or(Error::Damaged("a location has an unknown function"))?;
            if listed.label != 0 || listed.linkage_name != 0 {
                let function = self.function(module, listed)?;
                frames
                    .push(SiteFrame { function, line: self.line(self.texts.get(listed.path)?, line.number) });
            }
        }
        if frames.is_empty() {
            frames.push(SiteFrame { function: self.unnamed(module, offset), line: None });
        }
        Ok(frames)
    }

    fn unnamed(&mut self, module: ModuleId, offset: u64) -> FunctionId {
        *self.unnamed.entry((module, offset)).or_insert_with(|| {
            self.profile
                .functions
                .push(Function { module, ..Function::unnamed(FunctionKind::Address, offset, "") });
            FunctionId(self.profile.functions.len() as u32 - 1)
        })
    }

    fn function(&mut self, module: ModuleId, listed: &messages::Function) -> Result<FunctionId, Error> {
        if let Some(&known) = self.known.get(&(module, listed.id)) {
            return Ok(known);
        }
        let texts = self.texts;
        let (label, name, path) =
            (texts.get(listed.label)?, texts.get(listed.linkage_name)?, texts.get(listed.path)?);
        let markers = [FunctionId::TRUNCATED, FunctionId::STACK_SWITCH, FunctionId::HIDDEN];
        let marker =
            markers.into_iter().find(|&id| module == ModuleId::UNKNOWN && self.profile[id].label == label);
        let key = (module, label, name, if self.is_ours && listed.start_line == 0 { "" } else { path });
        let note = self.notes[module.index()].iter().find_map(|notes| notes.functions.get(label));
        let noted_place = note.and_then(|note| note.declaration.as_ref());
        let key = noted_place.map_or(key, |(path, _)| (module, label, name, path));
        let id = marker.or(self.named.get(&key).copied()).unwrap_or_else(|| {
            let function = match self.is_ours {
                true => note.cloned().unwrap_or_default().into_function(label, name),
                false => foreign_function(label, name, path),
            };
            let declaration = match noted_place {
                Some((path, number)) => Some(Line { file: FileId(self.files.number(path)), number: *number }),
                None if listed.start_line == 0 => None,
                None => self.line(path, listed.start_line),
            };
            let language = Name::parse(&function.name).language();
            self.profile.functions.push(Function { module, declaration, language, ..function });
            FunctionId(self.profile.functions.len() as u32 - 1)
        });
        self.named.insert(key, id);
        self.known.insert((module, listed.id), id);
        Ok(id)
    }
}

/// Dots in the names of other languages, such as Go's `init.0`, are no suffixes, so those stay as they are.
fn foreign_function(label: &str, linkage_name: &str, path: &str) -> Function {
    let or = |first: &str, second: &str| if first.is_empty() { second } else { first }.to_owned();
    let (label, raw) = (or(label, linkage_name), or(linkage_name, label));
    let name = Name::parse(&raw);
    let traits =
        (!path.is_empty()).then(|| Box::new(Traits { unit: Some(path.into()), ..Traits::default() }));
    let function = Function { traits, ..Function::default() };
    match name.language() {
        Some(_) => Function {
            label: name.label().into(),
            name: name.identity().into(),
            other_names: OtherNames::of_aliases(vec![label, raw.clone()]),
            ..function
        },
        None => Function { label: label.into(), name: (*raw).into(), ..function },
    }
}
