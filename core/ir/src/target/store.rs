//! The file format of a table: a magic line, a version byte, then zlib-compressed postcard.

use super::{Table, Target};

const MAGIC: &[u8] = b"mirfuzz target table\n";
const VERSION: u8 = 1;
const MAX_UNPACKED_BYTES: usize = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("not a mirfuzz target table; make one with `mirfuzz target import`")]
    NotATable,
    #[error("the table has format version {0}, and this mirfuzz reads up to {VERSION}")]
    Version(u8),
    #[error("the table is damaged: {0}")]
    Damaged(String),
}

impl Table {
    pub fn to_bytes(&self) -> Vec<u8> {
        let plain = postcard::to_stdvec(self).expect("rows hold only numbers, text and lists");
        [
            MAGIC,
            &[VERSION],
            &miniz_oxide::deflate::compress_to_vec_zlib(&plain, 9),
        ]
        .concat()
    }
}

impl Target {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, TableError> {
        let (&version, packed) = bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first)
            .ok_or(TableError::NotATable)?;
        if version != VERSION {
            return Err(TableError::Version(version));
        }
        let plain =
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, MAX_UNPACKED_BYTES)
                .map_err(|error| TableError::Damaged(error.to_string()))?;
        let table =
            postcard::from_bytes(&plain).map_err(|error| TableError::Damaged(error.to_string()))?;
        Ok(Self::new(table))
    }
}
