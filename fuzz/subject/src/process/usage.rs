//! What a running process and its descendants use, as far as `/proc` tells.
//!
//! Resident memory is watched in place of an address-space limit, under which a build of llc with
//! AddressSanitizer cannot start.

use std::time::Duration;

use rustix::process::Pid;

#[derive(Default)]
pub(super) struct Usage {
    pub(super) resident_bytes: u64,
    /// The longest that any of the processes has waited for a core.
    pub(super) queued: Duration,
}

pub(super) fn of_tree(root: Pid) -> Usage {
    let mut usage = Usage::default();
    let mut pending = vec![root.as_raw_nonzero().to_string()];
    while let Some(pid) = pending.pop() {
        let read =
            |file: &str| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
        let kibibytes = read("status")
            .split_once("VmRSS:")
            .and_then(|(_, rest)| number(rest, 0));
        usage.resident_bytes += kibibytes.unwrap_or(0) << 10;
        let nanoseconds = number(&read("schedstat"), 1).unwrap_or(0);
        usage.queued = usage.queued.max(Duration::from_nanos(nanoseconds));
        pending.extend(
            read(&format!("task/{pid}/children"))
                .split_whitespace()
                .map(str::to_owned),
        );
    }
    usage
}

fn number(text: &str, position: usize) -> Option<u64> {
    text.split_whitespace().nth(position)?.parse().ok()
}
