//! Whole symbol tables of large programs, compared with other demanglers.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use perfread_demangle::{Language, Name};

fn output_of(command: &mut Command, input: &str) -> String {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

fn toolchain_library(prefix: &str) -> PathBuf {
    let sysroot = output_of(Command::new("rustc").args(["--print", "sysroot"]), "");
    let entries = fs::read_dir(Path::new(sysroot.trim()).join("lib")).unwrap().map(Result::unwrap);
    // A linker script shares the prefix.
    let largest = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .max_by_key(|entry| entry.metadata().unwrap().len());
    largest.unwrap_or_else(|| panic!("no {prefix} in {sysroot}")).path()
}

/// The mangled names of both symbol tables, without versions. Nearly all must demangle.
fn mangled_names(binary: &Path) -> Vec<String> {
    let list = |flags| output_of(Command::new("nm").arg(flags).arg(binary), "");
    let listing = list("-p") + &list("-pD");
    let symbols = listing.lines().filter_map(|line| line.rsplit(' ').next()?.split('@').next());
    let is_ocaml =
        |raw: &str| raw.strip_prefix("caml").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let mut names: Vec<String> = symbols
        .filter(|raw| raw.starts_with("_Z") || raw.starts_with("_R") || is_ocaml(raw))
        .map(String::from)
        .collect();
    names.sort();
    names.dedup();
    assert!(names.len() > 1000, "{binary:?} has only {} mangled names", names.len());

    let stays_raw = |raw: &&String| {
        let name = Name::parse(raw);
        let (identity, label) = (name.identity(), name.label());
        assert_eq!(Name::parse(&identity).label(), label, "{raw}");
        assert!(!label.contains(", >") && !label.ends_with(" const"), "{label}");
        // Labels take a shortcut, which the signature does not.
        assert!(name.signature().starts_with(&*label) || !name.suffixes().is_empty(), "{raw}");
        raw.starts_with(&*label) || name.full() == **raw
    };
    let raw: Vec<_> = names.iter().filter(stays_raw).collect();
    assert!(raw.len() * 5000 < names.len(), "{} of {} stay raw, such as {}", raw.len(), names.len(), raw[0]);
    names
}

/// A few names must differ: the others misread template parameters that a substitution carries out of a lambda.
fn compare_cpp(names: &[String]) {
    let is_cpp = |raw: &&str| Name::parse(raw).language() == Some(Language::Cpp);
    let names: Vec<&str> = names.iter().map(String::as_str).filter(is_cpp).collect();
    let filtered = output_of(&mut Command::new("c++filt"), &(names.join("\n") + "\n"));
    assert_eq!(filtered.lines().count(), names.len());
    let differs = |(raw, theirs): &(&&str, &str)| {
        *raw != theirs && Name::parse(raw).full().replace(' ', "") != theirs.replace(' ', "")
    };
    let different: Vec<_> = names.iter().zip(filtered.lines()).filter(differs).collect();
    assert!(different.len() * 200 < names.len(), "{} differ, such as {:?}", different.len(), different[0]);

    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    for raw in names.iter().filter(|raw| raw.starts_with("_ZN") && !raw.contains('.')) {
        let label = Name::parse(raw).label();
        let is_plain =
            !label.contains(['<', '{', '[']) && !label.contains("operator") && !label.starts_with("std::");
        let theirs = cpp_demangle::Symbol::new(raw)
            .ok()
            .and_then(|symbol| symbol.demangle_with_options(&options).ok());
        if let Some(theirs) = theirs.filter(|_| is_plain) {
            assert_eq!(label, theirs.trim_end_matches([' ', '&']).trim_end_matches(" const"), "{raw}");
        }
    }
}

#[test]
#[ignore = "needs the distribution's tools"]
fn libstdcxx() {
    let path = output_of(Command::new("cc").arg("-print-file-name=libstdc++.so.6"), "");
    compare_cpp(&mangled_names(Path::new(path.trim())));
}

#[test]
#[ignore = "needs the distribution's tools"]
fn libllvm() {
    compare_cpp(&mangled_names(&toolchain_library("libLLVM")));
}

#[test]
#[ignore = "needs the distribution's tools"]
fn librustc_driver() {
    for raw in mangled_names(&toolchain_library("librustc_driver")).iter().filter(|raw| raw.starts_with("_R"))
    {
        let stem = raw.split('.').next().unwrap();
        assert_eq!(Name::parse(stem).label(), format!("{:#}", rustc_demangle::demangle(stem)));
    }
}

#[test]
#[ignore = "needs the distribution's tools"]
fn ocamlopt() {
    let search_path = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&search_path).map(|directory| directory.join("ocamlopt.opt"));
    mangled_names(&candidates.find(|path| path.exists()).expect("ocamlopt.opt is not on PATH"));
}
