//! The counters that samples read, each of which only grows.

use foldhash::{HashMap, HashSet};

#[derive(Default)]
pub(super) struct Counters {
    /// The last value of each, by its id and, if it is inherited, its thread.
    values: HashMap<(u64, i32), u64>,
    /// By process, the threads with counters that have not ended.
    running: HashMap<i32, HashSet<i32>>,
    /// The processes whose first thread has ended before the others.
    leaderless: HashSet<i32>,
    /// A thread that calls exec takes the id of its process, and keeps its counters. By process, its former id.
    former_ids: HashMap<i32, i32>,
}

impl Counters {
    /// The id under which the inherited counters of a sampled thread are known.
    pub fn owner(&mut self, pid: i32, tid: i32) -> i32 {
        let running = self.running.entry(pid).or_default();
        // An exec first ends all other threads.
        if tid == pid && self.leaderless.remove(&pid) && running.len() == 1 {
            self.former_ids.extend(running.drain().map(|former| (pid, former)));
        }
        running.insert(tid);
        self.former_ids.get(&tid).copied().unwrap_or(tid)
    }

    /// How much a counter has grown since it was last read.
    pub fn growth(&mut self, id: u64, owner: i32, value: u64) -> u64 {
        let before = self.values.insert((id, owner), value).unwrap_or(0);
        // A smaller value belongs to a new thread that was given an old id.
        value.checked_sub(before).unwrap_or(value)
    }

    pub fn note_exit(&mut self, pid: i32, tid: i32) {
        let Some(running) = self.running.get_mut(&pid) else { return };
        running.remove(&tid);
        self.former_ids.remove(&tid);
        if running.is_empty() {
            self.running.remove(&pid);
            self.leaderless.remove(&pid);
        } else if tid == pid {
            self.leaderless.insert(pid);
        }
    }
}
