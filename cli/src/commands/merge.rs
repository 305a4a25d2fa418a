//! `mirfuzz merge`.

use std::path::PathBuf;

use mirfuzz_campaign as campaign;

use crate::{Status, summary};

/// Join the output folders of campaigns, and group their findings again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mirfuzz merge shard-1 shard-2 shard-3 --out all")]
pub struct Args {
    /// Output folders of `mirfuzz fuzz`; they are only read
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// A new folder for the result
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    summary::show(&campaign::merge(&args.folders, &args.out)?, args.json)
}
