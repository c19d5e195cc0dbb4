//! Kernel, module and BPF addresses.

use perfread_synth::{BuildId, Event, Mapping, Mode, Thread, x86_64};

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

#[test]
fn a_kernel_function_adds_up_whether_or_not_a_run_met_its_namesake() {
    let namesakes = KALLSYMS.replace("T do_syscall", "t copy_page");
    let run = |offsets: &[u64]| {
        let mut scene = boot(Scene::new(), LISTED_TEXT);
        scene.sandbox.write("kallsyms", &namesakes);
        for offset in offsets {
            scene.push(APP.at(10).stack(&[]).in_kernel(&[LISTED_TEXT + offset]));
        }
        scene.profile()
    };
    let (one, both) = (run(&[0x1008; 4]), run(&[0x1008, 0x1008, 0x2008]));
    both.save(&one.sandbox.absolute("both.pb.gz"), WITH_LIST);
    assert_eq!(one.functions(&format!("{WITH_LIST} -i both.pb.gz")).weights(), [1, 6]);
}
