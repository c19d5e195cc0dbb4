//! `perfread annotate`.

use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use perfread_binaries::Storage;
use perfread_load::{Inputs, Lister, Needs};
use perfread_output::listing::{self, Listings};
use perfread_profile::{
    CallTree, FileId, Function, FunctionId, FunctionKind, Listing, ModuleId, Pairing, Profile, View,
};
use perfread_recording::{Event, SampleFormat};

use crate::Outcome;
use crate::flags::{Annotate, TextOrJson};
use crate::gather::{Plan, Viewed};
use crate::input::Input;
use crate::session::Session;

/// How many names an error suggests.
const SUGGESTIONS: usize = 8;

pub fn run(flags: &Annotate) -> Result<Outcome> {
    let (session, mut sources) = (Session::start(&flags.shared, &[])?, flags.sources.search()?);
    let (first, mut query, detail) = (Input::open(&session.inputs[0])?, flags.query()?, flags.detail());
    let inputs = describe_inputs(&session, &first);
    let depth = if flags.no_children && !query.needs_stacks() { 1 } else { usize::MAX };
    let branches = detail.instructions.is_some();
    query.listed = flags.function().map(str::to_owned);
    query.places_of = flags.function().filter(|name| is_plain(name)).map(str::to_owned);
    // A branch's target is a place in any function, and a search of folders must know all files of one name.
    let has_branches = first.recording().is_some_and(|it| it.header().events.iter().any(has_branch_stacks));
    let needs_all_places = (branches && has_branches) || !sources.folders.is_empty() || !inputs.is_recording;
    let places_of = query.places_of.clone().filter(|_| !needs_all_places).map(|name| &*name.leak());
    let needs = Needs { depth, inlines: true, branches, places_of, ignores_junk: true, ..Needs::default() };
    // Lines and addresses belong to one build.
    let plan = Plan { first: Some(first), pairing: Pairing::None, ..Plan::new(needs) };
    let Viewed { view, mut warnings, outcome } = session.gather(query, plan)?.view(&session);

    let files = flags.file.as_deref().map(|path| files_called(view.profile, path)).transpose()?;
    if let (Some([file]), Some(given)) = (files.as_deref(), &flags.file) {
        sources.remaps.push((view.profile[*file].path.clone().into(), given.clone()));
    }
    // The process ends soon, and need not take its binaries apart first.
    let (storage, sources) = (&*Box::leak(Box::<Storage>::default()), &*Box::leak(Box::new(sources)));
    let lister = Box::leak(Box::new(Lister::new(view, &session.search, storage, sources, inputs)));
    let mut events = Vec::new();
    for tree in &view.trees {
        let listings: Vec<_> = match &files {
            Some(files) => {
                files.iter().flat_map(|&file| lister.file(tree, file, &modules_with(view, file))).collect()
            }
            None => {
                let has_content =
                    |it: &Listing| !flags.skip_missing || it.regions.len() + it.pieces.len() > 0;
                let listings =
                    chosen(view, tree, flags).into_iter().map(|id| lister.function(tree, id, detail));
                listings.filter(has_content).take(flags.top as usize).collect()
            }
        };
        events.push(Listings { tree, listings });
    }

    if events.iter().all(|event| event.listings.is_empty()) {
        if let Some(name) = flags.function() {
            session.finish(&warnings, outcome);
            let hottest = view.trees.iter().take(1).flat_map(|tree| view.hottest(tree, false, |_| true));
            let hottest = suggestions(hottest.map(|(id, _)| &*view.profile[id].label));
            bail!("no function called {name} has anything to list; the hottest functions are: {hottest}");
        }
        warnings.extend(warnings.is_empty().then(|| "no named code has anything to list".into()));
    }
    let mut own = listing::warnings(&events);
    session.abridge(&mut own);
    warnings.extend(own);
    session.destination.write(|out| {
        Ok(match flags.format {
            TextOrJson::Text => {
                listing::write(out, view, &events, flags.style(session.destination.is_terminal()))
            }
            TextOrJson::Json => listing::write_json(out, view, &events, &warnings),
        }?)
    })?;
    Ok(session.finish(&warnings, outcome))
}

/// Whether `name` can be found in a label before locations and signatures are added to it.
fn is_plain(name: &str) -> bool {
    name.chars().all(|letter| letter.is_alphanumeric() || "_:".contains(letter))
}

fn has_branch_stacks(event: &Event) -> bool {
    event.fields.contains(SampleFormat::BRANCH_STACK)
}

/// `first` is the session's first input.
pub(super) fn describe_inputs(session: &Session, first: &Input) -> Inputs {
    let recording = first.recording().filter(|_| session.inputs.len() == 1);
    let date = |path: &PathBuf| path.metadata().ok().filter(|_| path != Path::new("-"))?.modified().ok();
    let now = SystemTime::now();
    let dates =
        session.inputs.iter().map(|path| recording.map(|it| it.written()).or(date(path)).unwrap_or(now));
    Inputs {
        kernel_release: recording.and_then(|recording| recording.header().features.os_release.clone()),
        written: dates.clone().min().unwrap_or(now)..=dates.max().unwrap_or(now),
        is_recording: recording.is_some(),
        has_raw_names: session.flags.naming().raw,
        is_by_symbol: session.flags.naming().by_symbol,
    }
}

/// The functions to list, hottest first.
fn chosen(view: &View, tree: &CallTree, flags: &Annotate) -> Vec<FunctionId> {
    let profile = view.profile;
    let ranked = |with_inlined: bool, is_wanted: &dyn Fn(&Function) -> bool| {
        view.hottest(tree, with_inlined, |id| {
            let function = &profile[id];
            matches!(function.kind, FunctionKind::Named | FunctionKind::Range)
                && is_wanted(function)
                && view.query.rows.accepts_module(&profile[function.module])
        })
    };
    let mut functions;
    if let Some(name) = flags.function() {
        let is_called = |function: &Function| function.spellings().any(|spelling| spelling == name);
        functions = ranked(true, &is_called);
        // The label of a function that was filtered out may be a part of another's.
        if functions.is_empty() && (is_plain(name) || !profile.functions.iter().any(is_called)) {
            functions = ranked(true, &|function| match is_plain(name) {
                true => function.answers_to(name),
                false => function.label.contains(name),
            });
        }
    } else {
        let (whole, limit) = (view.whole(tree), flags.detail().percent_limit);
        functions = ranked(false, &|_| true);
        functions.retain(|(_, cost)| cost.own.samples > 0 && cost.own.percent_of(whole) >= limit);
    }
    functions.into_iter().map(|(id, _)| id).collect()
}

/// The files that `path` names from here, or else those whose path ends with it, or else the one that it ends with.
fn files_called(profile: &Profile, path: &Path) -> Result<Vec<FileId>> {
    let real = path.canonicalize().ok();
    let end: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let files_where = |is_wanted: &dyn Fn(&Path, &Path) -> bool| {
        let all = (0..).map(FileId).zip(&profile.files);
        let wanted = all.filter(|(_, file)| is_wanted(file.path.as_ref(), file.name.as_ref()));
        Some(wanted.map(|(id, _)| id).collect::<Vec<_>>()).filter(|files| !files.is_empty())
    };
    let found = files_where(&|recorded, _| {
        real.is_some() && recorded.file_name() == path.file_name() && recorded.canonicalize().ok() == real
    });
    let found = found
        .or_else(|| files_where(&|recorded, _| recorded.ends_with(&end)))
        .or_else(|| files_where(&|_, name| real.as_ref().is_some_and(|real| real.ends_with(name))));
    let Some(found) = found else {
        let known = suggestions(profile.files.iter().map(|file| &*file.name));
        bail!(
            "{}: no sampled code comes from this file; the profile's files include: {known}",
            path.display()
        );
    };
    Ok(found)
}

/// The wanted modules that have code from `file`.
fn modules_with(view: &View, file: FileId) -> Vec<ModuleId> {
    let profile = view.profile;
    let frames = profile.frames.iter().filter(|frame| frame.line.is_some_and(|line| line.file == file));
    let mut modules: Vec<_> = frames.map(|frame| profile[frame.function].module).collect();
    modules.sort_unstable();
    modules.dedup();
    modules.retain(|&module| view.query.rows.accepts_module(&profile[module]));
    modules
}

fn suggestions<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.take(SUGGESTIONS).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
