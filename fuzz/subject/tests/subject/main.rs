//! Files that name a subject, and the processes that run it.

mod files;
mod processes;
