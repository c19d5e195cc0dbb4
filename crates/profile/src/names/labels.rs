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
    Unit,
    /// For an inlined copy with symbol granularity.
    Host,
    Address,
}

const DETAILS: [Detail; 5] =
    [Detail::Signature, Detail::Declaration, Detail::Unit, Detail::Host, Detail::Address];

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
                function.plain_label = std::mem::replace(&mut function.label, label);
            }
        }
        self.labelled = self.known.len();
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
            .map(|&index| known(index).function.label.clone())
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
        let path = |&(index, _): &Candidate| {
            let source = self.known[index as usize].source;
            if detail == Detail::Unit { source.unit_path } else { source.declaration.map(|place| place.path) }
        };
        let paths: Vec<_> = members.iter().map(|member| path(member).unwrap_or_default()).collect();
        for ((index, label), file) in members.iter_mut().zip(distinguishing_ends(&paths)) {
            let known = &self.known[*index as usize];
            let added = match (detail, known.origin) {
                (Detail::Signature, _) => {
                    *label = self.signature(known, label).unwrap_or_else(|| std::mem::take(label));
                    None
                }
                (Detail::Declaration, _) => {
                    known.source.declaration.map(|place| format!("{file}:{}", place.line))
                }
                (Detail::Unit, _) => known.source.unit_path.map(|_| file.to_owned()),
                (Detail::Host, Origin::Inlined { host }) if self.naming.by_symbol => {
                    self.known.get(host).map(|host| format!("in {}", host.function.plain_label()))
                }
                (Detail::Address, Origin::Symbol { address, .. } | Origin::Generated(address)) => {
                    Some(format!("{address:#x}"))
                }
                _ => None,
            };
            if let Some(added) = added {
                *label = format!("{label} [{added}]");
            }
        }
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
                    None if label.ends_with('>') => return None,
                    None => format!("{label}{}", &source_name[source_name.find('<')?..]),
                }
            }
            Language::Ocaml => return None,
        };
        Some(if self.naming.short { fold_generics(&signature).into_owned() } else { signature })
    }
}
