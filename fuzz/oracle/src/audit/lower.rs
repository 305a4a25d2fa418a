//! Makes a case of a file of LLVM IR.

use mirfuzz_ir::Module;
use mirfuzz_subject::{Anchor, Error, Halt, Passes, Reason, Setup};

use crate::programs::as_case;

/// The first pass after instruction selection.
const FIRST_MACHINE_PASS: &str = "finalize-isel";

/// Whether a text is LLVM IR and no MIR. Only its first line that is not blank is looked at.
pub fn is_llvm_ir(text: &str) -> bool {
    const STARTS: [&str; 9] = [
        ";",
        "@",
        "%",
        "$",
        "define ",
        "declare ",
        "target ",
        "source_filename",
        "attributes ",
    ];
    let text = text.trim_start_matches('\u{feff}').trim_start();
    STARTS.iter().any(|start| text.starts_with(start))
}

/// The whole pipeline takes the IR as it is. For a list or a range of passes, llc first brings it to
/// their start; if it fails on the way, the whole pipeline shows that.
pub fn case_of_ir(setup: Setup, ir: &str) -> Result<(Setup, Module), Error> {
    if !setup.subject.abilities().has_pipeline {
        return Err(Error::NeedsMir);
    }
    let ir = ir.trim_start_matches('\u{feff}');
    let whole = setup.with_passes(Passes::default());
    let as_it_is = as_case(ir);
    let before = |pass: &str| Anchor {
        pass: pass.to_owned(),
        instance: 0,
        after: false,
    };
    let (start, setup) = match &setup.passes {
        Passes::List(names) => (
            before(names.first().map_or(FIRST_MACHINE_PASS, String::as_str)),
            setup.clone(),
        ),
        Passes::Range {
            start,
            stop: stop @ Some(_),
        } => {
            let start = start.clone().unwrap_or_else(|| before(FIRST_MACHINE_PASS));
            let range = setup.with_passes(Passes::Range {
                start: Some(start.clone()),
                stop: stop.clone(),
            });
            // A range that ends with instruction selection has no step to judge.
            if range
                .subject
                .stops(&range)
                .is_ok_and(|stops| !stops.is_empty())
            {
                (start, range)
            } else {
                return Ok((whole, as_it_is));
            }
        }
        _ => return Ok((whole, as_it_is)),
    };
    let lowering = setup.with_passes(Passes::Range {
        start: None,
        stop: Some(start),
    });
    let reply = setup.subject.compile(&lowering, ir)?;
    let refused = |message| Error::Refused {
        program: setup.subject.to_string(),
        message,
    };
    match reply.end {
        Ok(()) => match mirfuzz_ir::parse(&reply.stdout, setup.machine.target()) {
            Ok(case) => Ok((setup, case)),
            Err(error) => Err(refused(format!(
                "it prints MIR that cannot be read: {error}"
            ))),
        },
        Err(Halt::Inconclusive(Reason::Rejected(why))) => Err(refused(why)),
        Err(_) => Ok((whole, as_it_is)),
    }
}
