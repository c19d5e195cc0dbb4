//! The demangler on every name of some large real binaries.

use std::fs::{self, File};

use crate::support::{Outcome, Sandbox};

/// The path of a library that `program` loads.
fn library_of(sandbox: &Sandbox, program: &str, name: &str) -> String {
    let libraries = sandbox.run(&format!("ldd {program}"));
    let path = libraries.split_whitespace().find(|word| word.starts_with('/') && word.contains(name));
    path.unwrap_or_else(|| panic!("{program} does not load {name}")).to_owned()
}

fn mangled_names(sandbox: &Sandbox, binary: &str) -> Vec<String> {
    let is_ocaml =
        |name: &str| name.strip_prefix("caml").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let tables = ["", "--dynamic"].map(|table| {
        sandbox.run(&format!("nm {table} --defined-only --just-symbols --without-symbol-versions {binary}"))
    });
    let names = tables.iter().flat_map(|table| table.lines());
    names
        .filter(|name| name.starts_with("_Z") || name.starts_with("_R") || is_ocaml(name))
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs perf and compilers"]
fn almost_no_name_is_left_raw_or_garbled() {
    let sandbox = Sandbox::new();
    let rustc = format!("{}/bin/rustc", sandbox.run("rustc --print sysroot").trim());
    let clang = sandbox.run("which clang");
    let binaries = [
        library_of(&sandbox, &clang, "libstdc++"),
        library_of(&sandbox, &clang, "libLLVM"),
        library_of(&sandbox, &rustc, "librustc_driver"),
        sandbox.run("which ocamlopt.opt"),
    ];
    let mut names = Vec::new();
    for binary in binaries {
        let table = mangled_names(&sandbox, &binary);
        assert!(table.len() > 1000, "{binary} has only {} mangled names", table.len());
        names.extend(table);
    }

    fs::write(sandbox.path("names"), names.join("\n") + "\n").unwrap();
    let input = File::open(sandbox.path("names")).unwrap();
    let output = Outcome::of(sandbox.perfread_command().arg("demangle").stdin(input)).success().stdout;
    assert_eq!(output.lines().count(), names.len());

    let raw: Vec<&str> =
        output.lines().zip(&names).filter(|(label, name)| label == name).map(|pair| pair.0).collect();
    assert!(raw.len() * 5000 < names.len(), "{} of {} are raw, as {:?}", raw.len(), names.len(), raw.first());
    assert_eq!(output.lines().find(|label| label.contains(", >")), None);
}
