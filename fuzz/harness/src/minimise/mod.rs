//! Reducing a failure of a subject.
