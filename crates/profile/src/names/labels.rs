//! Makes labels unique within a module by adding the least text that tells functions apart.

use perfread_demangle::{Language, Name, fold_generics};
use rayon::prelude::*;

use super::identity::{FunctionSet, Known};
use super::paths::distinguishing_ends;
use super::sighting::Origin;

/// What can be added to a label, in the order in which it is tried.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// C++ parameters, or the type arguments that Rust's legacy names lack.
    Signature,
    Declaration,
    /// For an inlined copy with symbol granularity.
    Host,
    Unit,
    Address,
}

const DETAILS: [Detail; 5] =
    [Detail::Signature, Detail::Declaration, Detail::Host, Detail::Unit, Detail::Address];

/// A function of a family, and its label so far.
type Candidate = (u32, String);

impl FunctionSet<'_> {
    /// Gives every function that was added since the last call its final label.
    pub fn settle_labels(&mut self) {
        let mut unsettled = std::mem::take(&mut self.unsettled);
        // Symbol granularity with raw names promises the ELF names with nothing appended.
        unsettled.retain(|_| !(self.naming.raw && self.naming.by_symbol));
        unsettled.sort_unstable();
        unsettled.dedup();
        let labels: Vec<_> =
            unsettled.par_iter().flat_map_iter(|family| self.settle(&self.families[family])).collect();
        for (index, label) in labels {
            let function = &mut self.known[index as usize].function;
            if label != function.label {
                function.other_names_mut().plain_label = std::mem::replace(&mut function.label, label.into());
            }
        }
        if self.naming.other_labels && !(self.naming.raw && self.naming.by_symbol) {
            let families = self.families.values().filter(|family| family.len() > 1 || self.naming.streaming);
            let grown: Vec<_> =
                families.filter(|family| family[family.len() - 1] as usize >= self.labelled).collect();
            let labels: Vec<_> = grown.par_iter().flat_map_iter(|family| self.other_labels(family)).collect();
            for (index, labels) in labels {
                self.known[index as usize].function.other_names_mut().labels = labels;
            }
        }
        self.labelled = self.known.len();
    }

    /// The labels that each member can have where only a part of its family is met, or in a stream more of it.
    fn other_labels(&self, family: &[u32]) -> Vec<(u32, Box<[String]>)> {
        let function = |index: u32| &self.known[index as usize].function;
        let mut labels: Vec<_> =
            family.iter().map(|&index| vec![function(index).plain_label().to_owned()]).collect();
        for detail in DETAILS {
            let paths: Vec<_> = family.iter().map(|&index| self.path(detail, index)).collect();
            let longest = if self.naming.streaming { paths } else { distinguishing_ends(&paths) };
            for ((&index, labels), longest) in family.iter().zip(&mut labels).zip(longest) {
                let ends =
                    longest.match_indices('/').map(|(slash, _)| &longest[slash + 1..]).chain([longest]);
                let with_end =
                    |end| labels.iter().filter_map(move |label| self.detailed(detail, index, label, end));
                let longer: Vec<_> = ends.flat_map(with_end).collect();
                labels.extend(longer);
            }
        }
        // A label that is shown means the function that shows it.
        let shown: foldhash::HashSet<_> = family.iter().map(|&index| &*function(index).label).collect();
        let others = |labels: Vec<String>| {
            labels.into_iter().skip(1).filter(|label| !shown.contains(&**label)).collect()
        };
        family.iter().copied().zip(labels.into_iter().map(others)).collect()
    }

    /// The labels of a family's new members.
    fn settle(&self, family: &[u32]) -> Vec<Candidate> {
        let known = |index: u32| &self.known[index as usize];
        let mut members: Vec<_> =
            family.iter().map(|&index| (index, known(index).function.plain_label().to_owned())).collect();
        members.sort_by_key(|&(index, _)| (known(index).rank, index));
        let first = members[0].clone();
        let function = &known(first.0).function;
        if function.is_sml || (function.language == Some(Language::Ocaml) && !self.naming.raw) {
            // Stamps tell OCaml's apart, but only a location says which is which.
            self.add_detail(Detail::Declaration, &mut members);
        }
        let mut labels = self.tell_apart(members, &DETAILS);
        if self.naming.streaming && !known(first.0).is_anonymous {
            labels.retain(|(index, _)| *index != first.0);
        }
        labels.retain(|&(index, _)| index as usize >= self.labelled);

        // Nothing known may differ, and a label given out earlier may be the very one that was found now.
        let mut taken: foldhash::HashSet<_> = family
            .iter()
            .filter(|&&index| {
                (index as usize) < self.labelled
                    || (self.naming.streaming && index == first.0 && !known(index).is_anonymous)
            })
            .map(|&index| known(index).function.label.to_string())
            .collect();
        labels.sort_by_key(|&(index, _)| (known(index).rank, index));
        let mut copies: foldhash::HashMap<String, u32> = foldhash::HashMap::default();
        for (_, label) in &mut labels {
            let plain = label.clone();
            while !taken.insert(label.clone()) {
                let number = copies.entry(plain.clone()).or_insert(1);
                *number += 1;
                *label = format!("{plain} #{number}");
            }
        }
        labels
    }

    fn tell_apart(&self, mut members: Vec<Candidate>, details: &[Detail]) -> Vec<Candidate> {
        members.sort_by(|a, b| a.1.cmp(&b.1));
        let settle_equals = |equal: &[Candidate]| {
            let Some((&detail, later)) = details.split_first().filter(|_| equal.len() > 1) else {
                return equal.to_vec();
            };
            let mut detailed = equal.to_vec();
            self.add_detail(detail, &mut detailed);
            let helps = detailed.iter().any(|(_, label)| *label != detailed[0].1);
            self.tell_apart(if helps { detailed } else { equal.to_vec() }, later)
        };
        members.chunk_by(|a, b| a.1 == b.1).flat_map(settle_equals).collect()
    }

    fn add_detail(&self, detail: Detail, members: &mut [Candidate]) {
        let paths: Vec<_> = members.iter().map(|&(index, _)| self.path(detail, index)).collect();
        for ((index, label), file) in members.iter_mut().zip(distinguishing_ends(&paths)) {
            if let Some(detailed) = self.detailed(detail, *index, label, file) {
                *label = detailed;
            }
        }
    }

    /// The path whose end a detail shows, if any.
    fn path(&self, detail: Detail, index: u32) -> &str {
        let source = self.known[index as usize].source;
        match detail {
            Detail::Declaration => source.declaration.map_or("", |place| place.path),
            Detail::Unit => source.unit_path.unwrap_or_default(),
            _ => "",
        }
    }

    /// `label` with a detail, if that is known. `file` stands for its path.
    fn detailed(&self, detail: Detail, index: u32, label: &str, file: &str) -> Option<String> {
        let known = &self.known[index as usize];
        let added = match (detail, known.origin) {
            (Detail::Signature, _) => return self.signature(known, label),
            (Detail::Declaration, _) => format!("{file}:{}", known.source.declaration?.line),
            (Detail::Unit, _) => known.source.unit_path.map(|_| file.to_owned())?,
            (Detail::Host, Origin::Inlined { host }) if self.naming.by_symbol => {
                format!("in {}", self.known.get(host)?.function.plain_label())
            }
            (Detail::Address, Origin::Symbol { address, .. } | Origin::Generated(address)) => {
                format!("{address:#x}")
            }
            _ => return None,
        };
        Some(format!("{label} [{added}]"))
    }

    fn signature(&self, known: &Known, label: &str) -> Option<String> {
        let name = Name::parse(&known.function.name);
        let signature = match known.function.language.filter(|_| !self.naming.raw)? {
            // Whatever follows the plain label, such as a piece's suffix, stays.
            Language::Cpp => format!("{}{}", name.signature(), label.strip_prefix(&*name.label())?),
            Language::Rust => {
                let source_name = known.source.name?;
                match label.strip_suffix("{{closure}}") {
                    Some(parent) => format!("{parent}{source_name}"),
                    None if label.ends_with('>') || self.naming.short => return None,
                    None => format!("{label}{}", &source_name[source_name.find('<')?..]),
                }
            }
            Language::Ocaml => return None,
        };
        Some(if self.naming.short { fold_generics(&signature).into_owned() } else { signature })
    }
}
