//! `perfread doctor`, and the line between losses that warn and losses that do not.

use perfread_synth::{Elf, Mapping};
use serde_json::{Value, json};

use crate::support::synthetic::{APP, Scene};
use crate::support::{Outcome, Profile, Sandbox, testdata};

const LIBRARY: u64 = 0x7f00_0000_0000;

fn run(profile: &Profile, arguments: &str) -> Outcome {
    let mut command = profile.sandbox.perfread_command();
    command.args(arguments.split_whitespace()).arg(&profile.input).arg("--symfs").args(&profile.symfs);
    Outcome::of(&mut command)
}

fn examine(profile: &Profile) -> Value {
    serde_json::from_str(&run(profile, "doctor --format json").success().stdout).unwrap()
}

#[track_caller]
fn loss<'a>(document: &'a Value, cause: &str) -> &'a Value {
    let found = document["losses"].as_array().unwrap().iter().find(|loss| loss["cause"] == cause);
    found.unwrap_or_else(|| panic!("no {cause} in {document:#}"))
}

/// `in_library` of 100 samples are in `/lib/libz.so`, which the file `installed` stands for.
fn with_library(in_library: u64, installed: Option<Elf>) -> Scene {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main"]);
    let library = Elf::with_functions(&["inflate"]).build_id(&[1; 20]);
    scene.push(APP.at(3).mmap(library.mapping("/lib/libz.so", LIBRARY)));
    installed.inspect(|elf| scene.sandbox.write("symfs/lib/libz.so", elf.to_bytes()));
    for index in 0..100 {
        let frames = [app.at("main"), LIBRARY + Elf::TEXT + 8];
        scene.push(APP.at(10 + index).stack(&frames[..if index < in_library { 2 } else { 1 }]));
    }
    scene
}

fn stripped() -> Option<Elf> {
    Some(Elf {
        symbols: Vec::new(),
        dynamic_only: true,
        ..Elf::with_functions(&["inflate"]).build_id(&[1; 20])
    })
}

#[test]
fn a_healthy_recording_has_everything() {
    for name in ["dwarf", "frame-pointers"] {
        let document = examine(&Profile::fixture(name));
        for field in ["with_symbol", "with_line", "with_whole_stack"] {
            assert_eq!(document[field], document["samples"], "{name}: {field}");
        }
        assert_eq!(document["losses"], json!([]));
        assert!(run(&Profile::fixture(name), "doctor").success().stdout.contains("No loss is large enough"));
    }
    assert_eq!(examine(&Profile::fixture("flat"))["with_whole_stack"], Value::Null);
}

#[test]
fn each_binary_has_its_shares_and_each_loss_its_cause_and_paths() {
    let other_build = Some(Elf::with_functions(&["inflate"]).build_id(&[2; 20]));
    for (installed, cause, flag) in [
        (None, "missing", "--symfs"),
        (other_build, "mismatched", "--symfs"),
        (stripped(), "stripped", "--debug-dir"),
    ] {
        let profile = with_library(30, installed).profile();
        let document = examine(&profile);
        let row = |at: usize| {
            ["dso", "samples", "with_symbol"].map(|field| document["binaries"][at][field].clone())
        };
        assert_eq!(json!([row(0), row(1)]), json!([["app", 70, 70], ["libz.so", 30, 0]]));
        let loss = loss(&document, cause);
        assert_eq!((&loss["dso"], &loss["samples"]), (&json!("libz.so"), &json!(30)));
        assert!(loss["remedy"].as_str().unwrap().contains(flag), "{loss}");
        assert!(loss["tried"].to_string().contains("usr/lib/debug/.build-id/01/0101"), "{loss}");
        assert!(!loss["tried"].to_string().contains("vdso"), "{loss}");
        let text = run(&profile, "doctor").success().stdout;
        assert!(text.contains(&format!("{cause}, libz.so: 30.0% of samples (30)")), "{text}");
    }
}

#[test]
fn the_debug_package_is_named() {
    let scene = with_library(30, stripped());
    scene.sandbox.write("symfs/var/lib/dpkg/info/zlib1g:amd64.list", "/usr/lib\n/usr/lib/libz.so\n");
    assert!(loss(&examine(&scene.profile()), "stripped")["remedy"].to_string().contains("zlib1g-dbgsym"));
}

#[test]
fn dwarf_that_misses_the_sampled_code_is_a_loss_of_lines() {
    let mut scene = Scene::new();
    scene.sandbox.write("described.c", "int described(void) { return 1; }");
    // Far longer than all that comes before it in the file.
    scene.sandbox.write("bare.c", r#"void bare(void) { __asm__(".fill 0x40000, 4, 0"); }"#);
    scene.sandbox.write("symfs/app", "");
    scene.sandbox.run("cc -c bare.c");
    scene.sandbox.run("cc -g -shared -nostdlib described.c bare.o -o symfs/app");
    scene.push(APP.at(2).mmap(Mapping::new("/app", LIBRARY, 0x10_0000)));
    scene.push(APP.at(10).sample(LIBRARY + 0x8_0000));
    let document = examine(&scene.profile());
    assert_eq!((&document["with_symbol"], &document["with_line"]), (&json!(1), &json!(0)));
    assert!(loss(&document, "no-lines").to_string().contains("covers only a part"), "{document:#}");
}

#[test]
fn cut_stacks_and_lost_samples_have_their_causes() {
    let document = examine(&Profile::fixture("short-stack"));
    let cut = Profile::fixture("short-stack").stacks("").containing("[truncated]").total();
    assert_eq!(loss(&document, "stack-copy-too-small")["samples"], cut);
    assert_eq!(document["with_whole_stack"], document["samples"].as_u64().unwrap() - cut);
    assert!(
        loss(&examine(&Profile::fixture("ocaml5")), "stack-switch")["remedy"]
            .to_string()
            .contains("ocaml-option-fp")
    );

    let mut scene = with_library(0, None);
    scene.push(APP.at(200).lost(25));
    assert_eq!(loss(&examine(&scene.profile()), "lost-samples")["samples"], 25);
}

#[test]
fn a_stripped_library_warns_only_when_it_is_hot() {
    for command in ["report", "script"] {
        assert_eq!(run(&with_library(3, stripped()).profile(), command).success().stderr, "");
        run(&with_library(30, stripped()).profile(), command)
            .success()
            .complains_of("30.0% of samples, in libz.so");
    }
}

#[test]
fn a_missing_program_warns_when_it_holds_the_callers() {
    let mut scene = Scene::new();
    let app = scene.launch_with(&["main"]);
    let library = scene.install("/lib/libz.so", LIBRARY, Elf::with_functions(&["inflate"]));
    scene.push(APP.at(3).mmap(library.mapping()));
    scene.push(APP.at(4).sample(app.at("main")));
    (10..1000).for_each(|time| scene.push(APP.at(time).stack(&[app.at("main"), library.at("inflate")])));
    std::fs::remove_file(scene.sandbox.path("symfs/bin/app")).unwrap();
    for command in ["report", "script"] {
        run(&scene.profile(), command).success().complains_of("bin/app was not found");
    }
}

#[test]
fn flags_that_change_stacks_are_refused() {
    run(&Profile::fixture("dwarf"), "doctor --hide scan").status(2).complains_of("as they were recorded");
}

fn with_copy_of(fixture: &str) -> (Sandbox, Vec<u8>) {
    let (sandbox, bytes) = (Sandbox::new(), std::fs::read(testdata("symfs/fixture").join(fixture)).unwrap());
    sandbox.write("program", &bytes);
    (sandbox, bytes)
}

#[test]
fn a_binary_is_examined_without_a_recording() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "int count;\nint main(int argc, char **argv) { return count + argc + !argv; }");
    sandbox.run("cc -g -O0 -fno-omit-frame-pointer a.c -o program");
    let text = sandbox.perfread("doctor --binary program").success().stdout;
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in
        ["Lines 100.0%", "Functions 100.0% 1 of 1", "Variables 100.0% 3 of 3", "Nothing needs mending."]
    {
        assert!(words.contains(row), "{text}");
    }
    sandbox.run("cc a.c -o program");
    let text = sandbox.perfread("doctor --binary program").success().stdout;
    assert!(text.contains("Mend lines, functions: build with -g"), "{text}");
}

#[test]
fn no_flag_is_advised_that_mlton_or_ocaml_lacks() {
    let examine = |name: &str| with_copy_of(name).0.perfread("doctor --binary program").success().stdout;
    let mlton = examine("phases");
    assert!(mlton.contains("MLton writes no DWARF") && mlton.contains("Nothing needs mending"), "{mlton}");
    let lines = mlton.lines().find(|row| row.starts_with("Lines")).unwrap();
    assert_ne!(lines.split_whitespace().nth(2), Some("0"), "{mlton}");
    let ocaml = examine("effects");
    assert!(ocaml.contains("OCaml describes only lines"), "{ocaml}");
    assert!(!ocaml.lines().any(|row| row.starts_with("Mend") && row.contains("variables")), "{ocaml}");
}

#[test]
fn what_is_no_linked_binary_is_refused() {
    let (sandbox, _) = with_copy_of("inlining");
    sandbox.write("a.c", "int f(void) { return 1; }");
    sandbox.run("cc -g -c a.c");
    for (arguments, status, complaint) in [
        ("absent", 1, "absent: was not found"),
        ("a.c", 1, "a.c: is not a valid ELF file"),
        ("home", 1, "not a regular file"),
        ("a.o", 1, "a.o: is an object file"),
        ("program -o program", 1, "would be overwritten"),
        ("program -i perf.data", 2, "cannot be used with"),
        ("program --pid 1", 2, "cannot be used with"),
    ] {
        sandbox.perfread(&format!("doctor --binary {arguments}")).status(status).complains_of(complaint);
    }
}

#[test]
fn damage_to_a_binary_is_told_and_never_gives_a_share_above_the_whole() {
    let (sandbox, bytes) = with_copy_of("inlining");
    let mut warnings = String::new();
    for at in (0..bytes.len() - 16).step_by(97) {
        let mut damaged = bytes.clone();
        damaged[at..at + 16].fill(if at % 2 == 0 { 0xff } else { 0x7e });
        sandbox.write("program", damaged);
        let outcome = sandbox.perfread("doctor --binary program --format json");
        if outcome.status == Some(1) {
            outcome.complains_of("error: program: ");
            continue;
        }
        let outcome = outcome.success();
        let document: Value = serde_json::from_str(&outcome.stdout).unwrap();
        for check in document.as_object().unwrap().values() {
            let part = check["covered"].as_u64().or(check["with_location"].as_u64());
            assert!(part <= check["total"].as_u64(), "{document:#}");
        }
        warnings += &outcome.stderr;
    }
    assert!(warnings.contains("program: some of its DWARF is damaged"));
}
