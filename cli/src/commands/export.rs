//! `mirfuzz export`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use mirfuzz_campaign::export::LitTest;
use mirfuzz_subject::files::{Content, Output};
use mirfuzz_subject::{Choice, Header, Llc, Recorded, Setup, Subject};

use crate::input::Source;
use crate::{Status, terminal};

/// Write a finding as a lit test, with FileCheck lines from an llc that gets it right
///
/// If the llc that the finding came from is at hand, the test is checked to fail on it.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mirfuzz export out/findings/ID --llc build/bin/llc -o coalescer-lost-lane.mir"
)]
pub struct Args {
    /// A finding's folder, or a MIR file with a RUN line
    finding: PathBuf,
    /// An llc that gets it right [default: the newest that the file records as passing]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// An llc that has the bug [default: the release that the file records]
    #[arg(long, value_name = "PATH")]
    bad_llc: Option<PathBuf>,
    /// Write the test here instead of to standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let path = if args.finding.is_dir() {
        args.finding.join("reduced.mir")
    } else {
        args.finding
    };
    let source = Source::read(&path)?;
    let output = args.output.filter(|path| path.as_os_str() != "-");
    let output = output
        .map(|output| Output::named(&output, Content::Code, &[&path]))
        .transpose()?;
    let header = Header::read(&source.text)
        .context(source.name.clone())?
        .unwrap_or_default();
    let good = match (args.llc, header.passes_on.iter().max()) {
        (Some(path), _) => Llc::open(path)?,
        (None, Some(&release)) => Llc::of_release(release)?,
        (None, None) => bail!("name an llc that gets the case right with --llc PATH"),
    };
    let choice = Choice::of(good);
    let good = Setup::of_file(&source.text, &choice)
        .context(source.name.clone())?
        .remove(0);
    let case = source.parse(good.machine.target())?;
    let bad = match (args.bad_llc, header.subject) {
        (Some(path), _) => Some(Llc::open(path)?),
        // A fixed build has the release of the broken one.
        (None, Recorded::Llc { release }) => Llc::of_release(release)
            .ok()
            .filter(|bad| good.subject.program() != bad.program()),
        (None, Recorded::BuiltIn) => None,
    };
    let bad = bad.map(|llc| Setup {
        subject: llc,
        ..good.clone()
    });
    let test = LitTest::new(&good, bad.as_ref(), &case, header.signature.as_ref())?;
    if test.is_exact {
        terminal::message(
            "the checks are exact, as those of update_mir_test_checks.py could miss the bug",
        );
    }
    match bad {
        Some(bad) if bad.llc_args() != good.llc_args() => {
            terminal::message(format_args!(
                "the test fails on {}, which spells its command `{} FILE`",
                bad.subject,
                bad.command_line()
            ));
        }
        Some(bad) => terminal::message(format_args!("the test fails on {}", bad.subject)),
        None => terminal::message(
            "the test was not tried on an llc that has the bug; name one with --bad-llc",
        ),
    }
    match output {
        Some(file) => file.write(test.text)?,
        None => terminal::print(test.text)?,
    }
    Ok(Status::Clean)
}
