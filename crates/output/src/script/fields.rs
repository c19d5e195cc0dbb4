//! What `-F` chooses from.

/// Something that can be printed of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Comm,
    Pid,
    Tid,
    Cpu,
    Time,
    Period,
    Event,
    Addr,
    Ip,
    Sym,
    Symoff,
    Dso,
    Dsoff,
    Srcline,
    Brstack,
    Brstacksym,
}

impl Field {
    /// Every field, with perf's name.
    pub const ALL: [(Self, &str); 16] = [
        (Self::Comm, "comm"),
        (Self::Pid, "pid"),
        (Self::Tid, "tid"),
        (Self::Cpu, "cpu"),
        (Self::Time, "time"),
        (Self::Period, "period"),
        (Self::Event, "event"),
        (Self::Addr, "addr"),
        (Self::Ip, "ip"),
        (Self::Sym, "sym"),
        (Self::Symoff, "symoff"),
        (Self::Dso, "dso"),
        (Self::Dsoff, "dsoff"),
        (Self::Srcline, "srcline"),
        (Self::Brstack, "brstack"),
        (Self::Brstacksym, "brstacksym"),
    ];

    /// What perf prints unless told otherwise.
    pub const DEFAULT: [Self; 10] = [
        Self::Comm,
        Self::Tid,
        Self::Cpu,
        Self::Time,
        Self::Period,
        Self::Event,
        Self::Ip,
        Self::Sym,
        Self::Symoff,
        Self::Dso,
    ];
}
