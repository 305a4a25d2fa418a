//! The one rule for writing over a file.
//!
//! mirfuzz replaces only a file that is its *own*, or one that the user named as the output and that
//! is no input and no case. A file is its own if mirfuzz wrote it and nobody has changed it since.
//! A *mark*, the hash of what was written, shows that. Pages carry theirs as a last comment, which
//! survives a copy. Other files carry it as an extended attribute, so that their text stays as it is.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::XattrFlags;

use super::{Error, UNFINISHED, is_mir, read_bytes};
use crate::{Header, RunLine, stable_hash};

const ATTRIBUTE: &str = "user.mirfuzz";
const COMMENT: [&str; 2] = ["<!-- mirfuzz ", " -->\n"];

/// A file that mirfuzz may write, as often as it likes.
#[derive(Clone, Debug)]
pub struct Output(PathBuf);

/// What is written, which decides what counts as a case in its way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// MIR or LLVM IR. A case is a file with a RUN or MIRFUZZ line.
    Code,
    /// Anything else. No file of code is replaced by it.
    Data,
}

impl Output {
    /// A file that the user named as the output.
    pub fn named(
        path: &Path,
        content: Content,
        inputs: &[impl AsRef<Path>],
    ) -> Result<Self, Error> {
        let name = || path.display().to_string();
        if path.is_file()
            && inputs
                .iter()
                .any(|input| is_same_file(input.as_ref(), path))
        {
            Err(Error::IsInput(name()))
        } else if path.is_file()
            && is_case(path, content)?
            && !(content == Content::Code && is_own(path))
        {
            Err(Error::IsCase(name()))
        } else {
            Ok(Self(path.to_owned()))
        }
    }

    /// An input that the user asked to have replaced.
    pub fn in_place(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// A name that mirfuzz chose: `NAME.EXT` if that is free or its own, else `NAME-2.EXT`, and so on.
    pub fn chosen(path: &Path, inputs: &[impl AsRef<Path>]) -> Self {
        let is_taken = |name: &PathBuf| {
            name.symlink_metadata().is_ok()
                && (!is_own(name)
                    || inputs
                        .iter()
                        .any(|input| is_same_file(input.as_ref(), name)))
        };
        Self(
            numbered(path)
                .find(|name| !is_taken(name))
                .unwrap_or_default(),
        )
    }

    /// Likewise, but it replaces nothing at all, unless the file holds `contents` already.
    pub fn beside_others(path: &Path, contents: &[u8]) -> Self {
        let is_free = |name: &PathBuf| {
            name.symlink_metadata().is_err() || fs::read(name).is_ok_and(|old| old == contents)
        };
        Self(numbered(path).find(is_free).unwrap_or_default())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<(), Error> {
        write(&self.0, contents)
    }

    /// For HTML and Markdown.
    pub fn write_page(&self, text: &str) -> Result<(), Error> {
        let [open, close] = COMMENT;
        let text = format!("{}\n\n", text.trim_end());
        self.write(format!("{text}{open}{}{close}", mark(text.as_bytes())))
    }
}

fn numbered(path: &Path) -> impl Iterator<Item = PathBuf> {
    let later = (2..).map(|number| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}."));
        name.push(path.extension().unwrap_or_default());
        path.with_file_name(name)
    });
    std::iter::once(path.to_owned()).chain(later)
}

fn mark(contents: &[u8]) -> String {
    format!("{:016x}", stable_hash(contents))
}

/// Whether mirfuzz wrote the file and nobody has changed it.
pub fn is_own(path: &Path) -> bool {
    let Some(bytes) = path.is_file().then(|| read_bytes(path).ok()).flatten() else {
        return false;
    };
    let [open, close] = COMMENT;
    let page = str::from_utf8(&bytes)
        .ok()
        .and_then(|text| text.strip_suffix(close)?.rsplit_once(open));
    let mut stored = [0; 16];
    page.is_some_and(|(text, stored)| mark(text.as_bytes()) == stored)
        || (rustix::fs::getxattr(path, ATTRIBUTE, &mut stored).is_ok()
            && mark(&bytes).as_bytes() == stored)
}

fn is_case(path: &Path, content: Content) -> Result<bool, Error> {
    let bytes = read_bytes(path)?;
    let text = String::from_utf8_lossy(&bytes);
    let has_directives =
        !RunLine::all(&text).is_empty() || !matches!(Header::read(&text), Ok(None));
    let is_code = !bytes.is_empty() && (is_mir(path) || super::is_llvm_ir(path));
    Ok(has_directives || (content == Content::Data && is_code))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    // A shell may have opened the file as standard input.
    let one = if one == Path::new("-") {
        Path::new("/dev/stdin")
    } else {
        one
    };
    identity(one).is_some_and(|known| identity(other) == Some(known))
}

/// Replaces a file in one step, so that a reader sees the old contents or the new, never a part.
/// A device or a pipe is written to directly. It is for files that are mirfuzz's by their place, such
/// as `campaign.json`; all others are written through an [`Output`].
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    let contents = contents.as_ref();
    let replace = || {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(path, contents);
        }
        let path = if old.is_some() {
            path.canonicalize()?
        } else {
            std::path::absolute(path)?
        };
        let permissions = old.map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
        let mut draft = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(permissions)
            .tempfile_in(path.parent().unwrap_or(&path))?;
        io::Write::write_all(draft.as_file_mut(), contents)?;
        // Where the file system has no attributes, the file counts as the user's, which is safe.
        _ = rustix::fs::fsetxattr(
            &draft,
            ATTRIBUTE,
            mark(contents).as_bytes(),
            XattrFlags::empty(),
        );
        draft.persist(&path)?;
        Ok(())
    };
    replace().map_err(Error::writing(path))
}
