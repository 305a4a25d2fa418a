//! What a function's source did not say of it.

bitflags::bitflags! {
    /// MIR says everything, and a pass dump does not. Where a fact is missing, the function holds
    /// the reading that allows a pass the least, and one of these marks.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Unknown: u8 {
        /// A stack object without a `type` may be a spill slot.
        const SPILL_SLOTS = 1;
        /// A fixed stack object may be immutable.
        const IMMUTABLE_OBJECTS = 1 << 1;
        /// There may be a prologue, and any callee-saved register may be one that it leaves alone.
        const SAVED_REGISTERS = 1 << 2;
        /// `frameInfo` and `machineFunctionInfo` are missing, with the registers that they reserve.
        const RESERVED_REGISTERS = 1 << 3;
        /// A register mask was cut short, and has a name that no table knows.
        const REGISTER_MASKS = 1 << 4;
    }
}

impl Unknown {
    /// The reason of a verdict that depends on the first of these facts.
    pub fn reason(self) -> &'static str {
        match self.iter().next() {
            Some(Self::SPILL_SLOTS) => "dump-lacks-spill-slots",
            Some(Self::IMMUTABLE_OBJECTS) => "dump-lacks-immutable-objects",
            Some(Self::SAVED_REGISTERS) => "dump-lacks-saved-registers",
            Some(Self::RESERVED_REGISTERS) => "dump-lacks-reserved-registers",
            _ => "dump-lacks-register-masks",
        }
    }
}
