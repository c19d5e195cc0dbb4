//! What is asked of a binary, and the remedy for each share that is low.

use perfread_binaries::{Compiler, Share, Survey};

use super::install;

/// A share under this many percent gets a remedy. Optimised code always loses some variables.
const LOW: u64 = 90;
const LOW_FOR_VARIABLES: u64 = 75;
/// Without symbols, the C library's start-up code cannot be told from the program. It is smaller than this.
const START_UP_BYTES: u64 = 256;

pub(super) struct Check {
    /// Its field in JSON, and that of its count there.
    pub fields: [&'static str; 2],
    pub title: &'static str,
    /// What the total counts, and what the part has.
    pub meaning: &'static str,
    /// `None` if it cannot be known.
    pub share: Option<Share>,
    pub remedy: Option<String>,
}

/// `package` has the binary's debug file.
pub(super) fn checks(survey: &Survey, package: Option<&str>) -> [Check; 6] {
    fitted(usual(survey, package), survey, package)
}

/// The remedy for what a debug file would have: its `package`, or else a new `build`.
fn debug_file_or(build: &str, package: Option<&str>) -> String {
    package
        .map_or_else(|| format!("{build}, or find its debug file with --debug-dir or --debuginfod"), install)
}

fn usual(survey: &Survey, package: Option<&str>) -> [Check; 6] {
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
