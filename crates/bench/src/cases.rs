//! What is timed, and beside what.

use std::time::Duration;

use crate::workloads::Workload;

pub struct Case {
    pub name: &'static str,
    /// Like `peer`, a template for [`crate::programs::Programs::pipeline`].
    pub perfread: &'static str,
    pub peer: &'static str,
    pub peer_time_limit: Option<Duration>,
    pub applies_to: fn(&Workload) -> bool,
}

pub const CASES: &[Case] = &[
    Case {
        name: "report",
        perfread: "perfread report -i INPUT --stdio",
        peer: "perf report -i INPUT --stdio",
        peer_time_limit: None,
        applies_to: |_| true,
    },
    Case {
        name: "no-children",
        perfread: "perfread report -i INPUT --stdio --no-children",
        peer: "perf report -i INPUT --stdio --no-children",
        peer_time_limit: None,
        applies_to: |_| true,
    },
    Case {
        name: "flat",
        perfread: "perfread report -i INPUT --stdio --no-children -g none",
        peer: "perf report -i INPUT --stdio --no-children -g none",
        peer_time_limit: None,
        applies_to: |_| true,
    },
    Case {
        name: "srcline",
        perfread: "perfread report -i INPUT --stdio -s srcline",
        peer: "perf report -i INPUT --stdio -s srcline",
        peer_time_limit: Some(Duration::from_secs(120)),
        applies_to: |_| true,
    },
    Case {
        name: "script",
        perfread: "perfread script -i INPUT",
        peer: "perf script -i INPUT",
        peer_time_limit: None,
        applies_to: |_| true,
    },
    Case {
        name: "jobs",
        perfread: "perfread report -i INPUT --stdio -j2",
        peer: "perfread report -i INPUT --stdio -j1",
        peer_time_limit: None,
        applies_to: |workload| workload.large,
    },
];
