//! Reading the user's files, and the flags that say which target they are for.

use std::fmt;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context, Result};
use mirfuzz_ir::{Module, ParseError, SourceLines, Target};
use mirfuzz_subject::{BuiltIn, Linked, Llc, Machine, SharedSubject, files};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Target (default: from the RUN line, else the embedded IR)")]
pub struct MachineArgs {
    /// The target triple, as for llc
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The back end, as for llc
    #[arg(long, value_name = "NAME")]
    pub march: Option<String>,
    /// The processor, as for llc
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Target features, as for llc
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// A table from `mirfuzz target import`, used in place of the embedded one
    #[arg(long, value_name = "FILE")]
    pub table: Option<PathBuf>,
}

impl MachineArgs {
    /// What the flags alone say. Call it once: it loads the table.
    pub fn machine(&self) -> Result<Machine> {
        let load = |path: &PathBuf| -> Result<&'static Target> {
            let target = Target::from_bytes(&files::read_bytes(path)?);
            Ok(Box::leak(Box::new(
                target.with_context(|| path.display().to_string())?,
            )))
        };
        Ok(Machine {
            triple: self.mtriple.clone().unwrap_or_default(),
            cpu: self.mcpu.clone().unwrap_or_default(),
            features: self.mattr.join(","),
            table: self.table.as_ref().map(load).transpose()?,
            march: self.march.clone().unwrap_or_default(),
        })
    }
}

pub fn llc(path: &PathBuf) -> Result<SharedSubject> {
    Ok(Llc::open(path)?)
}

/// The subject that `--llvm-config` chooses.
pub fn linked(llvm_config: &Path) -> Result<SharedSubject> {
    Ok(Linked::open(llvm_config)?)
}

pub fn llcs(paths: &[PathBuf]) -> Result<Vec<SharedSubject>> {
    paths.iter().map(llc).collect()
}

/// The subject that `--llc` or `--fault` chooses, if one is given.
pub fn chosen_subject(
    program: Option<&PathBuf>,
    faults: &[String],
) -> Result<Option<SharedSubject>> {
    match (program, faults) {
        (Some(program), _) => llc(program).map(Some),
        (None, []) => Ok(None),
        (None, faults) => Ok(Some(BuiltIn::with_faults(faults)?)),
    }
}

/// A file, or standard input for `-`.
pub struct Source {
    /// For messages.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            let name = "<stdin>".to_owned();
            return Ok(Self {
                text: files::text_from(std::io::stdin().lock(), &name)?,
                name,
            });
        }
        Ok(Self {
            name: path.display().to_string(),
            text: files::read_text(path)?,
        })
    }

    /// As [`Self::read`], but `llc` turns bitcode into text.
    pub fn read_with(path: &Path, llc: Option<&SharedSubject>) -> Result<Self> {
        let is_bitcode =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(files::Error::Bitcode(_)));
        match (Self::read(path), llc) {
            (Err(error), Some(llc)) if is_bitcode(&error) && path.is_file() => Ok(Self {
                name: path.display().to_string(),
                text: mirfuzz_subject::compiler::disassemble(&**llc, path)?,
            }),
            (read, _) => read,
        }
    }

    pub fn parse(&self, target: Option<&'static Target>) -> Result<Module> {
        Ok(mirfuzz_ir::parse(&self.text, target).map_err(|error| self.excerpt(error))?)
    }

    pub fn excerpt(&self, error: ParseError) -> Excerpt {
        let line = self
            .text
            .trim_start_matches('\u{feff}')
            .lines()
            .nth(error.line - 1)
            .unwrap_or_default();
        Excerpt {
            file: self.name.clone(),
            line: line.to_owned(),
            error,
        }
    }
}

/// A MIR file, read with the table of its target.
pub struct Input {
    pub source: Source,
    pub machine: Machine,
    pub module: Module,
    /// One for each function.
    pub lines: Vec<SourceLines>,
}

impl Input {
    /// `flags` is [`MachineArgs::machine`]; the file fills in what it leaves open.
    pub fn read(path: &Path, flags: &Machine) -> Result<Self> {
        let source = Source::read(path)?;
        let machine = flags.for_file(&source.text);
        let parsed = mirfuzz_ir::parse_with_lines(&source.text, machine.target());
        let (module, lines) = parsed.map_err(|error| source.excerpt(error))?;
        Ok(Self {
            source,
            machine,
            module,
            lines,
        })
    }
}

/// The files among `paths`, and those below its folders that `wanted` accepts, in name order.
pub fn files_in(paths: &[PathBuf], wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths {
        if path.is_dir() {
            all.extend(files::below(path)?.into_iter().filter(|file| wanted(file)));
        } else {
            all.push(path.clone());
        }
    }
    Ok(all)
}

/// A syntax error with the line that it is in.
#[derive(Debug)]
pub struct Excerpt {
    file: String,
    line: String,
    pub error: ParseError,
}

impl std::error::Error for Excerpt {}

impl fmt::Display for Excerpt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self
            .line
            .char_indices()
            .nth(self.error.column - 1)
            .map_or(self.line.len(), |(at, _)| at);
        let token = self.line[start..]
            .split([' ', ','])
            .next()
            .unwrap_or_default();
        let snippet = Snippet::source(&self.line)
            .path(&self.file)
            .line_start(self.error.line)
            .annotation(AnnotationKind::Primary.span(start..start + token.len()));
        let renderer = if crate::terminal::has_colour() {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        out.write_str(
            &renderer.render(&[Level::ERROR
                .primary_title(&self.error.message)
                .element(snippet)]),
        )
    }
}
