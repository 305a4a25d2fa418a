//! Judges a compiler on generated programs.
