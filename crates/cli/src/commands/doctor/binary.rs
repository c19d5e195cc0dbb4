//! How well a binary can be profiled.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use perfread_binaries::{Attempt, Compiler, Declaration, Miss, Share, Storage, Survey};
use perfread_load::source_of;
use perfread_output::text::printable;
use serde_json::{Value, json};

use super::checks::{Check, checks};
use super::share;
use crate::flags::{Doctor, TextOrJson};
use crate::packages::DebugPackages;
use crate::session::Session;
use crate::{Outcome, named_binary};

pub fn run(flags: &Doctor, path: &Path) -> Result<Outcome> {
    let session = Session::with(&flags.shared, vec![path.to_owned()], flags.shared.output.as_deref())?;
    // The process ends soon, and freeing every unit would take a while.
    let storage = Box::leak(Box::<Storage>::default());
    let binary = Box::leak(Box::new(named_binary::open(&session.search, storage, path)?));
    let survey = binary.survey(|function: &Declaration| source_of(function).identity());
    ensure!(
        survey.symbols.total > 0 || survey.symbol_file.is_some(),
        "{}: has no sections with code; name the file as it was linked",
        path.display()
    );

    let package = survey.dwarf_file.is_none().then(|| debug_package(path, flags)).flatten();
    let examination = Examination {
        path,
        checks: checks(&survey, package.as_deref()),
        warnings: warnings(&survey, binary.attempts(), path),
        tried: if survey.dwarf_file.is_none() { binary.attempts() } else { &[] },
        survey: &survey,
    };
    session.destination.write(|out| {
        Ok(match flags.format {
            TextOrJson::Json => writeln!(out, "{:#}", examination.to_json()),
            TextOrJson::Text => examination.write_text(out, flags.shared.verbose > 0),
        }?)
    })?;
    Ok(session.finish(&examination.warnings, Outcome::Done))
}

fn debug_package(path: &Path, flags: &Doctor) -> Option<String> {
    let root = flags.shared.binaries.symfs.as_deref().unwrap_or(Path::new("/")).canonicalize().ok()?;
    let installed = Path::new("/").join(path.canonicalize().ok()?.strip_prefix(&root).ok()?);
    let installed = installed.to_str()?;
    DebugPackages::find(&root, [installed].into_iter()).of(installed).map(str::to_owned)
}

/// Why the counts may be too low.
fn warnings(survey: &Survey, attempts: &[Attempt], path: &Path) -> Vec<String> {
    let census = &survey.census;
    let missing = census.missing_split_units;
    let about_binary = [
        (
            survey.code_file.is_none(),
            "it is a debug file; give the binary itself to check unwind tables and frame pointers".into(),
        ),
        (
            missing > 0,
            format!(
                "no .dwo or .dwp file was found for {missing} of its units; give their folder with --debug-dir"
            ),
        ),
        (
            census.lacks_supplement,
            "the file that dwz moved some of its DWARF to was not found; give its folder with --debug-dir"
                .into(),
        ),
        (
            census.is_damaged,
            "some of its DWARF is damaged and was not counted; build or copy it again".to_owned(),
        ),
    ];
    let about_binary = about_binary.into_iter().filter(|(applies, _)| *applies);
    let refused =
        attempts.iter().filter(|attempt| survey.dwarf_file.is_none() && attempt.miss != Miss::Absent);
    about_binary
        .map(|(_, text)| format!("{}: {text}", path.display()))
        .chain(refused.map(Attempt::to_string))
        .collect()
}

struct Examination<'a> {
    path: &'a Path,
    survey: &'a Survey<'a>,
    checks: [Check; 6],
    warnings: Vec<String>,
    /// Where DWARF was looked for in vain.
    tried: &'a [Attempt],
}

impl Examination<'_> {
    fn files(&self) -> [(&'static str, &'static str, Option<&Path>); 3] {
        let Survey { code_file, symbol_file, dwarf_file, .. } = *self.survey;
        [
            ("code", "Code", code_file),
            ("symbols", "Symbol table", symbol_file),
            ("dwarf", "DWARF", dwarf_file),
        ]
    }

    fn to_json(&self) -> Value {
        let census = &self.survey.census;
        let mut document = json!({"binary": self.path.to_string_lossy()});
        for (field, _, file) in self.files() {
            document["files"][field] = file.map(Path::to_string_lossy).into();
        }
        for Check { fields: [field, count], share, remedy, .. } in &self.checks {
            document[field] =
                share.map(|it| json!({"total": it.total, *count: it.part, "remedy": remedy})).into();
        }
        document["lines"]["on_line_zero"] = self.survey.bytes_on_line_zero.into();
        document["functions"]["with_code"] = census.functions_with_code.into();
        document["variables"]["without_code"] = census.variables_without_code.into();
        for (field, kind) in
            [("globals", census.globals), ("parameters", census.parameters), ("locals", census.locals)]
        {
            document["variables"][field] = json!({"total": kind.total, "with_location": kind.part});
        }
        document["tried"] = self.tried.iter().map(super::attempt_to_json).collect();
        document["warnings"] = self.warnings.clone().into();
        document
    }

    fn write_text(&self, out: &mut dyn Write, shows_all: bool) -> io::Result<()> {
        for (_, title, file) in self.files() {
            writeln!(out, "{title:14} {}", printable(&file.map_or("none".into(), Path::to_string_lossy)))?;
        }
        for attempt in self.tried.iter().filter(|_| shows_all) {
            writeln!(out, "  Tried: {}", printable(&attempt.to_string()))?;
        }
        writeln!(out)?;
        for Check { title, meaning, share: counts, .. } in &self.checks {
            match *counts {
                Some(Share { part, total }) => {
                    writeln!(out, "{title:14} {:>6} {part:9} of {total:9} {meaning}", share(part, total))?
                }
                None => writeln!(out, "{title:14} {:>6}   cannot be told from these files", "-")?,
            }
        }
        let Survey { census, lines, bytes_on_line_zero, .. } = self.survey;
        let (functions, variables) =
            (census.functions.total - census.functions_with_code, census.variables_without_code);
        let on_line_zero = share(*bytes_on_line_zero, lines.total);
        let notes = [
            self.survey.compiler.map(|compiler| match compiler {
                Compiler::Ocaml => "OCaml describes only lines, so no flag adds its functions and variables.\n".into(),
                Compiler::Go => "Go keeps frame pointers, whatever the flags.\n".into(),
                Compiler::Mlton { .. } => "MLton writes no DWARF, and perf cannot follow its stack, whatever the flags.\n".into(),
            }),
            (*bytes_on_line_zero > 0).then(|| format!("The compiler gave {on_line_zero} of the code no line on purpose (line 0).\n")),
            (functions > 0).then(|| format!("No code is left of {functions} of the functions, which have {variables} of the variables.\n")),
        ];
        let notes: String = notes.into_iter().flatten().collect();
        write!(out, "\n{notes}{}", if notes.is_empty() { "" } else { "\n" })?;
        self.write_remedies(out)
    }

    /// Each remedy once, after all that it mends.
    fn write_remedies(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut remedies: Vec<(&str, String)> = Vec::new();
        for Check { title, remedy, .. } in &self.checks {
            let Some(remedy) = remedy else { continue };
            match remedies.iter_mut().find(|(known, _)| known == remedy) {
                Some((_, titles)) => titles.extend([", ", title]),
                None => remedies.push((remedy, (*title).into())),
            }
        }
        for (remedy, titles) in &remedies {
            writeln!(out, "Mend {}: {}", titles.to_lowercase(), printable(remedy))?;
        }
        if remedies.is_empty() { writeln!(out, "Nothing needs mending.") } else { Ok(()) }
    }
}
