//! `source-map` beside llvm-addr2line.

use std::fs::File;

use serde_json::Value;

use crate::support::Outcome;
use crate::workshop::Workshop;

/// The file, line, and first line of the function for each frame that has a line, and the innermost discriminator.
fn places(frames: &Value, [file, line, first_line, discriminator]: [&str; 4]) -> Vec<String> {
    let frames = frames.as_array().into_iter().flatten().enumerate();
    let describe = |(depth, frame): (usize, &Value)| {
        let name = frame[file].as_str().unwrap().rsplit('/').next().unwrap();
        let discriminator = if depth == 0 { &frame[discriminator] } else { &Value::Null };
        format!("{name}:{} from {} ({discriminator})", frame[line], frame[first_line].as_u64().unwrap_or(0))
    };
    frames.filter(|(_, frame)| frame[line].as_u64() > Some(0)).map(describe).collect()
}

#[test]
#[ignore = "needs gcc, clang and LLVM"]
fn both_ends_of_every_range_have_the_chain_that_llvm_gives() {
    for compiler in [
        "gcc -O2 -g branchy.c",
        "gcc -O2 -gdwarf-4 -gz -ffunction-sections -Wl,--gc-sections branchy.c",
        "clang -O2 -g -fdebug-info-for-profiling branchy.c",
        "clang -O2 -g -fuse-ld=lld branchy.c",
        "g++ -std=c++20 -O2 -g overloads.cc",
    ] {
        let Workshop { sandbox } = Workshop::build(compiler);
        let map: Value =
            serde_json::from_str(&sandbox.perfread("source-map program --format json").success().stdout)
                .unwrap();
        let ranges = map["ranges"].as_array().unwrap();
        let bound = |text: &Value| u64::from_str_radix(&text.as_str().unwrap()[2..], 16).unwrap();
        let ends =
            |range: &Value| format!("{:#x}\n{:#x}\n", bound(&range["start"]), bound(&range["end"]) - 1);
        sandbox.write("addresses", ranges.iter().map(ends).collect::<String>());
        let mut peer = sandbox.command("llvm-addr2line");
        peer.args(["-afi", "--output-style=JSON", "-e", "program"]);
        let answers =
            Outcome::of(peer.stdin(File::open(sandbox.path("addresses")).unwrap())).success().stdout;

        assert_eq!(answers.lines().count(), 2 * ranges.len());
        assert!(ranges.iter().any(|range| range["chains"][0][1].is_object()), "{compiler} inlined nothing");
        for (range, answer) in ranges.iter().flat_map(|range| [range; 2]).zip(answers.lines()) {
            let answer: Value = serde_json::from_str(answer).unwrap();
            assert_eq!(
                places(&range["chains"][0], ["file", "line", "function_line", "discriminator"]),
                places(&answer["Symbol"], ["FileName", "Line", "StartLine", "Discriminator"]),
                "{compiler} at {}",
                answer["Address"]
            );
        }
    }
}

/// llvm-addr2line 14 finds no inlined calls in split DWARF 5, so it cannot be the judge here.
#[test]
#[ignore = "needs clang"]
fn split_dwarf_gives_the_same_map() {
    let workshop = Workshop::new();
    let [whole, split] = ["-g", "-g -gsplit-dwarf"].map(|flags| {
        workshop.rebuild(&format!("clang -O2 {flags} branchy.c"));
        workshop.sandbox.perfread("source-map program scan").success().stdout
    });
    assert!(whole.contains("scan_number at") && workshop.sandbox.run("ls").contains(".dwo"));
    assert_eq!(split, whole);
}
