//! Hands jobs from a serial source to workers, none of which is set aside to read it.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

struct State<T> {
    jobs: VecDeque<T>,
    is_being_read: bool,
    has_ended: bool,
}

/// Reading is the serial part, so a worker that finds the source free and the queue short reads first.
pub(crate) struct Supply<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    /// Whether enough jobs are ready, given their number and the latest.
    suffice: fn(usize, &T) -> bool,
}

impl<T> Supply<T> {
    pub fn new(suffice: fn(usize, &T) -> bool) -> Self {
        let state = State { jobs: VecDeque::new(), is_being_read: false, has_ended: false };
        Self { state: Mutex::new(state), changed: Condvar::new(), suffice }
    }
}

/// A worker's turn at the source. Unless it ends well, the source has ended, so that nobody waits for it.
struct Turn<'a, T> {
    supply: &'a Supply<T>,
    has_more: bool,
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        let mut state = self.supply.lock();
        (state.is_being_read, state.has_ended) = (false, !self.has_more);
        self.supply.changed.notify_all();
    }
}

impl<T> Supply<T> {
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_enough(&self, state: &State<T>) -> bool {
        state.jobs.back().is_some_and(|latest| (self.suffice)(state.jobs.len(), latest))
    }

    /// The next job. `read` is called by one worker at a time.
    pub fn take<E>(&self, read: impl Fn() -> Result<Option<T>, E>) -> Result<Option<T>, E> {
        let mut state = self.lock();
        while state.jobs.is_empty() && state.is_being_read {
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        if state.is_being_read || state.has_ended || self.has_enough(&state) {
            return Ok(state.jobs.pop_front());
        }
        state.is_being_read = true;
        drop(state);
        let mut turn = Turn { supply: self, has_more: false };
        while let Some(job) = read()? {
            let mut state = self.lock();
            state.jobs.push_back(job);
            if self.has_enough(&state) {
                turn.has_more = true;
                return Ok(state.jobs.pop_front());
            }
            self.changed.notify_one();
        }
        Ok(self.lock().jobs.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn every_job_goes_to_one_worker_and_each_gets_its_own_in_order() {
        for suffice in
            [|_, _| true, |count, _| count >= 2, |count, _| count >= 12] as [fn(usize, &u32) -> bool; 3]
        {
            let (supply, next) = (Supply::new(suffice), AtomicU32::new(0));
            let read = || Ok::<_, ()>(Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&job| job < 5000));
            let work = || std::iter::from_fn(|| supply.take(read).unwrap()).collect::<Vec<_>>();
            let taken =
                std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|it| it.join().unwrap()));
            assert!(taken.iter().all(|jobs| jobs.is_sorted()));
            let mut all = taken.concat();
            all.sort_unstable();
            assert_eq!(all, (0..5000).collect::<Vec<_>>());
        }
    }
}
