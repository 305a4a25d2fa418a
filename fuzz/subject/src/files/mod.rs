//! Reading files within the size limit, and writing them whole or not at all.

mod output;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mirfuzz_ir::MAX_FILE_BYTES;

pub use output::{Content, Output, is_own, write};

/// Work in progress starts with this, and is removed when its folder is next opened.
pub const UNFINISHED: &str = ".unfinished-mirfuzz-";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Read(String, io::Error),
    #[error("cannot write {0}: {1}")]
    Write(String, io::Error),
    #[error("{0} is larger than the limit of 512 MiB")]
    TooLarge(String),
    #[error(
        "{0} is C or a clang crash reproducer, not MIR; run its clang command with `-emit-llvm -o crash.ll` in place of `-emit-obj` or `-S` (for the driver, with `-S -emit-llvm`), and give mirfuzz that LLVM IR and an llc"
    )]
    ClangReproducer(String),
    #[error(
        "{0} is LLVM bitcode, not MIR; name an llc with --llc where a command takes it, or write MIR with `llc -stop-before=PASS -o FILE.mir`"
    )]
    Bitcode(String),
    #[error("{0}:{1}: this is not UTF-8 text; save the file as UTF-8")]
    NotText(String, usize),
    #[error("{0} is an input, and is not replaced; name another output")]
    IsInput(String),
    #[error(
        "{0} is a case that mirfuzz did not write or that was changed, and is not replaced; remove it, or name another output"
    )]
    IsCase(String),
}

impl Error {
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read(path.display().to_string(), cause)
    }

    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write(path.display().to_string(), cause)
    }
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(Error::reading(path))?;
    let size = file.metadata().map_err(Error::reading(path))?.len();
    if size > MAX_FILE_BYTES as u64 {
        return Err(Error::TooLarge(name));
    }
    bytes_from(file, size as usize, &name)
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    let name = path.display().to_string();
    let text = as_text(read_bytes(path)?, &name)?;
    let is_source = ["c", "cc", "cpp", "i", "ii"]
        .iter()
        .any(|ending| has_extension(path, ending));
    if is_source || text.starts_with("# Crash reproducer for ") {
        return Err(Error::ClangReproducer(name));
    }
    Ok(text)
}

/// `name` is for messages.
pub fn text_from(reader: impl Read, name: &str) -> Result<String, Error> {
    as_text(bytes_from(reader, 0, name)?, name)
}

fn bytes_from(reader: impl Read, expected: usize, name: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(expected + 1);
    let read = reader
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes);
    match read.map_err(|cause| Error::Read(name.to_owned(), cause))? {
        0..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(Error::TooLarge(name.to_owned())),
    }
}

fn as_text(bytes: Vec<u8>, name: &str) -> Result<String, Error> {
    String::from_utf8(bytes).map_err(|error| match error.as_bytes() {
        [b'B', b'C', 0xC0, 0xDE, ..] | [0xDE, 0xC0, 0x17, 0x0B, ..] => {
            Error::Bitcode(name.to_owned())
        }
        bytes => {
            let lines = bytes[..error.utf8_error().valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            Error::NotText(name.to_owned(), lines)
        }
    })
}

/// All files below a folder, in name order, without hidden ones.
pub fn below(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(shown)
    {
        let entry = entry.map_err(|cause| Error::reading(folder)(cause.into()))?;
        if entry.path().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn is_mir(path: &Path) -> bool {
    has_extension(path, "mir")
}

/// As text or as bitcode.
pub fn is_llvm_ir(path: &Path) -> bool {
    has_extension(path, "ll") || has_extension(path, "bc")
}
