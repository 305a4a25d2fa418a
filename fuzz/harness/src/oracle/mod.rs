//! The differential oracle.
