//! Which events of different recordings are alike.

use super::Sum;
use crate::model::{Event, Profile};

/// Terms and modifiers that say how an event is sampled, not what it counts.
const SAMPLING_TERMS: [&str; 7] =
    ["period", "freq", "call-graph", "stack-size", "max-stack", "time", "overwrite"];
const SAMPLING_MODIFIERS: &str = "pPSDWebHR";
/// perf adds `G` and `H` by itself, depending on its version.
const LEVEL_MODIFIERS: &str = "ukhGI";

impl Event {
    /// What it counts, and the modifiers that say at which privilege levels.
    pub fn kind(&self) -> (String, String) {
        let is_modifier = |letter| SAMPLING_MODIFIERS.contains(letter) || LEVEL_MODIFIERS.contains(letter);
        let (name, modifiers) = match self.name.rsplit_once([':', '/']) {
            Some((name, modifiers)) if modifiers.chars().all(is_modifier) => (name, modifiers),
            _ => (&*self.name, ""),
        };
        let is_sampling = |term: &str| SAMPLING_TERMS.contains(&term.split('=').next().unwrap_or_default());
        let terms: Vec<_> =
            name.split(['/', ',']).filter(|term| !term.is_empty() && !is_sampling(term)).collect();
        let mut levels: String = "ukhI".chars().filter(|&letter| modifiers.contains(letter)).collect();
        levels.extend(self.unit.as_deref());
        (terms.join("/").replace("cpu-cycles", "cycles"), levels)
    }
}

impl Sum {
    /// The sum's event for each of a profile's. A sum holds as many as a recording can.
    pub(super) fn add_events(&mut self, profile: &Profile, side: u8) -> Vec<Option<u16>> {
        let mut indexes: Vec<usize> = Vec::new();
        let mut repeats: foldhash::HashMap<_, u32> = Default::default();
        for event in &profile.events {
            // One recording can sample an event twice, and those must not add up.
            let kind = event.kind();
            let repeat = repeats.entry(kind.clone()).and_modify(|count| *count += 1).or_default();
            let key = (side, format!("{}:{}:{repeat}", kind.0, kind.1));
            let index = self.events.iter().position(|known| *known == key).unwrap_or(self.events.len());
            indexes.push(index);
            if let Some(known) = self.profile.events.get_mut(index) {
                known.has_stacks |= event.has_stacks;
                known.name = event.name.as_str().min(&known.name).to_owned();
            } else {
                let group = event
                    .group
                    .as_ref()
                    .and_then(|(name, first)| Some((name.clone(), *indexes.get(*first)?)));
                self.events.push(key);
                self.profile.events.push(Event { group, ..event.clone() });
            }
        }
        indexes.into_iter().map(|index| index.try_into().ok()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_counted_tells_events_apart() {
        let kind = |name: &str| Event { name: name.into(), ..Event::default() }.kind();
        for name in ["cycles:P", "cpu-cycles:pppH", "cycles/period=9,call-graph=fp/", "cycles/freq=9/p"] {
            assert_eq!(kind(name), kind("cycles"), "{name}");
        }
        assert_eq!(kind("cycles/period=9/u"), kind("cycles:up"));
        let unlike = [
            "cycles",
            "cycles:u",
            "cycles:k",
            "cpu_atom/cycles/",
            "sched:sched_switch",
            "sched:sched_wakeup",
        ];
        assert_eq!(unlike.map(kind).iter().collect::<std::collections::HashSet<_>>().len(), unlike.len());
    }
}
