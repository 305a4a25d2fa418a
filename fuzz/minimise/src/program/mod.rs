//! Shrinks a generated program.
