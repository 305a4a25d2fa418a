//! Replays an input of a fuzz target, such as a crash artifact.

use std::path::Path;

use mirfuzz_oracle::replay::{Outcome, Row, replay};
use mirfuzz_subject::{Header, SharedSubject, files};

use crate::{Case, FuzzTarget, NoCase};

impl FuzzTarget {
    /// If a pass fails, the input is also written to the folder `out` as a case.
    pub fn replay(
        &self,
        input: &Path,
        subject: &SharedSubject,
        out: Option<&Path>,
    ) -> Result<Row, NoCase> {
        let bytes = files::read_bytes(input)?;
        if !self.judges_passes() {
            let crash = self.check(&bytes, subject).err();
            return Ok(Row {
                subject: self.name.to_owned(),
                outcome: Some(crash.as_ref().map_or(Outcome::Pass, |_| Outcome::Fail)),
                summary: crash.iter().map(|crash| crash.title.as_str()).collect(),
                as_recorded: Some(crash.is_none()),
                ran_cleanly: crash.is_none(),
                message: crash.map(|crash| crash.to_string()),
                ..Row::default()
            });
        }
        let Case { mut module, setup } = self.case(&bytes, subject)?;
        let replayed = replay(
            &[(setup.clone(), module.clone())],
            Some(&Header::new(&*setup.subject, None)),
        )?;
        if let Some((folder, failure)) = out.zip(replayed.failure()) {
            setup.stamp(&mut module, Some(&failure.signature));
            let text = module.to_string();
            std::fs::create_dir_all(folder).map_err(files::Error::writing(folder))?;
            let name = folder.join(failure.signature.id(&text) + ".mir");
            files::Output::beside_others(&name, text.as_bytes()).write(text)?;
        }
        Ok(Row::of(&*setup.subject, &replayed))
    }
}
