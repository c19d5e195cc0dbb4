//! The listings of the interactive report.
//!
//! Its profile has neither lines nor addresses, which would slow the first screen. So the inputs are loaded
//! again, with both, when the first listing is asked for. Only a pipe has them from the start.

use std::cell::OnceCell;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use perfread_binaries::{Storage, Syntax};
use perfread_load::{Detail, Inputs, Lister, Needs, SourceSearch};
use perfread_output::listing::{self, Style};
use perfread_profile::{Function, FunctionId, PLACE_KEYS, Pairing, Profile, Query, View};
use perfread_tui::ListingRequest;

use crate::gather::Plan;
use crate::input::Input;
use crate::session::Session;

/// What tells that each input is still the same file; `None` if one cannot be read twice.
fn stamps(inputs: &[PathBuf]) -> Option<Vec<(u64, u64, SystemTime)>> {
    let stamp = |path: &PathBuf| {
        let metadata =
            path.metadata().ok().filter(|it| path != Path::new("-") && (it.is_file() || it.is_dir()))?;
        Some((metadata.ino(), metadata.len(), metadata.modified().ok()?))
    };
    inputs.iter().map(stamp).collect()
}

pub struct Listings<'a> {
    session: &'a Session<'a>,
    sources: SourceSearch,
    inputs: Inputs,
    stamps: Option<Vec<(u64, u64, SystemTime)>>,
    /// What the report's own profile is loaded for.
    query: Query,
    needs: Needs,
    detailed: OnceCell<&'static Profile>,
}

impl<'a> Listings<'a> {
    pub fn new(
        session: &'a Session,
        first: &Input,
        sources: SourceSearch,
        query: Query,
        needs: Needs,
    ) -> Self {
        let (inputs, stamps) = (super::annotate::describe_inputs(session, first), stamps(&session.inputs));
        Self { session, sources, inputs, stamps, query, needs, detailed: OnceCell::new() }
    }

    fn detailed_needs(&self) -> Needs {
        Needs { lines: true, addresses: true, branches: true, ..self.needs }
    }

    /// What the report's own profile must have.
    pub fn first_needs(&self) -> Needs {
        if self.stamps.is_some() { self.needs } else { self.detailed_needs() }
    }

    /// The profile with lines and addresses that goes with the report's own.
    fn detailed(&self, own: &'static Profile) -> Result<&'static Profile, String> {
        if self.stamps.is_none() {
            // The report's sum has paired its builds, whose lines and addresses must not be mixed.
            let is_alone = self.session.inputs.len() == 1 && self.inputs.is_recording;
            return is_alone
                .then_some(own)
                .ok_or_else(|| "Listings need this input as a file, not a pipe".into());
        }
        if let Some(known) = self.detailed.get() {
            return Ok(known);
        }
        if stamps(&self.session.inputs) != self.stamps {
            return Err("An input has changed since it was loaded; start the report again".into());
        }
        self.session.fall_silent();
        let plan = Plan { pairing: Pairing::None, ..Plan::new(self.detailed_needs()) };
        let gathered = self.session.gather(self.query.clone(), plan).map_err(|error| format!("{error:#}"))?;
        Ok(self.detailed.get_or_init(|| gathered.profile))
    }

    /// What `annotate` prints for a function of the report's `own` profile.
    pub fn text(&self, own: &'static Profile, request: ListingRequest) -> Result<String, String> {
        let (profile, selected) = (self.detailed(own)?, &own[request.function]);
        let view =
            View::new(profile, Query { keys: PLACE_KEYS.into(), branches: false, ..request.query.clone() });
        let tree = view.tree_of(request.event).ok_or("There are no samples")?;
        let ranked = |is_same: &dyn Fn(&Function) -> bool| {
            let is_wanted = |id: FunctionId| {
                is_same(&profile[id]) && profile[profile[id].module].path == own[selected.module].path
            };
            view.hottest(tree, true, is_wanted)
        };
        // Pairing the builds of a sum can change a label.
        let mut functions = ranked(&|function| function.label == selected.label);
        if functions.is_empty() && !selected.name.is_empty() {
            functions = ranked(&|function| function.name == selected.name);
        }
        if functions.is_empty() {
            return Err("This function has no samples, or its binary has changed since it was loaded".into());
        }

        let storage = Storage::default();
        let mut lister =
            Lister::new(&view, &self.session.search, &storage, &self.sources, self.inputs.clone());
        let detail =
            Detail { instructions: request.with_instructions.then_some(Syntax::Att), ..Detail::default() };
        let text = |(id, _)| listing::text(&view, tree, &lister.function(tree, id, detail), Style::default());
        Ok(functions.into_iter().map(text).collect::<Vec<_>>().join("\n"))
    }
}
