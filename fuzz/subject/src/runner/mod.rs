//! Linking and running compiled code.
