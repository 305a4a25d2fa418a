//! The state before an instruction, and what its row predicts of the state after.

use std::ops::Range;

use mirfuzz_ir::{Operand, PhysReg};
use mirfuzz_meaning::rows::{Above, Control, Expr, Flag, Space, ValueId};
use mirfuzz_target::Arch;
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::instances::{Instance, precedes_allocation};
use super::machines::{ARENA, FLAGS, FUNCTION, GENERAL, LANDING, Machine, Piece};
use super::program::{LITERAL, Landing, Program};
use crate::evaluate::{Bits, State, Values, bits_of, bits_of_bytes, number_of};
use crate::numbers::random_word;

/// Stand for the addresses of the constant pool and the GOT, which only the tools know.
const POOL: u64 = 0xc5a3_9e60;
const GOT: u64 = POOL + 32;
/// The start of the arena, where a function may save registers.
const STACK: Range<usize> = ARENA.start..ARENA.start + 96;

pub struct Before<'a> {
    machine: &'a Machine,
    program: &'a Program<'a>,
    instance: &'a Instance,
    pub record: Vec<u8>,
}

/// What a row says of a record: the bits that `known` has.
pub struct Prediction {
    record: Vec<u8>,
    known: Vec<u8>,
}

/// A stock of words to fill records from.
pub fn random_words(rng: &mut ChaCha8Rng) -> Vec<u8> {
    (0..1 << 14)
        .flat_map(|_| random_word(rng).to_le_bytes())
        .collect()
}

impl<'a> Before<'a> {
    /// `None` if its addresses cannot be aimed at the arena, or control at the runner.
    pub fn draw(
        (machine, program): (&'a Machine, &'a Program),
        (number, instance): (usize, &'a Instance),
        stock: &[u8],
        rng: &mut ChaCha8Rng,
    ) -> Option<Self> {
        let start = 8 * rng.random_range(0..(stock.len() - ARENA.end) / 8);
        let record = stock[start..start + ARENA.end].to_vec();
        let mut before = Self {
            machine,
            program,
            instance,
            record,
        };
        before.set(FUNCTION..LANDING, number as u64);
        before.set(LANDING..FLAGS, 0);
        let flags = machine
            .flags
            .iter()
            .map(|&(_, at)| u64::from(rng.random::<bool>()) << at);
        before.set(FLAGS..FLAGS + 8, flags.sum());
        let inputs = before.inputs();
        if let ([first, .., last], true) = (&inputs[..], rng.random_ratio(1, 5)) {
            let bytes = first.bytes.len().min(last.bytes.len());
            before.record.copy_within(
                first.bytes.start..first.bytes.start + bytes,
                last.bytes.start,
            );
        }
        // RISC-V takes a narrow floating-point number only in a box of ones.
        for piece in inputs.iter().filter(|_| machine.arch == Arch::Riscv64) {
            before.record[piece.bytes.end..piece.top].fill(0xff);
        }
        if precedes_allocation(&instance.opcode) {
            before.set(before.stack_pointer(), program.arena + STACK.len() as u64);
        }
        before.aim_memory()?;
        before.aim_control()?;
        Some(before)
    }

    fn set(&mut self, bytes: Range<usize>, value: u64) {
        self.record[bytes.clone()].copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    }

    fn get(&self, bytes: Range<usize>) -> u64 {
        number_of(&bits_of_bytes(&self.record[bytes])).unwrap()
    }

    fn pieces(&self, reg: PhysReg) -> Vec<Piece> {
        (self.machine.locate)(&self.machine.table().regs()[reg].name).unwrap_or_default()
    }

    fn operand_pieces(&self, index: usize) -> Vec<Piece> {
        let reg = self
            .instance
            .inst
            .reg(index)
            .and_then(|operand| operand.reg.phys());
        reg.map_or(Vec::new(), |reg| self.pieces(reg))
    }

    fn stack_pointer(&self) -> Range<usize> {
        (self.machine.locate)(self.machine.stack_pointer)
            .unwrap()
            .remove(0)
            .bytes
    }

    /// The registers that the row reads.
    fn inputs(&self) -> Vec<Piece> {
        let pieces = self
            .instance
            .meaning
            .values
            .iter()
            .map(|value| match value.expr {
                Expr::Read(index) => self.operand_pieces(index),
                Expr::Register(reg) => self.pieces(reg),
                _ => Vec::new(),
            });
        pieces.flatten().collect()
    }

    fn value(&self, id: ValueId) -> Option<u64> {
        Values::of(&self.instance.meaning, self).number(id, 0)
    }

    fn in_record(&self, address: u64) -> Option<usize> {
        let offset = address.wrapping_sub(self.program.arena);
        (offset < ARENA.len() as u64).then(|| ARENA.start + offset as usize)
    }

    /// Changes one register so that the value becomes `wanted`.
    fn aim(&mut self, id: ValueId, wanted: u64) -> Option<()> {
        let missing = wanted.wrapping_sub(self.value(id)?);
        let mut general = self.inputs();
        general.retain(|piece| GENERAL.contains(&piece.bytes.start));
        let hits = |Piece { bytes, .. }| {
            let old = self.get(bytes.clone());
            self.set(bytes.clone(), old.wrapping_add(missing));
            let hit = self.value(id) == Some(wanted);
            if !hit {
                self.set(bytes, old);
            }
            hit
        };
        (missing == 0 || general.into_iter().any(hits)).then_some(())
    }

    fn aim_memory(&mut self) -> Option<()> {
        let meaning = &self.instance.meaning;
        let loads = meaning.values.iter().filter_map(|value| match value.expr {
            Expr::Load { address, .. } => Some(address),
            _ => None,
        });
        let addresses: Vec<_> = loads
            .chain(meaning.stores.iter().map(|store| store.address))
            .collect();
        let middle = self.program.arena + ARENA.len() as u64 / 2;
        let is_near =
            |address: u64| address.abs_diff(middle) <= 64 || [POOL, GOT].contains(&address);
        for (number, &address) in addresses.iter().enumerate() {
            let now = self.value(address)?;
            if !is_near(now) || number == 0 && now % 32 != 0 {
                self.aim(address, middle - 32 * u64::from(number > 0))?;
            }
        }
        addresses
            .iter()
            .all(|&address| self.value(address).is_some_and(is_near))
            .then_some(())
    }

    fn aim_control(&mut self) -> Option<()> {
        let (meaning, called) = (&self.instance.meaning, self.program.called);
        if self.machine.arch == Arch::X86_64 && meaning.control != Control::Next {
            self.set(self.stack_pointer(), self.program.arena + 8);
            self.set(ARENA.start + 8..ARENA.start + 16, called);
        }
        let (Control::IndirectJump(target)
        | Control::Call(target)
        | Control::TailCall(target)
        | Control::Return(Some(target))) = meaning.control
        else {
            return Some(());
        };
        if let Expr::Load { address, .. } = meaning.values[target].expr {
            let start = self.in_record(self.value(address)?)?;
            self.set(start..start + self.machine.word, called);
        }
        self.aim(target, called)
    }

    /// `None` if the row leaves every result undefined, as it does where a division traps.
    pub fn predict(&self) -> Option<Prediction> {
        let (meaning, inst) = (&self.instance.meaning, &self.instance.inst);
        let values = Values::of(meaning, self);
        let mut after = Prediction {
            record: self.record.clone(),
            known: vec![0xff; ARENA.end],
        };
        after.known[FUNCTION..GENERAL.start].fill(0);
        let mut flags: Vec<_> = self
            .machine
            .flags
            .iter()
            .map(|&(flag, _)| Some(self.flag(flag)))
            .collect();
        if precedes_allocation(&self.instance.opcode) {
            after.known[..STACK.end].fill(0);
            flags.fill(None);
        }
        let mut landing = Landing::Fell;
        if values.passes_guard(meaning)? {
            let is_undefined = |id| values.bits(id, 0).iter().all(Option::is_none);
            if !meaning.writes.is_empty()
                && meaning.writes.iter().all(|write| is_undefined(write.value))
            {
                return None;
            }
            // The judges take a def that the row does not explain as clobbered.
            for index in (0..inst.operands.len()).filter(|&index| !meaning.explains(index)) {
                if inst.reg(index).is_some_and(|operand| operand.is_def()) {
                    after.write(&self.operand_pieces(index), &[], Above::Undefined);
                }
            }
            for write in &meaning.writes {
                after.write(
                    &self.operand_pieces(write.operand),
                    values.bits(write.value, 0),
                    write.above,
                );
            }
            for store in &meaning.stores {
                let start = self.in_record(values.number(store.address, 0)?)?;
                after.put(8 * start, values.bits(store.value, 0));
            }
            for &(flag, value) in &meaning.flags {
                let place = self
                    .machine
                    .flags
                    .iter()
                    .position(|known| known.0 == flag)?;
                flags[place] = values.bits(value, 0)[0];
            }
            landing = self.leave(&mut after, &mut flags);
        }
        for (&(_, at), value) in self.machine.flags.iter().zip(flags) {
            after.put(8 * FLAGS + at as usize, &[value]);
        }
        after.put(8 * LANDING, &bits_of(landing as u64, 8));
        Some(after)
    }

    fn leave(&self, after: &mut Prediction, flags: &mut [Option<bool>]) -> Landing {
        let meaning = &self.instance.meaning;
        let popped = match meaning.control {
            Control::Next => return Landing::Fell,
            Control::Jump(_) => return Landing::Taken,
            // Only the target of a call is the row's to tell.
            Control::Call(_) | Control::TailCall(_) => {
                after.known.fill(0);
                flags.fill(None);
                0
            }
            Control::Return(None) => self.machine.word as u32,
            _ => meaning.pops,
        };
        if popped > 0 {
            let bytes = self.stack_pointer();
            let top = self.get(bytes.clone()) + u64::from(popped);
            after.put(8 * bytes.start, &bits_of(top, 8 * bytes.len() as u32));
        }
        Landing::Called
    }

    pub fn describe_inputs(&self) -> String {
        let hex = |piece: &Piece| hex(&self.record[piece.bytes.clone()]);
        let inputs: Vec<_> = self.inputs().iter().map(hex).collect();
        format!(
            "inputs {}, flags {:x}",
            inputs.join(" "),
            self.get(FLAGS..FLAGS + 8)
        )
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .rev()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

impl Prediction {
    fn put(&mut self, first_bit: usize, bits: &[Option<bool>]) {
        for (at, bit) in (first_bit..).zip(bits) {
            let replace = |byte: &mut u8, set: bool| {
                *byte = *byte & !(1 << (at % 8)) | u8::from(set) << (at % 8)
            };
            replace(&mut self.record[at / 8], *bit == Some(true));
            replace(&mut self.known[at / 8], bit.is_some());
        }
    }

    fn write(&mut self, pieces: &[Piece], mut value: &[Option<bool>], above: Above) {
        for piece in pieces {
            let share;
            (share, value) = value.split_at(value.len().min(8 * piece.bytes.len()));
            let mut bits = share.to_vec();
            if above != Above::Kept {
                let whole = 8 * (piece.top - piece.bytes.start);
                bits.resize(whole, (above == Above::Zero).then_some(false));
            }
            self.put(8 * piece.bytes.start, &bits);
        }
    }

    /// The first word in which the real record departs from it.
    pub fn difference(&self, real: &[u8]) -> Option<String> {
        let at = (0..real.len()).find(|&at| (real[at] ^ self.record[at]) & self.known[at] != 0)?;
        let word = |bytes: &[u8]| hex(&bytes[at & !7..(at & !7) + 8]);
        let (predicted, known, real) = (word(&self.record), word(&self.known), word(real));
        Some(format!(
            "byte {at} of the record is in {real}, not {predicted} under {known}"
        ))
    }
}

impl State for Before<'_> {
    fn operand(&self, index: usize, _: usize) -> Bits {
        self.register(self.instance.inst.reg(index).unwrap().reg.phys().unwrap())
    }

    fn register(&self, reg: PhysReg) -> Bits {
        let pieces = self.pieces(reg).into_iter();
        pieces
            .flat_map(|piece| bits_of_bytes(&self.record[piece.bytes]))
            .collect()
    }

    fn flag(&self, flag: Flag) -> bool {
        let &(_, at) = self
            .machine
            .flags
            .iter()
            .find(|known| known.0 == flag)
            .unwrap();
        self.get(FLAGS..FLAGS + 8) >> at & 1 == 1
    }

    fn address(&self, of: &Operand) -> u64 {
        match of {
            Operand::Text(name) if &**name == "@arena" => self.program.arena,
            Operand::Text(name) if &**name == "@called" => self.program.called,
            Operand::Text(name) if name.starts_with("%const") => POOL,
            _ => GOT,
        }
    }

    fn byte(&self, _: Space, address: u64, _: usize) -> Bits {
        let within = |start, word: u64| {
            word.to_le_bytes()
                .get(address.wrapping_sub(start) as usize)
                .copied()
        };
        let pooled = || within(POOL, LITERAL).or(within(GOT, self.program.arena));
        let byte = self
            .in_record(address)
            .map(|at| self.record[at])
            .or_else(pooled);
        byte.map_or(vec![None; 8], |byte| bits_of(byte.into(), 8))
    }
}
