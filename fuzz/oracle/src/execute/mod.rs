//! Judges a compiler by running what it compiled.
