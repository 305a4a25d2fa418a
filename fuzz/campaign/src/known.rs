//! Signatures that earlier campaigns or seed cases have shown.

use std::collections::BTreeSet;
use std::path::PathBuf;

use mirfuzz_subject::{Header, Machine, Signature, files};

use super::Error;
use crate::finding::Record;
use crate::stored;

/// Each with its target.
#[derive(Debug, Default)]
pub struct Known(BTreeSet<(String, Signature)>);

impl Known {
    /// Takes every `finding.json` and every MIRFUZZ line below the folders.
    pub fn load(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut known = BTreeSet::new();
        for folder in folders {
            for path in files::below(folder)? {
                if path.ends_with("finding.json") {
                    let record: Record = stored::read(&path, Record::VERSION)?;
                    let signatures = record.also.iter().cloned().chain([record.signature()]);
                    known.extend(signatures.map(|signature| (record.target.clone(), signature)));
                } else if files::is_mir(&path) {
                    let text = files::read_text(&path)?;
                    let header = Header::read(&text)
                        .map_err(|cause| Error::InFile(path.display().to_string(), cause))?;
                    let target = mirfuzz_subject::target_name(&Machine::default().for_file(&text));
                    known.extend(
                        header
                            .and_then(|header| header.signature)
                            .map(|signature| (target, signature)),
                    );
                }
            }
        }
        Ok(Self(known))
    }

    pub fn contains(&self, target: &str, signature: &Signature) -> bool {
        self.0.contains(&(target.to_owned(), signature.clone()))
    }
}
