//! The registers that liveness does not track in one function.

use fixedbitset::FixedBitSet;

use crate::{Function, PhysReg, Target, Unit, Yaml};

/// Keys of `machineFunctionInfo` that name reserved registers.
const RESERVING_KEYS: [&str; 8] = [
    "scratchRSrcReg",
    "stackPtrOffsetReg",
    "frameOffsetReg",
    "scratchWaveOffsetReg",
    "sgprForEXECCopy",
    "longBranchReservedReg",
    "vgprForAGPRCopy",
    "wwmReservedRegs",
];

/// Reserved and constant registers: they ignore flags and live-in lists, and are never allocated.
///
/// MIR does not say whether a function has a frame pointer; see [`crate::target::RegInfo::frame_reserved`].
#[derive(Clone, Debug)]
pub struct Reserved {
    target: Option<&'static Target>,
    units: FixedBitSet,
}

impl Reserved {
    pub fn new(function: &Function) -> Self {
        let Some(target) = function.target() else {
            return Self {
                target: None,
                units: FixedBitSet::new(),
            };
        };
        let mut units = target.reserved_units().clone();
        let mut reserve = |text: &str| {
            let reg = text
                .strip_prefix('$')
                .and_then(|name| target.reg_named(name));
            units.extend(
                reg.into_iter()
                    .flat_map(|reg| target.units(reg))
                    .map(Unit::index),
            );
        };
        let info = function.properties.get("machineFunctionInfo");
        for (key, value) in info.and_then(Yaml::as_map).iter().flat_map(|map| &map.0) {
            if RESERVING_KEYS.contains(&key.as_str()) {
                value.for_each_text(&mut reserve);
            }
        }
        Self {
            target: Some(target),
            units,
        }
    }

    /// Whether any part of the register is reserved.
    #[inline]
    pub fn contains(&self, reg: PhysReg) -> bool {
        let info = self.target.and_then(|target| target.reg(reg));
        info.is_some_and(|info| {
            info.reserved || info.units.iter().any(|&(unit, _)| self.contains_unit(unit))
        })
    }

    #[inline]
    pub fn contains_unit(&self, unit: Unit) -> bool {
        self.units.contains(unit.index())
    }
}
