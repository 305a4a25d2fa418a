//! Many programs through one llc.
