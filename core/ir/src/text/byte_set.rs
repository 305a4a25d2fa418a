//! Sets of bytes, so that scanning a token takes one look-up for each byte.

pub struct ByteSet([bool; 256]);

pub const BLANKS: ByteSet = ByteSet::of(b" \t\r");

impl ByteSet {
    pub const ALPHANUMERIC: Self =
        Self::of(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");

    pub const fn of(bytes: &[u8]) -> Self {
        Self([false; 256]).and(bytes)
    }

    pub const fn and(mut self, mut bytes: &[u8]) -> Self {
        while let [byte, rest @ ..] = bytes {
            self.0[*byte as usize] = true;
            bytes = rest;
        }
        self
    }

    pub const fn and_non_ascii(mut self) -> Self {
        let mut byte = 0x80;
        while byte < 256 {
            self.0[byte] = true;
            byte += 1;
        }
        self
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    #[inline]
    pub fn holds_all(&self, text: &str) -> bool {
        text.bytes().all(|byte| self.contains(byte))
    }

    /// How many bytes at the start of `text` are in the set.
    #[inline]
    pub fn run_in(&self, text: &[u8]) -> usize {
        let end = text.iter().position(|&byte| !self.contains(byte));
        end.unwrap_or(text.len())
    }

    /// How many bytes at the start of `text` are not in the set.
    #[inline]
    pub fn gap_in(&self, text: &[u8]) -> usize {
        let end = text.iter().position(|&byte| self.contains(byte));
        end.unwrap_or(text.len())
    }
}
