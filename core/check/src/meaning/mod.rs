//! Whether a pass preserved what a function computes.
