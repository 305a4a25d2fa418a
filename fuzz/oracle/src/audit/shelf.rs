//! Keeps the last snapshot of each function on disk.
//!
//! A module pass, such as the outliner, makes all functions wait in the middle of the pipeline.
//! Nothing in a dump says whether a function will come again.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

#[derive(Default)]
pub(super) struct Shelf {
    file: Option<File>,
    length: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    offset: u64,
    length: usize,
}

impl Shelf {
    fn file(&mut self) -> io::Result<&File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        Ok(self.file.insert(file))
    }

    pub fn put(&mut self, text: &str) -> io::Result<Place> {
        let offset = self.length;
        self.file()?.write_all_at(text.as_bytes(), offset)?;
        self.length += text.len() as u64;
        Ok(Place {
            offset,
            length: text.len(),
        })
    }

    pub fn get(&mut self, place: Place) -> io::Result<String> {
        let mut bytes = vec![0; place.length];
        self.file()?.read_exact_at(&mut bytes, place.offset)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }
}
