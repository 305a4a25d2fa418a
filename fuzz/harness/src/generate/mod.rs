//! The generator of well-formed functions.
