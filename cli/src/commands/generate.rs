//! `mirfuzz generate`.

use crate::Status;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<Status> {
    anyhow::bail!("this command is not available yet")
}
