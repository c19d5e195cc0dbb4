//! `--debuginfod`, against servers on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use perfread_synth::{Elf, Mapping, Thread};

use crate::support::synthetic::{APP, BASE, Scene};
use crate::support::{Outcome, Report};

const ID: [u8; 20] = [0xab; 20];

fn recorded() -> Elf {
    Elf::with_functions(&["hot"]).build_id(&ID)
}

fn answer(status: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

/// Gives every request the same answer. Returns its URL and the request lines.
fn serve(answer: Vec<u8>) -> (String, Receiver<String>) {
    let ((listener, url), (sender, requests)) = (listen(), channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let mut head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head.remove(0));
            let _ = stream.write_all(&answer);
        }
    });
    (url, requests)
}

fn scene_without_its_binary() -> Scene {
    let mut scene = Scene::new();
    scene.push(APP.at(1).exec("app"));
    scene.push(APP.at(2).mmap(recorded().mapping("/bin/app", BASE)));
    scene.push(APP.at(10).sample(BASE + Elf::TEXT + 8));
    scene
}

fn run(scene: &Scene, flags: &str, variables: &[(&str, &str)]) -> Outcome {
    let mut command = scene.profile().command(&format!("--format json {flags}"));
    // No proxy, cache or limit of the user's may take part.
    command.env_clear().env("HOME", scene.sandbox.path("home")).envs(variables.iter().copied());
    Outcome::of(&mut command)
}

fn report(scene: &Scene, flags: &str, variables: &[(&str, &str)]) -> Report {
    Report::parse(&run(scene, flags, variables).success().stdout)
}

fn cached_files(scene: &Scene) -> Vec<String> {
    let folder = scene.sandbox.path(&format!("home/.cache/debuginfod_client/{}", "ab".repeat(20)));
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn the_kernel_is_asked_for_only_if_it_has_samples() {
    const TEXT: u64 = 0xffff_ffff_8100_0000;
    for kernel_frames in [&[][..], &[TEXT + 8]] {
        let (url, requests) = serve(answer("404 Not Found", b""));
        let mut scene = Scene::new();
        let kernel = Mapping { build_id: Some(ID.into()), ..Mapping::kernel(TEXT, 0x3000) };
        scene.push(Thread::KERNEL.at(0).mmap(kernel));
        let work = scene.launch_with(&["work"]).at("work");
        // Megabytes of samples, for which the kernel's symbols are otherwise read ahead.
        (10..10_000).for_each(|time| scene.push(APP.at(time).stack(&[work; 100])));
        if !kernel_frames.is_empty() {
            scene.push(APP.at(10_000).stack(&[work]).in_kernel(kernel_frames));
        }
        report(&scene, "--debuginfod", &[("DEBUGINFOD_URLS", &url)]);
        let is_asked_for = requests.try_iter().any(|request| request.contains(&"ab".repeat(20)));
        assert_eq!(is_asked_for, !kernel_frames.is_empty());
    }
}

#[test]
fn no_server_is_asked_without_the_flag() {
    let (url, requests) = serve(answer("200 OK", &recorded().to_bytes()));
    report(&scene_without_its_binary(), "", &[("DEBUGINFOD_URLS", &url)]).assert_warns_of("no names");
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn a_download_comes_from_the_first_server_that_has_it_and_is_kept() {
    let scene = scene_without_its_binary();
    let (lacking, _) = serve(answer("404 Not Found", b""));
    let (having, requests) = serve(answer("200 OK", &recorded().to_bytes()));
    let urls = format!("{lacking} {having}/");
    for flags in ["--debuginfod", "--debuginfod", ""] {
        let report = report(&scene, flags, &[("DEBUGINFOD_URLS", &urls)]);
        assert_eq!(report.warnings, [""; 0]);
        assert_eq!(report.into_table().symbols(), ["hot"]);
    }
    let expected = format!("GET /buildid/{}/debuginfo HTTP/1.1", "ab".repeat(20));
    assert_eq!(requests.try_iter().collect::<Vec<_>>(), [expected]);
    assert_eq!(cached_files(&scene), ["debuginfo"]);
}

#[test]
fn a_bad_download_is_a_reason_in_the_warning_and_is_not_kept() {
    let whole = answer("200 OK", &recorded().to_bytes());
    for (answer, most_bytes, reason) in [
        (answer("404 Not Found", b""), "", "does not have it"),
        (answer("503 Busy", b""), "", "503"),
        (answer("200 OK", b"<html>"), "", "not a valid ELF file"),
        (answer("200 OK", &recorded().build_id(&[1; 20]).to_bytes()), "", "another build id"),
        (whole[..whole.len() - 1].to_vec(), "", "could not be downloaded"),
        (whole, "100", "DEBUGINFOD_MAXSIZE"),
    ] {
        let (scene, url) = (scene_without_its_binary(), serve(answer).0.replace("//", "//me:secret@"));
        let report =
            report(&scene, "--debuginfod", &[("DEBUGINFOD_URLS", &url), ("DEBUGINFOD_MAXSIZE", most_bytes)]);
        assert!(!report.assert_warns_of(reason).contains("secret"));
        assert_eq!(cached_files(&scene), [""; 0], "{reason}");
    }
}

#[test]
fn a_silent_server_is_given_up_after_one_wait() {
    let (listener, url) = listen();
    let variables = [("DEBUGINFOD_URLS", &*url), ("DEBUGINFOD_TIMEOUT", "1")];
    report(&scene_without_its_binary(), "--debuginfod", &variables).assert_warns_of("timeout");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn the_flag_needs_a_server() {
    run(&scene_without_its_binary(), "--debuginfod", &[]).status(2).complains_of("DEBUGINFOD_URLS");
}
