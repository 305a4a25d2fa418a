//! A processor with its embedded table.

use std::sync::OnceLock;

use mirfuzz_ir::Target;

pub struct Processor {
    /// Its table is `tables/NAME.table`.
    pub name: &'static str,
    pub triple: &'static str,
    pub cpu: &'static str,
    pub features: &'static str,
    /// Its table serves a machine whose architecture, CPU or one of whose features starts so.
    pub(crate) signs: &'static [&'static str],
    pub(crate) packed: &'static [u8],
    pub(crate) unpacked: &'static OnceLock<Target>,
}

/// `processor!(NAME, TRIPLE, CPU, FEATURES, SIGNS...)`.
macro_rules! processor {
    ($name:literal, $triple:literal, $cpu:literal, $features:literal $(, $sign:literal)*) => {{
        static UNPACKED: std::sync::OnceLock<mirfuzz_ir::Target> = std::sync::OnceLock::new();
        crate::Processor {
            name: $name,
            triple: $triple,
            cpu: $cpu,
            features: $features,
            signs: &[$($sign),*],
            packed: include_bytes!(concat!("../../tables/", $name, ".table")),
            unpacked: &UNPACKED,
        }
    }};
}
pub(crate) use processor;

impl Processor {
    /// Unpacked on first use.
    pub fn table(&self) -> &'static Target {
        self.unpacked.get_or_init(|| {
            Target::from_bytes(self.packed).expect("the embedded tables have the current format")
        })
    }
}
