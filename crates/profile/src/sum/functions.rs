//! The identity of a function across profiles of one build.

use foldhash::HashSet;
use perfread_demangle::{Language, Name, fold_generics};

use super::{Input, Sum};
use crate::model::{Function, FunctionId, FunctionKind, Line, Module, ModuleId, Traits};
use crate::names::{Naming, folded_label};

pub(super) const FOLDED_ARGUMENTS: &str = "<…>";

#[derive(PartialEq, Eq, Hash)]
pub(super) struct FunctionKey {
    module: ModuleId,
    name: String,
    declaration: Option<Line>,
    /// What tells namesakes apart that have no declaration.
    detail: String,
    /// For a function that may have namesakes which only their addresses tell apart.
    address: Option<u64>,
}

/// The function as `naming` would have spelled it. A saved profile may have been spelled otherwise.
fn spelled(function: &Function, naming: Naming) -> Function {
    let mut function = function.clone();
    if function.kind != FunctionKind::Named || naming.by_symbol || function.is_sml {
        return function;
    }
    if naming.raw && function.language.is_some() && !function.is_folded() {
        function.replace_label((*function.name).into());
    }
    if naming.short && function.language != Some(Language::Ocaml) {
        let mut short = fold_generics(function.plain_label()).into_owned();
        if function.is_folded() && short != function.plain_label() {
            // The aliases have the symbol and the label of each folded function.
            let aliases = || function.aliases().iter().map(String::as_str);
            let mangled = aliases().map(Name::parse).filter(|name| name.language().is_some());
            let labels: HashSet<_> = mangled.map(|name| name.label().into_owned()).collect();
            let mut others: Vec<_> =
                aliases().filter(|&it| it != &*function.name && !labels.contains(it)).collect();
            others.dedup();
            short = folded_label(&fold_generics(&Name::parse(&function.name).label()), &others, naming);
        }
        let is_instance = short != function.plain_label() || function.language == Some(Language::Rust);
        // Folded code has the name of one of its instances, even if its label is short.
        if is_instance || (short.contains(FOLDED_ARGUMENTS) && *function.name != *short) {
            let name = std::mem::replace(&mut function.name, (*short).into());
            function.other_names_mut().aliases.push(name.into());
        }
        if is_instance {
            function.traits = Some(Traits { address: function.traits().address, ..Traits::default() }.into());
            function.replace_label(short.into());
        }
    }
    function
}

/// The place or number at the end of a label. A C++ signature is in the name too, and shows only beside overloads.
fn after_signature(label: &str) -> &str {
    let end = label.rsplit(')').next().unwrap_or_default();
    end.find(" [").or(end.find(" #")).map_or("", |start| &end[start..])
}

/// What its profile has to tell a function without a declaration from its namesakes. Most have none, and get nothing.
pub(super) fn distinction(function: &Function) -> String {
    match function.traits() {
        Traits { namesake: Some(namesake), .. } => namesake.position.to_string(),
        Traits { address: None, unit: Some(unit), .. } => unit.clone(),
        _ if function.label_before_additions().is_some() => after_signature(&function.label).into(),
        _ => String::new(),
    }
}

fn key_of(function: &Function, module: &Module, naming: Naming) -> FunctionKey {
    let (traits, declaration) = (function.traits(), function.declaration);
    let (name, detail) = match (&traits.source_name, Name::parse(&function.name).unhashed()) {
        // The label of unnamed code ends in its offset.
        _ if function.is_unresolved() => ("", function.label.rsplit('+').next().unwrap_or_default().into()),
        _ if naming.by_symbol => {
            (&*function.name, traits.address.map_or(function.label.to_string(), |at| at.to_string()))
        }
        // Each crate gives its copy of a legacy Rust instance another hash.
        (Some(instance), Some(unhashed)) if declaration.is_some() => (unhashed, instance.clone()),
        _ if declaration.is_some() || matches!(function.language, Some(Language::Ocaml | Language::Rust)) => {
            (&*function.name, String::new())
        }
        _ => (&*function.name, distinction(function)),
    };
    // Folded code has the name of just one of its functions.
    let detail = if function.is_folded() { function.plain_label().into() } else { detail };
    // Without a build id, the file may have been rebuilt between two runs.
    let address = traits.address.filter(|_| traits.fileless_symbol.is_some() && module.build_id.is_some());
    FunctionKey { module: function.module, name: name.into(), declaration, detail, address }
}

impl Sum {
    pub(super) fn function(&mut self, input: &mut Input, id: FunctionId) -> FunctionId {
        let original = &input.profile[id];
        if let Some(known) =
            input.functions[id.index()].or((original.kind == FunctionKind::Marker).then_some(id))
        {
            return known;
        }
        let function = Function {
            module: self.module(input, original.module),
            declaration: original.declaration.map(|line| self.line(input, line)),
            ..spelled(original, self.naming)
        };
        let key = key_of(&function, &self.profile[function.module], self.naming);
        let all = &mut self.profile.functions;
        let known = *self.functions.entry(key).or_insert(FunctionId(all.len() as u32));
        match all.get_mut(known.index()) {
            Some(known) => known.absorb(function),
            None => all.push(function),
        }
        *input.functions[id.index()].insert(known)
    }
}

impl Function {
    /// Takes over the spellings of a function that turned out to be this one, and its symbol if this has none.
    pub(super) fn absorb(&mut self, other: Self) {
        if self.traits().address.is_none() && other.traits().address.is_some() {
            self.traits = other.traits;
        } else if let Some((traits, other)) = self.traits.as_mut().zip(other.traits) {
            // Not every saved profile has this.
            traits.sibling = traits.sibling.or(other.sibling);
        }
        let aliases = other.other_names.map_or_default(|names| names.aliases);
        let mut new =
            aliases.into_iter().chain([other.name.into()]).filter(|alias| **alias != *self.name).peekable();
        if new.peek().is_some() || self.other_names.is_some() {
            let aliases = &mut self.other_names.get_or_insert_default().aliases;
            aliases.extend(new);
            aliases.sort_unstable();
            aliases.dedup();
        }
    }
}
