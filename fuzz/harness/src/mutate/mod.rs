//! Mutators that keep a case well-formed.
