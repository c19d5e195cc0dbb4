//! How well a binary can be profiled.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use perfread_binaries::{Attempt, Compiler, Declaration, Miss, Share, Storage, Survey};
use perfread_load::source_of;
use perfread_output::text::printable;
use serde_json::{Value, json};

use super::{install, share};
use crate::flags::{Doctor, TextOrJson};
use crate::packages::DebugPackages;
use crate::session::Session;
use crate::{Outcome, named_binary};

/// A share under this many percent gets a remedy. Optimised code always loses some variables.
const LOW: u64 = 90;
const LOW_FOR_VARIABLES: u64 = 75;
/// Without symbols, the C library's start-up code cannot be told from the program. It is smaller than this.
const START_UP_BYTES: u64 = 256;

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
        checks: fitted(checks(&survey, package.as_deref()), &survey, package.as_deref()),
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

struct Check {
    /// Its field in JSON, and that of its count there.
    fields: [&'static str; 2],
    title: &'static str,
    /// What the total counts, and what the part has.
    meaning: &'static str,
    /// `None` if it cannot be known.
    share: Option<Share>,
    remedy: Option<String>,
}

/// The remedy for what a debug file would have: its `package`, or else a new `build`.
fn debug_file_or(build: &str, package: Option<&str>) -> String {
    package
        .map_or_else(|| format!("{build}, or find its debug file with --debug-dir or --debuginfod"), install)
}

fn checks(survey: &Survey, package: Option<&str>) -> [Check; 6] {
    let census = &survey.census;
    // `excused` things lack what is asked for a reason that no flag mends.
    let is_under = |percent: u64, share: Share, excused: u64| {
        u128::from(share.part) * 100 < u128::from(share.total.saturating_sub(excused)) * u128::from(percent)
    };
    let find_or = |build: &str| debug_file_or(build, package);
    let describe = |build: &str| match census.missing_split_units {
        _ if survey.dwarf_file.is_none() => find_or(build),
        0 if !census.lacks_supplement => build.to_owned(),
        _ => "give the folder of the missing DWARF files with --debug-dir".to_owned(),
    };
    let start_up = if survey.symbol_file.is_none() { START_UP_BYTES } else { 0 };
    let variables = census.globals + census.parameters + census.locals;
    // With line tables only, the few variables come from libraries that were built otherwise.
    let describes_variables = (census.parameters.total + census.locals.total) * 10 >= census.functions.total
        && variables.total > 0
        && !is_under(LOW, census.functions, 0);
    let lacks_files = census.missing_split_units > 0 || census.lacks_supplement;
    [
        Check {
            fields: ["symbols", "covered"],
            title: "Symbols",
            meaning: "bytes of code have a name",
            share: Some(survey.symbols),
            remedy: is_under(LOW, survey.symbols, 0).then(|| match survey.symbol_file {
                Some(_) => "keep local symbols: link without -x, and do not strip the libraries".into(),
                None => find_or("link without -s and do not strip (Cargo: strip = false)"),
            }),
        },
        Check {
            fields: ["unwind", "covered"],
            title: "Unwind tables",
            meaning: "bytes of code have rules for --call-graph dwarf",
            share: survey.unwind,
            remedy: (survey.unwind.filter(|&share| is_under(LOW, share, start_up)))
                .map(|_| "build with -fasynchronous-unwind-tables (rustc: -C force-unwind-tables=yes)".into()),
        },
        Check {
            fields: ["frame_pointers", "covered"],
            title: "Frame pointers",
            meaning: "functions with a frame keep one for --call-graph fp",
            share: survey.frame_pointers,
            remedy: survey.frame_pointers.filter(|&share| is_under(LOW, share, 0)).map(|_| {
                "build with -fno-omit-frame-pointer (rustc: -C force-frame-pointers=yes; OCaml: ocaml-option-fp), or record with --call-graph dwarf"
                    .into()
            }),
        },
        Check {
            fields: ["lines", "covered"],
            title: "Lines",
            meaning: "bytes of code have a source line",
            share: Some(survey.lines),
            remedy: is_under(LOW, survey.lines, survey.bytes_on_line_zero).then(|| match survey.dwarf_file {
                Some(_) => "build every file and static library with -g (Cargo: debug = 1)".into(),
                None => find_or("build with -g (Cargo: debug = 1)"),
            }),
        },
        Check {
            fields: ["functions", "with_location"],
            title: "Functions",
            meaning: "source functions have a file and line",
            share: Some(census.functions),
            remedy: (census.functions.total == 0 || lacks_files || is_under(LOW, census.functions, 0)).then(|| {
                describe(match survey.dwarf_file {
                    Some(_) => "build with -g, and not with line tables only (Cargo: debug = 1)",
                    None => "build with -g (Cargo: debug = 1)",
                })
            }),
        },
        Check {
            fields: ["variables", "with_location"],
            title: "Variables",
            meaning: "source variables have a location; only debuggers and probes need one",
            share: Some(variables),
            remedy: if !describes_variables || lacks_files {
                Some(describe("build with -g (Cargo: debug = 2)"))
            } else {
                is_under(LOW_FOR_VARIABLES, variables, census.variables_without_code)
                    .then(|| "build with -Og or -O0 (Cargo: opt-level = 0), which changes the profile too".into())
            },
        },
    ]
}

/// Takes back the remedies that the program's compiler has no flag for, or puts them in its own flags.
fn fitted(mut checks: [Check; 6], survey: &Survey, package: Option<&str>) -> [Check; 6] {
    let [symbols, unwind, frame_pointers, lines, functions, variables] = &mut checks;
    let reword = |check: &mut Check, remedy: &str| check.remedy = check.remedy.take().map(|_| remedy.into());
    match survey.compiler {
        None => {}
        Some(Compiler::Ocaml) => (functions.remedy, variables.remedy) = (None, None),
        Some(Compiler::Mlton { has_tables }) => {
            for check in [unwind, frame_pointers, functions, variables] {
                check.remedy = None;
            }
            lines.remedy = (!has_tables).then(|| "build with mlton -profile time".into());
        }
        Some(Compiler::Go) => {
            // Go's own code lacks nothing unless it is stripped, so what else is low is in C.
            reword(frame_pointers, "build its C code with -fno-omit-frame-pointer in CGO_CFLAGS");
            if survey.dwarf_file.is_some() {
                reword(lines, "build its C code with -g in CGO_CFLAGS");
                reword(functions, "build its C code with -g in CGO_CFLAGS");
                reword(variables, "build with -gcflags='all=-N -l', which changes the profile too");
            } else {
                let remedy = debug_file_or("build without -s and -w in -ldflags and do not strip", package);
                for check in [symbols, unwind, lines, functions, variables] {
                    reword(check, &remedy);
                }
            }
        }
    }
    checks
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
