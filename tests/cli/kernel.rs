//! Kernel, module and BPF addresses.

use perfread_synth::{BuildId, Event, Mapping, Mode, Thread, x86_64};

use crate::support::Profile;
use crate::support::synthetic::{APP, Scene};

const LISTED_TEXT: u64 = 0xffff_ffff_8100_0000;
const MODULE: u64 = 0xffff_ffff_c000_0000;
const WITH_LIST: &str = "--kallsyms kallsyms";
const KALLSYMS: &str = "\
ffffffff81000000 T _text
ffffffff81001000 T do_syscall
ffffffff81002000 t copy_page
ffffffff81003000 T _etext
ffffffffc0000000 t disk_open\t[fast_disk]
ffffffffc0000100 t disk_read\t[fast_disk]
ffffffffc0000200 t disk_close\t[fast_disk]
";

fn boot(mut scene: Scene, text: u64) -> Scene {
    scene.sandbox.write("kallsyms", KALLSYMS);
    scene.push(Thread::KERNEL.at(0).old_mmap(Mapping::kernel(text, 0x3000)));
    scene
}

#[test]
fn kernel_frames_join_user_frames_at_any_relocation() {
    for text in [LISTED_TEXT, LISTED_TEXT + 0x1e0_0000] {
        let mut scene = boot(Scene::new(), text);
        let app = scene.launch_with(&["main", "read"]);
        scene.push(APP.at(10).stack(&app.frames("main;read")).in_kernel(&[text + 0x1008, text + 0x2008]));
        let profile = scene.profile();
        assert_eq!(profile.stacks(WITH_LIST), [("main;read;do_syscall;copy_page", 1)]);
        assert_eq!(profile.table(WITH_LIST).self_by("dso"), [("[kernel.kallsyms]", 1)]);
        let text = profile.text(WITH_LIST);
        assert!(
            ["[k] copy_page", "[k] do_syscall", "[.] read"].iter().all(|row| text.contains(row)),
            "{text}"
        );
    }
}

#[test]
fn kernel_frames_join_unwound_frames() {
    let mut scene = boot(Scene::of_events([Event::cpu_clock().with_stack_copies(64)]), LISTED_TEXT);
    let app = scene.launch_with(&["read"]);
    let registers = [(x86_64::IP, app.at("read")), (x86_64::SP, 0x7ffd_0000_0000)];
    scene.push(APP.at(10).stack(&[]).in_kernel(&[LISTED_TEXT + 0x1008]).user_state(&registers, &[0; 64]));
    assert_eq!(scene.profile().stacks(WITH_LIST).starting_at("read"), [("read;do_syscall", 1)]);
}

#[test]
fn a_module_is_its_own_object() {
    let mut scene = boot(Scene::new(), LISTED_TEXT);
    scene.push(Thread::KERNEL.at(0).old_mmap(Mapping::kernel_module(
        "/lib/modules/1.0/fast-disk.ko",
        MODULE,
        0x1000,
    )));
    scene.push(APP.at(10).stack(&[]).in_kernel(&[MODULE + 0x108]));
    assert_eq!(scene.profile().table(WITH_LIST).self_by("dso,symbol"), [("[fast_disk] disk_read", 1)]);
}

#[test]
fn a_bpf_program_is_named_while_it_is_registered() {
    let (name, start) = ("bpf_prog_0123_filter", 0xffff_ffff_a000_0000);
    let mut scene = boot(Scene::new(), LISTED_TEXT);
    scene.push(APP.at(5).register_ksymbol(name, start, 0x100));
    scene.push(APP.at(10).stack(&[]).in_kernel(&[start + 8]).period(1));
    scene.push(APP.at(15).unregister_ksymbol(name, start, 0x100));
    scene.push(APP.at(20).stack(&[]).in_kernel(&[start + 8]).period(2));
    assert_eq!(scene.profile().table(WITH_LIST).self_by("dso"), [(name, 1), ("[unknown]", 2)]);
}

#[test]
fn the_cpu_mode_and_not_the_address_chooses_the_mappings() {
    let mut scene = boot(Scene::new(), LISTED_TEXT);
    let app = scene.launch_with(&["main"]);
    scene.push(APP.at(10).sample(LISTED_TEXT + 0x1008));
    scene.push(APP.at(11).stack(&[]).in_kernel(&[app.at("main")]));
    assert_eq!(scene.profile().table(WITH_LIST).self_by("dso"), [("[unknown]", 2)]);
}

#[test]
fn a_foreign_kernel_gets_no_names_from_the_running_one() {
    let mut scene = boot(Scene::new(), LISTED_TEXT);
    let entry = BuildId { path: "[kernel.kallsyms]".into(), id: vec![0x5a; 20], mode: Mode::Kernel };
    scene.recording.header.build_ids.push(entry);
    scene.push(APP.at(10).stack(&[]).in_kernel(&[LISTED_TEXT + 0x1008]));
    let report = scene.profile_without_symfs().report("");
    report.assert_warns_of("kernel");
    report.into_table().self_by("symbol").assert_one_with(&["0x"], 100);
}

/// A run of one kernel build, which its boot moved by `shift`, with a sample in each symbol of `met`.
fn run_of_namesakes(shift: u64, met: &[&str]) -> Profile {
    // A name, what the test calls it, and an offset. The two `twin`s have one place in their pages.
    const SYMBOLS: [(&str, &str, u64); 12] = [
        ("T _text", "", 0),
        ("t get", "get 1", 0x100),
        ("t get", "get 2", 0x200),
        ("T get", "global get", 0x300),
        ("t get.cold", "cold get", 0x400),
        ("t put", "put", 0x500),
        ("t put.cold", "cold put", 0x600),
        ("t map.isra.0", "map 1", 0x700),
        ("t map.isra.0", "map 2", 0x800),
        ("t twin", "twin 1", 0x900),
        ("t twin", "twin 2", 0x1900),
        ("T _etext", "", 0x3000),
    ];
    let text = LISTED_TEXT + shift;
    let mut scene = boot(Scene::new(), text);
    let list = SYMBOLS.map(|(name, _, offset)| format!("{:x} {name}\n", text + offset));
    scene.sandbox.write("kallsyms", list.concat());
    let entry = BuildId { path: "[kernel.kallsyms]".into(), id: vec![0x5a; 20], mode: Mode::Kernel };
    scene.recording.header.build_ids.push(entry);
    for wanted in met {
        let (.., offset) = SYMBOLS.iter().find(|(_, called, _)| called == wanted).unwrap();
        scene.push(APP.at(10).stack(&[]).in_kernel(&[text + offset + 8]));
    }
    scene.profile()
}

#[test]
fn kernel_functions_add_up_by_themselves_whichever_namesakes_and_pieces_each_boot_met() {
    let cases: [(&[&str], &[&str], &[u64]); 11] = [
        (&["get 1"], &["get 1"], &[2]),
        (&["get 1"], &["get 2"], &[1, 1]),
        (&["get 1"], &["global get"], &[1, 1]),
        (&["get 1"], &["global get", "cold get"], &[1, 2]),
        (&["get 1"], &["get 1", "get 2"], &[1, 2]),
        (&["get 1", "get 2"], &["get 1", "get 2"], &[2, 2]),
        (&["put"], &["cold put"], &[2]),
        (&["put", "cold put"], &["cold put"], &[3]),
        (&["map 1"], &["map 1"], &[2]),
        (&["map 1"], &["map 2"], &[1, 1]),
        (&["twin 1", "twin 2"], &["twin 2"], &[1, 2]),
    ];
    for (one, other, weights) in cases {
        for (first, second, shift) in [(one, other, 0), (one, other, 0x1e0_0000), (other, one, 0x20_0000)] {
            let (first, second) = (run_of_namesakes(0, first), run_of_namesakes(shift, second));
            second.save(&first.sandbox.absolute("second.pb.gz"), WITH_LIST);
            let sum = first.functions(&format!("{WITH_LIST} -i second.pb.gz"));
            assert_eq!(sum.weights(), weights, "{one:?} and {other:?}, moved by {shift:#x}");
        }
    }
}

#[test]
fn kernel_symbols_add_up_across_boots() {
    let flags = format!("{WITH_LIST} --granularity symbol");
    let [first, second] = [0, 0x1e0_0000].map(|shift| run_of_namesakes(shift, &["put", "cold put"]));
    second.save(&first.sandbox.absolute("second.pb.gz"), &flags);
    assert_eq!(first.functions(&format!("{flags} -i second.pb.gz")).weights(), [2, 2]);
}
