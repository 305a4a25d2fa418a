//! Judges every machine pass of a real compile.
