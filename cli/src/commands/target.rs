//! `mirfuzz target`.

use std::path::PathBuf;

use mirfuzz_subject::{Machine, extract, files};
use mirfuzz_target::{Arch, Processor};

use crate::{Status, terminal};

const EXAMPLE: &str = "Example:\n  mirfuzz target import --llvm-config llvm-config-22 --mtriple s390x -o systemz.table\n  \
                       mirfuzz verify --table systemz.table test.mir";

/// Make target tables for other releases and back ends
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Read a table out of an LLVM installation, for use with --table
    #[command(after_help = EXAMPLE)]
    Import(Import),
    /// List the embedded tables: name, triple, CPU and features, with a | between them
    List,
}

#[derive(clap::Args)]
struct Import {
    /// The llvm-config of an LLVM 17 or later that has its headers
    #[arg(long, value_name = "PATH")]
    llvm_config: PathBuf,
    /// The target triple, as for llc
    #[arg(long, value_name = "TRIPLE")]
    mtriple: String,
    /// The processor, as for llc
    #[arg(
        long,
        value_name = "CPU",
        default_value = "",
        hide_default_value = true
    )]
    mcpu: String,
    /// Target features, as for llc
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// The C++ compiler
    #[arg(long, value_name = "PATH", env = "CXX", default_value = "c++")]
    cxx: PathBuf,
    /// Where to write the table [default: TRIPLE.table]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    match args.command {
        Command::Import(args) => import(args),
        Command::List => list(),
    }
}

fn list() -> anyhow::Result<Status> {
    let processors = Arch::ALL
        .iter()
        .flat_map(|arch| arch.description().processors);
    let line = |it: &Processor| [it.name, it.triple, it.cpu, it.features].join("|") + "\n";
    terminal::print(processors.map(line).collect::<String>())?;
    Ok(Status::Clean)
}

fn import(args: Import) -> anyhow::Result<Status> {
    let output = args
        .output
        .unwrap_or_else(|| format!("{}.table", args.mtriple).into());
    let machine = Machine {
        triple: args.mtriple,
        cpu: args.mcpu,
        features: args.mattr.join(","),
        ..Machine::default()
    };
    terminal::message("building the extractor");
    let table = extract::extract(&args.llvm_config, &args.cxx, &machine)?;
    let (release, regs, opcodes) = (table.release, table.regs.len(), table.opcodes.len());
    files::write(&output, table.into_bytes())?;
    terminal::message(format_args!(
        "wrote {}: LLVM {release}, {regs} registers, {opcodes} opcodes",
        output.display()
    ));
    Ok(Status::Clean)
}
