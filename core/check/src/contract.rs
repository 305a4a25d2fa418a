//! What each pass promises about its output.
