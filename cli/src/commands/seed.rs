//! `mirfuzz seed`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use mirfuzz_campaign::finding;
use mirfuzz_oracle::replay::Outcome;
use mirfuzz_subject::{Choice, Header, Recorded, files};

use super::replay::replay_source;
use crate::input::Source;
use crate::{Status, terminal};

/// Add findings to a folder of regression cases, each with the outcome that it has now
///
/// Cases for llc go to llvm/, those with a fault to faults/, and others to regressions/.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mirfuzz seed mirfuzz-out/1/findings/* --llc llc-14 --llc llc-19"
)]
pub struct Args {
    /// The folders of findings, or .mir files with a RUN line
    #[arg(required = true, value_name = "FINDING")]
    findings: Vec<PathBuf>,
    /// The folder of seeds
    #[arg(long, value_name = "DIR", default_value = "seeds")]
    dir: PathBuf,
    /// Also record whether the case fails on this llc
    #[arg(long, value_name = "PATH")]
    llc: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Status> {
    for path in &args.findings {
        let seed = add(path, &args).map_err(|error| error.context(path.display().to_string()))?;
        terminal::message(format_args!("wrote {}", seed.display()));
    }
    Ok(Status::Clean)
}

fn add(path: &Path, args: &Args) -> Result<PathBuf> {
    let source = Source::read(&if path.is_dir() {
        path.join("reduced.mir")
    } else {
        path.to_owned()
    })?;
    let (setup, replayed) = replay_source(&source, &Choice::default())?;
    if replayed.outcome == Outcome::Inconclusive {
        bail!("the case has no outcome to record: {}", replayed.verdict);
    }
    let mut header = Header::new(
        &setup.subject,
        replayed.failure().map(|failure| failure.signature.clone()),
    );
    for llc in args.llc.iter().filter(|_| setup.subject.llc().is_some()) {
        // An llc that cannot run the case is left out of the record.
        let choice = Choice {
            llc: Some(llc.clone()),
            ..Choice::default()
        };
        choice.subject()?;
        match replay_source(&source, &choice)
            .map(|(other, replayed)| (other.release(), replayed.outcome))
        {
            Ok((release, _)) if release == setup.release() => {}
            Ok((release, Outcome::Fail)) => header.fails_on.extend(release),
            Ok((release, Outcome::Pass)) => header.passes_on.extend(release),
            _ => {}
        }
    }
    let mut case = source.parse(setup.machine.target())?;
    setup.stamp(&mut case, None);
    case.comments[1] = header.to_string();
    let text = case.to_string();

    let folder = args.dir.join(match header.subject {
        Recorded::Llc { .. } => {
            Path::new("llvm").join(finding::plain_name(&finding::target_name(&setup.machine)))
        }
        Recorded::BuiltIn if header.faults.is_empty() => "regressions".into(),
        Recorded::BuiltIn => "faults".into(),
    });
    let name = path
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.file_stem()?.to_string_lossy().into_owned()));
    let name = match (name.as_deref(), &header.signature) {
        (Some("reduced") | None, Some(signature)) => finding::id(signature, &text),
        (name, _) => name.unwrap_or("case").to_owned(),
    };
    std::fs::create_dir_all(&folder).map_err(files::Error::writing(&folder))?;
    // Another case of the same name is kept; the same case gets its record renewed.
    let body = |text: &str| {
        text.lines()
            .filter(|line| !line.contains("MIRFUZZ:"))
            .collect::<String>()
    };
    let mut seed = folder.join(format!("{name}.mir"));
    for number in 2.. {
        if !seed.exists() || body(&files::read_text(&seed)?) == body(&text) {
            break;
        }
        seed = folder.join(format!("{name}.{number}.mir"));
    }
    files::write(&seed, text)?;
    Ok(seed)
}
