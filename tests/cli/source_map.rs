//! `source-map`, on programs whose lines are known.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::compiled::{addresses_of, build_id_flag};
use crate::support::{Outcome, Sandbox};

/// `marked.c` as `program`, with the build id 1.
pub fn marked() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("marked.c", include_str!("marked.c"));
    sandbox.run(&format!("cc -O1 -g -fPIE -pie {} marked.c -o program", build_id_flag(1)));
    sandbox
}

fn ranges(sandbox: &Sandbox, targets: &[&str]) -> Vec<Value> {
    let mut command = sandbox.perfread_command();
    let text = Outcome::of(command.args(["source-map", "--format", "json", "program"]).args(targets))
        .success()
        .stdout;
    serde_json::from_str::<Value>(&text).unwrap()["ranges"].as_array().unwrap().clone()
}

fn bounds(range: &Value) -> [u64; 2] {
    ["start", "end"].map(|bound| u64::from_str_radix(&range[bound].as_str().unwrap()[2..], 16).unwrap())
}

#[test]
fn an_address_has_the_line_of_each_inlined_call() {
    let sandbox = marked();
    let [address, main] = ["in_inner", "main"].map(|name| addresses_of(&sandbox, name)[0]);
    let file = sandbox.absolute("marked.c");
    assert_eq!(
        sandbox.perfread(&format!("source-map program {address:x}")).success().stdout,
        format!(
            "{address:#x} main+{:#x}\n    inner at {file}:5\n    middle at {file}:10\n    main at {file}:19\n",
            address - main
        )
    );
    assert_eq!(
        ranges(&sandbox, &[&format!("{address:#x}")])[0]["chains"][0][1],
        json!({"function": "middle", "linkage_name": "middle", "file": file, "line": 10,
               "function_file": file, "function_line": 8, "discriminator": 0})
    );
}

#[test]
fn ranges_are_as_long_as_they_can_be_and_agree_with_each_of_their_bytes() {
    let sandbox = marked();
    let all = ranges(&sandbox, &[]);
    let content = |range: &Value| [range["symbol"].clone(), range["chains"].clone()];
    for pair in all.windows(2) {
        let (end, start) = (bounds(&pair[0])[1], bounds(&pair[1])[0]);
        assert!(end < start || (end == start && content(&pair[0]) != content(&pair[1])), "{pair:?}");
    }
    let bytes = all.iter().map(|range| (bounds(range), range));
    let (addresses, expected): (Vec<_>, Vec<_>) = bytes
        .flat_map(|([start, end], range)| (start..end).map(move |at| (format!("{at:#x}"), content(range))))
        .unzip();
    let answers = ranges(&sandbox, &addresses.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(answers.iter().map(content).collect::<Vec<_>>(), expected);

    let of_main: Vec<_> = all.iter().filter(|range| range["symbol"] == "main").cloned().collect();
    assert!(of_main.len() >= 5);
    assert_eq!(ranges(&sandbox, &["main"]), of_main);
}

#[test]
fn standard_input_reads_like_arguments_in_their_order() {
    let sandbox = marked();
    let [first, last] = ["first", "last"].map(|name| addresses_of(&sandbox, name)[0]);
    sandbox.write("list", format!("\u{feff}0X{last:X}\r\n\r\n  leaf \r\n{first:016x}\n\n{last:x}"));
    let mut command = sandbox.perfread_command();
    command.args(["source-map", "program", "-"]).stdin(File::open(sandbox.path("list")).unwrap());
    let each = [format!("{last:#x}"), "leaf".into(), format!("{first:#x}"), format!("{last:#x}")]
        .map(|word| sandbox.perfread(&format!("source-map program {word}")).success().stdout);
    assert_eq!(Outcome::of(&mut command).success().stdout, each.concat());
    assert_eq!(ranges(&sandbox, &["-"]), [] as [Value; 0]);
}

#[test]
fn symbols_are_found_by_label_plain_name_and_raw_name() {
    let sandbox = Sandbox::new();
    for folder in ["x", "y"] {
        sandbox.write(
            &format!("{folder}/util.c"),
            format!("static void add(void) {{}}\nvoid *{folder} = add;\n"),
        );
    }
    let names = ["_ZN2ns5splitEi", "_ZN2ns5splitEi.cold", "_ZN2ns5splitEd", "main"];
    let define = |(index, name)| {
        format!("int f{index}(void) __asm__(\"{name}\"); int f{index}(void) {{ return 0; }}\n")
    };
    sandbox.write("main.c", names.iter().enumerate().map(define).collect::<String>());
    sandbox.run("cc -g x/util.c y/util.c main.c -o program");
    let starts = |target: &str| -> Vec<u64> {
        ranges(&sandbox, &[target])
            .iter()
            .filter(|range| range["offset"] == 0)
            .map(|range| bounds(range)[0])
            .collect()
    };
    let [of_int, cold, of_double, _] = names.map(|name| addresses_of(&sandbox, name)[0]);
    let statics = addresses_of(&sandbox, "add");
    for (target, expected) in [
        ("ns::split", &[of_int, cold, of_double][..]),
        ("ns::split(int)", &[of_int, cold]),
        ("ns::split.cold", &[cold]),
        ("_ZN2ns5splitEd", &[of_double]),
        ("add", &statics),
        ("add [y/util.c:1]", &statics[1..]),
        ("add [x/util.c]", &statics[..1]),
        (&format!("add [{:#x}]", statics[1]), &statics[1..]),
    ] {
        assert_eq!(starts(target), expected, "{target}");
    }
    assert_eq!(bounds(&ranges(&sandbox, &["0xadd"])[0]), [0xadd, 0xade]);
}

#[test]
fn a_separate_debug_file_gives_the_same_map() {
    let sandbox = marked();
    let whole = sandbox.perfread("source-map program main").success().stdout;
    let debug_file = format!("debug/.build-id/01/{}.debug", "01".repeat(19));
    sandbox.write(&debug_file, "");
    sandbox.run(&format!("objcopy --only-keep-debug program {debug_file}"));
    sandbox.run("strip -g program");
    let bare = sandbox.perfread("source-map program main").success().complains_of("no source positions");
    assert_eq!(bare.stdout.lines().count(), 1);
    for arguments in ["program --debug-dir debug", &debug_file] {
        assert_eq!(sandbox.perfread(&format!("source-map {arguments} main")).success().stdout, whole);
    }
}

#[test]
fn mistakes_are_explained() {
    let sandbox = marked();
    sandbox.run("cc -g -c marked.c");
    for (arguments, complaint) in [
        ("absent", "absent: was not found"),
        ("marked.c", "not a valid ELF file"),
        ("marked.o", "is an object file"),
        ("program main mian", "`mian` is neither"),
        ("program 0x10000000000000000", "is neither"),
        ("program -o program", "would be overwritten"),
    ] {
        let outcome = sandbox.perfread(&format!("source-map {arguments}")).status(1).complains_of(complaint);
        assert_eq!(outcome.stdout, "");
    }
    let outside = sandbox.perfread("source-map program ffffffffffffffff 0").success();
    assert_eq!(outside.complains_of("0x0 and 1 more are outside").stdout, "0xffffffffffffffff ??\n0x0 ??\n");
}
