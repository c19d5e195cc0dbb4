//! Formats text on all threads and writes it in order, with little of it in memory at once.

use std::io::{self, Write};

use rayon::prelude::*;

const PIECES_PER_THREAD: usize = 6;

/// Keeps its buffers from one call to the next, since fresh memory costs more than filling it.
#[derive(Default)]
pub(crate) struct PieceWriter(Vec<String>);

impl PieceWriter {
    /// Some pieces are written while the next are formatted. They should be small enough to stay in the cache.
    pub fn write<Piece: Sync>(
        &mut self,
        out: &mut dyn Write,
        pieces: &[Piece],
        format: impl Fn(&mut String, &Piece) + Sync,
    ) -> io::Result<()> {
        let at_once = PIECES_PER_THREAD * rayon::current_num_threads();
        self.0.resize(2 * at_once, String::new());
        let (mut filling, mut filled) = self.0.split_at_mut(at_once);
        for pieces in pieces.chunks(at_once).chain([&[][..]]) {
            rayon::in_place_scope(|scope| {
                let work = filling.par_iter_mut().zip(pieces).with_max_len(1);
                scope.spawn(|_| {
                    work.for_each(|(buffer, piece)| {
                        // Neighbouring buffers share a cache line, which every append would take from another thread.
                        let mut text = std::mem::take(buffer);
                        format(&mut text, piece);
                        *buffer = text;
                    })
                });
                filled.iter_mut().try_for_each(|text| out.write_all(text.as_bytes()).map(|()| text.clear()))
            })?;
            std::mem::swap(&mut filling, &mut filled);
        }
        Ok(())
    }
}
