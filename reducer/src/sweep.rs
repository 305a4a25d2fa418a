//! The chunks that one step is tried on: all its sites at once, then halves, and so on.

use std::ops::Range;

#[derive(Clone)]
pub(crate) struct Sweep {
    sites: usize,
    /// The sweep ends with chunks that cut the sites into this many pieces.
    pieces: usize,
    /// Chunks shrink more slowly and overlap, so that one is likelier to fit a whole gap.
    dense: bool,
    /// The sites in a chunk.
    size: usize,
    /// Where the next chunk ends. Chunks go from back to front, so that readers go before their
    /// defs, and an accepted edit renumbers no site that is still to come.
    next_end: usize,
    latest_start: usize,
}

impl Sweep {
    pub fn new(sites: usize, pieces: usize, dense: bool) -> Self {
        Self {
            sites,
            pieces,
            dense,
            size: sites,
            next_end: sites,
            latest_start: 0,
        }
    }

    /// The next chunk, if the one before it was rejected.
    pub fn next(&mut self) -> Option<Range<usize>> {
        if self.next_end == 0 {
            let size = self.size.min(self.sites + 1);
            if self.sites == 0 || size <= self.sites.div_ceil(self.pieces) {
                return None;
            }
            self.size = if self.dense {
                size * 2 / 3
            } else {
                size.div_ceil(2)
            };
            self.next_end = self.sites;
        }
        let chunk = self.next_end.saturating_sub(self.size)..self.next_end;
        self.latest_start = chunk.start;
        self.next_end = match chunk.start {
            0 => 0,
            _ if self.dense => chunk.end - self.size.div_ceil(2),
            start => start,
        };
        Some(chunk)
    }

    /// Takes in that the latest chunk was accepted, and left this many sites.
    pub fn accept(&mut self, sites: usize) {
        (self.sites, self.next_end) = (sites, self.latest_start.min(sites));
    }
}
