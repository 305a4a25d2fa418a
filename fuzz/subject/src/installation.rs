//! An LLVM with its headers and libraries, as `llvm-config` describes it, and what is built against it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::process::{self, Limits};
use crate::{files, stable_hash};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error(transparent)]
    File(#[from] files::Error),
    #[error("{step} failed:\n{output}")]
    Step { step: String, output: String },
    #[error("this needs LLVM {0} or later, and llvm-config says `{1}`")]
    Release(u32, String),
    #[error("the extractor printed no table: {0}")]
    Table(#[from] serde_json::Error),
}

#[derive(Debug)]
pub struct Installation {
    config: PathBuf,
    /// A C++17 compiler.
    compiler: PathBuf,
}

/// What a tool prints, given `input`. `step` says what it does, for an error.
pub(crate) fn output_of(step: &str, command: Command, input: &str) -> Result<String, Error> {
    let limits = Limits {
        time: Duration::from_secs(900),
        memory: 16 << 30,
        output: 1 << 30,
        until: None,
    };
    tracing::debug!("{step}: {command:?}");
    let output = process::run(command, input.as_bytes(), &limits)?;
    if output.succeeded() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(Error::Step {
        step: step.to_owned(),
        output: errors.lines().take(20).collect::<Vec<_>>().join("\n"),
    })
}

/// `CXXFLAGS` and `LDFLAGS`, which an LLVM with sanitizers needs.
fn users_flags() -> Vec<String> {
    let values = ["CXXFLAGS", "LDFLAGS"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    values
        .flat_map(|value| shlex::split(&value).unwrap_or_default())
        .collect()
}

impl Installation {
    pub fn new(config: &Path, compiler: &Path, oldest_release: u32) -> Result<Self, Error> {
        let installation = Self {
            config: config.to_owned(),
            compiler: compiler.to_owned(),
        };
        let version = installation.ask(&["--version"])?;
        let release = version
            .split('.')
            .next()
            .and_then(|major| major.parse().ok());
        if release < Some(oldest_release) {
            return Err(Error::Release(oldest_release, version));
        }
        Ok(installation)
    }

    fn ask(&self, flags: &[&str]) -> Result<String, Error> {
        let mut command = Command::new(&self.config);
        command.args(flags);
        output_of("llvm-config", command, "").map(|text| text.trim().to_owned())
    }

    fn words(&self, flags: &[&str]) -> Result<Vec<String>, Error> {
        Ok(shlex::split(&self.ask(flags)?).unwrap_or_default())
    }

    pub fn tool(&self, name: &str) -> Result<PathBuf, Error> {
        Ok(Path::new(&self.ask(&["--bindir"])?).join(name))
    }

    /// Compiles and links a program. `flags` come after LLVM's own.
    pub fn build(&self, source: &str, flags: &[&str], program: &Path) -> Result<(), Error> {
        let mut build = Command::new(&self.compiler);
        build
            .args(self.words(&["--cxxflags"])?)
            .arg("-O1")
            .args(flags);
        build
            .args(["-x", "c++", "-", "-x", "none", "-o"])
            .arg(program);
        build.args(self.words(&["--ldflags", "--libs", "--system-libs"])?);
        build
            .arg(format!("-Wl,-rpath,{}", self.ask(&["--libdir"])?))
            .args(users_flags());
        output_of(
            "building against LLVM (are its headers installed?)",
            build,
            source,
        )
        .map(drop)
    }

    /// The folder for what is made from this LLVM as it is now. Those of its earlier builds are removed.
    pub fn cache(&self) -> Result<Cache, Error> {
        let home = || Some(std::env::home_dir()?.join(".cache"));
        let root = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .filter(|root| root.is_absolute())
            .or_else(home);
        let llc = self.tool("llc")?;
        let own = root.unwrap_or_else(|| ".cache".into()).join(format!(
            "mirfuzz/{:016x}",
            stable_hash(llc.as_os_str().as_encoded_bytes())
        ));
        let libraries = self.words(&["--libfiles"])?.into_iter().map(PathBuf::from);
        let stamp = |file: PathBuf| {
            file.metadata()
                .ok()
                .map(|file| (file.len(), file.modified().ok()))
        };
        let stamps: Vec<_> = libraries.chain([llc]).map(stamp).collect();
        let folder = own.join(format!("{:016x}", stable_hash(format!("{stamps:?}"))));
        fs::create_dir_all(&folder).map_err(files::Error::writing(&folder))?;
        for stale in fs::read_dir(&own)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path() != folder)
        {
            _ = fs::remove_dir_all(stale.path());
        }
        Ok(Cache {
            folder,
            salt: format!("{:?} {:?}", self.compiler, users_flags()),
        })
    }
}

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    salt: String,
}

impl Cache {
    /// The file that `make` writes for `key`. Processes that want the same one wait for each other.
    pub fn file(
        &self,
        name: &str,
        key: &str,
        make: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let file = self.folder.join(format!(
            "{name}-{:016x}",
            stable_hash(format!("{}{key}", self.salt))
        ));
        let written = files::Error::writing(&self.folder);
        let lock = File::create(file.with_extension("lock")).map_err(&written)?;
        // Without locks, two processes at worst do the work twice.
        _ = lock.lock();
        if !file.exists() {
            let draft = file.with_extension(std::process::id().to_string());
            make(&draft)?;
            fs::rename(&draft, &file).map_err(&written)?;
        }
        Ok(file)
    }
}
