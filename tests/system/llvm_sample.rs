//! `export --format llvm-sample` in llvm-profdata and clang, and beside llvm-profgen.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::compiled::{addresses_of, after_jumps, build_id_flag, recording_of, with_branches};
use crate::support::{Outcome, Sandbox};
use crate::workshop::Workshop;

const CLANG: &str = "clang -O2 -g -fdebug-info-for-profiling -funique-internal-linkage-names";
const EXPORT: &str = "export --format llvm-sample --binary program";

/// Each line of a text profile, after the names of the functions and inlined calls around it. Totals are left out.
fn counts(profile: &str) -> BTreeSet<String> {
    let (mut context, mut lines) = (Vec::new(), BTreeSet::new());
    for line in profile.lines() {
        let text = line.trim_start();
        context.truncate(line.len() - text.len());
        match text.split_once(": ") {
            None => {
                let parts: Vec<_> = text.split(':').collect();
                context.push(parts[0]);
                lines.insert(format!("{} entered {}", parts[0], parts[2]));
            }
            Some((_, rest)) if rest.starts_with(char::is_numeric) => {
                lines.insert(format!("{} > {text}", context.join(" > ")));
            }
            Some(_) => context.push(text.rsplit_once(':').unwrap().0),
        }
    }
    lines
}

/// What clang says that it took from the profile, by line and column.
fn applied(sandbox: &Sandbox, lines_above: u32) -> BTreeSet<(u32, String)> {
    let flags = format!(
        "{CLANG} -fprofile-sample-use=program.prof -Rpass-analysis=sample-profile branchy.c -o rebuilt"
    );
    let remarks = Outcome::of(sandbox.command("env").args(flags.split(' '))).success().stderr;
    let remarks = remarks.lines().filter(|line| line.contains("remark: Applied"));
    let place = |remark: &str| {
        let (line, rest) = remark.strip_prefix("branchy.c:").unwrap().split_once(':').unwrap();
        (line.parse::<u32>().unwrap() - lines_above, rest.to_owned())
    };
    remarks.map(place).collect()
}

#[test]
#[ignore = "needs perf, clang and LLVM"]
fn clang_applies_the_profile_also_after_lines_are_inserted_above() {
    let workshop = Workshop::build(&format!("{CLANG} branchy.c"));
    workshop.record_command("--all-user -F 4999", "./program 50000");
    let Workshop { sandbox } = &workshop;
    let exported = sandbox.perfread(EXPORT).success();
    assert_eq!(exported.stderr, "");
    sandbox.write("program.prof", &exported.stdout);
    let read_back = sandbox.run("llvm-profdata merge --sample --text program.prof -o -");
    assert_eq!(counts(&read_back), counts(&exported.stdout));

    let source = std::fs::read_to_string(sandbox.path("branchy.c")).unwrap();
    let before = applied(sandbox, 0);
    // Which lines a timer hits depends on the CPU.
    assert!(before.len() >= 10 && before.iter().any(|it| it.0 == 14), "{before:#?}");
    for (line, remark) in &before {
        let so_far: Vec<_> = source.lines().take(*line as usize).collect();
        let offset =
            so_far.iter().rev().position(|text| text.ends_with('{') && !text.starts_with(' ')).unwrap();
        let has = |end| remark.contains(&format!("(offset: {offset}{end}"));
        assert!(has(')') || has('.'), "{line}: {remark}");
    }
    assert!(before.iter().any(|(_, remark)| remark.contains("(offset: 2.")), "{before:#?}");

    sandbox.write("branchy.c", "\n".repeat(37) + &source);
    assert_eq!(applied(sandbox, 37), before);
    assert_eq!(sandbox.run("./rebuilt 10"), sandbox.run("./program 10"));
}

/// The jumps of a seeded walk from `start` through x86-64 code, which takes half of its conditional branches.
fn wander(code: &BTreeMap<u64, Vec<&str>>, start: u64, random: &mut fastrand::Rng) -> Vec<(u64, u64)> {
    let (mut jumps, mut returns, mut at) = (Vec::new(), Vec::new(), start);
    while jumps.len() < 32 {
        let (words, next) = (&code[&at], *code.range(at + 1..).next().unwrap().0);
        let target = words.get(1).and_then(|word| u64::from_str_radix(word, 16).ok());
        let to = match words[0] {
            "ret" => returns.pop(),
            "call" if words.last().is_some_and(|name| name.ends_with("@plt>")) => None,
            "call" => target.inspect(|_| returns.push(next)),
            name if name == "jmp" || (name.starts_with('j') && random.bool()) => target,
            _ => {
                at = next;
                continue;
            }
        };
        let Some(to) = to.filter(|_| !words.last().is_some_and(|name| name.ends_with("@plt>"))) else {
            break;
        };
        // Older versions of llvm-profgen count no line for the first branch of a stack.
        jumps.extend((words[0] != "call" || !jumps.is_empty()).then_some((at, to)));
        at = to;
    }
    jumps
}

#[test]
#[ignore = "needs clang and LLVM on x86-64"]
fn branch_stacks_give_the_counts_that_llvm_profgen_gives() {
    let Workshop { sandbox } = Workshop::build(&format!("{CLANG} {} branchy.c vectors.c", build_id_flag(1)));
    let listing = sandbox.run("objdump -d --no-show-raw-insn program");
    let instructions = listing.lines().filter_map(|line| line.trim().split_once(":\t"));
    let code: BTreeMap<_, Vec<_>> = instructions
        .map(|(at, text)| (u64::from_str_radix(at, 16).unwrap(), text.split_whitespace().collect()))
        .collect();

    let (mut recording, mut random) = (recording_of(Some(1), with_branches()), fastrand::Rng::with_seed(8));
    let mut script =
        String::from("PERF_RECORD_MMAP2 1/1: [0x1000(0x10000) @ 0x1000 00:00 0 0]: r-xp program\n");
    for start in ["scan", "add_twice"].map(|name| addresses_of(&sandbox, name)[0]) {
        for jumps in (0..500).map(|_| wander(&code, start, &mut random)).filter(|jumps| jumps.len() > 1) {
            recording.push(after_jumps(&jumps));
            script += &format!(" {:x}", jumps[jumps.len() - 1].1);
            script.extend(jumps.iter().rev().map(|(from, to)| format!(" {from:#x}/{to:#x}/P/-/-/0 ")));
            script += "\n";
        }
    }
    sandbox.write("perf.data", recording.to_bytes());
    sandbox.write("script", script);
    let tools = sandbox.run("llvm-config --bindir");
    sandbox.run(&format!(
        "{}/llvm-profgen --binary=program --perfscript=script --format=text --output=peer",
        tools.trim()
    ));

    // llvm-profgen also lists code of line 0, at an offset that has wrapped around.
    let has_line = |line: &String| {
        let offset = line.rsplit(" > ").next().unwrap().split([':', '.']).next().unwrap();
        !offset.parse::<u32>().is_ok_and(|offset| offset > 60_000)
    };
    let profiles = [sandbox.perfread(EXPORT).success().stdout, sandbox.run("cat peer")];
    let [actual, expected] =
        profiles.map(|text| counts(&text).into_iter().filter(has_line).collect::<BTreeSet<_>>());
    assert_eq!(
        actual.difference(&expected).collect::<Vec<_>>(),
        expected.difference(&actual).collect::<Vec<_>>()
    );
    for part in [" scan_word:", "scan > 4: scan_string > 7: _ZL3mixmh.__uniq.", "add_twice > 1.1: _ZL3add"] {
        assert!(actual.iter().any(|line| line.contains(part)), "no {part} in {actual:#?}");
    }
}
