//! Real compilers that print their passes.
