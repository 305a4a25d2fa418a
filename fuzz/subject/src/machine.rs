//! The processor that a file is meant for.

use mirfuzz_ir::Target;
use mirfuzz_target::Arch;

use super::RunLine;

/// What llc's `-mtriple`, `-march`, `-mcpu` and `-mattr` say. An empty text is not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub triple: String,
    pub march: String,
    pub cpu: String,
    pub features: String,
    /// An imported table, used in place of the embedded one.
    pub table: Option<&'static Target>,
}

impl Machine {
    /// The processor that `target` describes.
    pub fn of_table(target: &'static Target) -> Self {
        let table = target.table();
        Self {
            triple: table.triple.clone(),
            march: String::new(),
            cpu: table.cpu.clone(),
            features: table.features.clone(),
            table: Some(target),
        }
    }

    /// The processor that the generator writes for.
    pub fn for_arch(arch: Arch) -> Self {
        Self::of_table(arch.target())
    }

    /// Fills what these flags leave open from the first RUN line of `text`, else from its embedded
    /// IR, else from the imported table.
    pub fn for_file(&self, text: &str) -> Self {
        let by_run_line = RunLine::all(text)
            .into_iter()
            .next()
            .map(|line| line.machine);
        self.or(&by_run_line.unwrap_or_default()).or_embedded(text)
    }

    /// Fills a missing triple from the embedded IR of `text`, else from the imported table.
    pub fn or_embedded(mut self, text: &str) -> Self {
        if !self.is_known() {
            self.triple = mirfuzz_ir::embedded_triple(text)
                .unwrap_or_default()
                .to_owned();
        }
        match self.table {
            Some(table) if !self.is_known() => self.or(&Self::of_table(table)),
            _ => self,
        }
    }

    /// Fills what is not given from `other`, unless that is for another back end.
    pub fn or(&self, other: &Self) -> Self {
        let same_back_end = match (self.arch(), other.arch()) {
            (None, None) => self.architecture() == other.architecture(),
            (ours, theirs) => ours == theirs,
        };
        if self.is_known() && other.is_known() && !same_back_end {
            return self.clone();
        }
        let either =
            |ours: &String, theirs: &String| if ours.is_empty() { theirs } else { ours }.clone();
        let named = if self.is_known() { self } else { other };
        Self {
            triple: named.triple.clone(),
            march: named.march.clone(),
            cpu: either(&self.cpu, &other.cpu),
            features: either(&self.features, &other.features),
            table: self.table.or(other.table),
        }
    }

    /// Whether anything names a back end.
    pub fn is_known(&self) -> bool {
        !self.architecture().is_empty()
    }

    /// `-march`, or the first part of the triple.
    fn architecture(&self) -> &str {
        match self.march.as_str() {
            "" => self.triple.split('-').next().unwrap_or_default(),
            "x86-64" => "x86_64",
            "x86" => "i386",
            march => march,
        }
    }

    pub fn arch(&self) -> Option<Arch> {
        Arch::for_triple(self.architecture())
    }

    /// The imported table, else that of the most similar processor of this machine's back end.
    pub fn target(&self) -> Option<&'static Target> {
        self.table.or_else(|| {
            let processor = self
                .arch()?
                .processor(self.architecture(), &self.cpu, &self.features);
            Some(processor.table())
        })
    }

    /// Whether the table was made for this very processor, and not just for its back end.
    pub fn matches_table(&self) -> bool {
        let Some(table) = self.target().map(Self::of_table) else {
            return false;
        };
        let enabled = |feature: &str| table.features.split(',').any(|known| known == feature);
        self.instruction_set() == table.instruction_set()
            && (self.cpu == table.cpu || [&self.cpu, &table.cpu].iter().all(|cpu| is_generic(cpu)))
            && self
                .features
                .split(',')
                .all(|feature| feature.is_empty() || enabled(feature))
    }

    fn instruction_set(&self) -> &str {
        match self.architecture() {
            "arm64" => "aarch64",
            "amd64" => "x86_64",
            "thumbv7a" => "thumbv7",
            other => other,
        }
    }

    pub fn llc_args(&self) -> Vec<String> {
        let flags = [
            ("mtriple", &self.triple),
            ("march", &self.march),
            ("mcpu", &self.cpu),
            ("mattr", &self.features),
        ];
        let given = flags.into_iter().filter(|(_, value)| !value.is_empty());
        given
            .map(|(flag, value)| format!("-{flag}={value}"))
            .collect()
    }
}

fn is_generic(cpu: &str) -> bool {
    matches!(cpu, "" | "generic" | "x86-64" | "generic-rv64")
}
