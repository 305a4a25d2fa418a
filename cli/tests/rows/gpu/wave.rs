//! Runs a machine function for a few threads of a wave, by its rows alone.

use std::collections::BTreeMap;

use mirfuzz_ir::{BlockId, Function, Inst, Operand, PhysReg, Reg, RegOperand, SubRegIdx, VReg};
use mirfuzz_meaning::rows::{Above, Control, Flag, Meaning, Space};

use super::cases::MARK;
use super::host::{BUFFER, Buffers, Inputs, THREADS};
use crate::evaluate::{Bits, State, Values, bits_of, bits_of_bytes, number_of};

/// The buffers cross a multiple of 2^32, so that addresses need their carries.
const MEMORY: u64 = 0x7_ffff_fe00;
/// Where `%k` points: a copy of the buffers that nothing writes.
const CONSTANTS: u64 = 0x12_0000_1000;
/// The address of `%mark`.
const CALLEE: u64 = 0x34_0000_5600;
/// Where the buffers appear in LDS.
const LOCAL: u64 = 0x2000;
/// The start of the frame in each thread's stack.
const FRAME: u64 = 0x400;

/// Sixteen bits of a register. A physical one is named by its place in the register file.
type Half = (Reg, u32);

pub struct Wave<'a> {
    function: &'a Function,
    inputs: &'a Inputs,
    places: [u32; THREADS],
    registers: BTreeMap<Half, [[Option<bool>; 16]; THREADS]>,
    stored: BTreeMap<(u64, Option<usize>), Bits>,
    active: [bool; THREADS],
    inst: Option<&'a Inst>,
}

/// A byte of memory, with its thread if it is private.
fn place(space: Space, address: u64, thread: usize) -> (u64, Option<usize>) {
    match space {
        Space::Global | Space::Flat => (address, None),
        Space::Local => (address.wrapping_sub(LOCAL).wrapping_add(MEMORY), None),
        Space::Private => (address, Some(thread)),
    }
}

impl<'a> Wave<'a> {
    pub fn new(function: &'a Function, inputs: &'a Inputs) -> Self {
        let cpu = &function.target().unwrap().table().cpu;
        let size = if cpu.starts_with("gfx9") { 64 } else { 32 };
        let places = [0, 1, 2, 15, size / 2, size - 3, size - 2, size - 1];
        let mut wave = Self {
            function,
            inputs,
            places,
            registers: BTreeMap::new(),
            stored: BTreeMap::new(),
            active: [true; THREADS],
            inst: None,
        };
        // The arguments, by the calling convention. A stack pointer for buffers counts whole waves.
        let scale = if cpu == "gfx900" { 64 } else { 1 };
        let scalar_places = if scale == 64 {
            [16, 18, 20, 22, 24, 26]
        } else {
            [0, 2, 16, 18, 20, 22]
        };
        for thread in 0..THREADS {
            let own = MEMORY + (thread * BUFFER) as u64;
            let vectors =
                inputs.divergent[thread]
                    .into_iter()
                    .chain([own, own, own - MEMORY + LOCAL]);
            let scalars = inputs
                .uniform
                .into_iter()
                .chain([MEMORY, CONSTANTS, CALLEE]);
            let pair = |file, n: usize| format!("{file}{n}_{file}{}", n + 1);
            let named = (vectors.zip((0..).step_by(2).map(|n| pair("vgpr", n))))
                .chain(scalars.zip(scalar_places.map(|n| pair("sgpr", n))))
                .chain([
                    (places.iter().map(|at| 1 << at).sum(), "exec".into()),
                    (FRAME * scale, "sgpr32".into()),
                ]);
            for (value, name) in named {
                wave.put(
                    &wave.halves(&wave.named(&name)),
                    thread,
                    &bits_of(value, 64),
                );
            }
        }
        wave
    }

    fn named(&self, name: &str) -> RegOperand {
        RegOperand::read(self.function.names.reg_named(name).unwrap())
    }

    fn range_of(&self, sub: Option<SubRegIdx>, bits: u32) -> std::ops::Range<u32> {
        let info = sub.map(|sub| &self.function.target().unwrap().sub_regs()[sub]);
        let (start, bits) =
            info.map_or((0, bits), |info| (info.offset.unwrap(), info.bits.unwrap()));
        start / 16..(start + bits).div_ceil(16)
    }

    fn halves(&self, operand: &RegOperand) -> Vec<Half> {
        let target = self.function.target().unwrap();
        match operand.reg {
            Reg::Phys(reg) if target.regs()[reg].sub_regs.is_empty() => vec![(operand.reg, 0)],
            Reg::Phys(reg) => {
                let parts = target.regs()[reg].sub_regs.iter();
                let mut leaves: Vec<_> = parts
                    .filter(|part| target.regs()[part.1].sub_regs.is_empty())
                    .collect();
                leaves.sort_by_key(|part| target.sub_regs()[part.0].offset);
                leaves.iter().map(|part| (part.1.into(), 0)).collect()
            }
            Reg::Virt(vreg) => {
                let bits = target.classes()[self.function.vregs[vreg].class.unwrap()].bits;
                self.range_of(operand.sub, bits)
                    .map(|half| (operand.reg, half))
                    .collect()
            }
            Reg::None => Vec::new(),
        }
    }

    fn is_vector(&self, operand: &RegOperand) -> bool {
        let target = self.function.target().unwrap();
        let member = |vreg: VReg| {
            target.classes()[self.function.vregs[vreg].class?]
                .regs
                .first()
                .copied()
        };
        let reg = operand.reg.phys().or_else(|| member(operand.reg.virt()?));
        reg.is_some_and(|reg| {
            ["vgpr", "agpr"]
                .iter()
                .any(|file| target.regs()[reg].name.starts_with(file))
        })
    }

    fn get(&self, operand: &RegOperand, thread: usize) -> Bits {
        let half = |half| {
            self.registers
                .get(&half)
                .map_or([None; 16], |all| all[thread])
        };
        self.halves(operand).into_iter().flat_map(half).collect()
    }

    fn put(&mut self, halves: &[Half], thread: usize, value: &[Option<bool>]) {
        for (&half, bits) in halves.iter().zip(value.chunks(16)) {
            self.registers.entry(half).or_default()[thread] =
                std::array::from_fn(|at| *bits.get(at)?);
        }
    }

    fn write(&mut self, operand: &RegOperand, value: impl Fn(usize) -> Bits) {
        let (halves, vector) = (self.halves(operand), self.is_vector(operand));
        for thread in 0..THREADS {
            if self.active[thread] || !vector {
                self.put(&halves, thread, &value(thread));
            }
        }
    }

    /// The opcodes that are LLVM's own. `None` for one that this does not know.
    fn generic(&mut self, inst: &Inst) -> Option<()> {
        let mut parts = Vec::new();
        match self.function.names.opcode(inst.opcode) {
            "IMPLICIT_DEF" | "KILL" | "BUNDLE" | "INLINEASM" | "CFI_INSTRUCTION" => {}
            "ADJCALLSTACKDOWN" | "ADJCALLSTACKUP" => {}
            "COPY" => {
                // To or from `$scc` or a mask of one bit, it converts.
                let (to, from) = inst.as_copy()?;
                (self.halves(&to).len() == self.halves(&from).len()).then_some(())?;
                parts.push((to, from));
            }
            "REG_SEQUENCE" => {
                for pair in inst.operands[1..].chunks_exact(2) {
                    parts.push((
                        inst.reg(0)?.with_sub(pair[1].as_sub_reg_idx()?),
                        *pair[0].as_reg()?,
                    ));
                }
            }
            _ => return None,
        }
        for (to, from) in parts {
            let values: Vec<Bits> = (0..THREADS).map(|thread| self.get(&from, thread)).collect();
            self.write(&to, |thread| values[thread].clone());
        }
        Some(())
    }

    /// Gives where control goes; `None` if that is undefined.
    fn apply(&mut self, inst: &'a Inst, meaning: &Meaning) -> Option<Control> {
        self.inst = Some(inst);
        let values = Values::of(meaning, self);
        if !values.passes_guard(meaning)? {
            return Some(Control::Next);
        }
        for write in &meaning.writes {
            assert!(write.above == Above::Kept || meaning.values[write.value].bits == 1);
            self.write(inst.reg(write.operand)?, |thread| {
                values.bits(write.value, thread).to_vec()
            });
        }
        for store in &meaning.stores {
            for thread in (0..THREADS).filter(|&thread| self.active[thread]) {
                let bytes = values.bits(store.value, thread).chunks(8);
                for (address, byte) in (values.number(store.address, thread)?..).zip(bytes) {
                    self.stored
                        .insert(place(store.space, address, thread), byte.to_vec());
                }
            }
        }
        if let Control::Call(target) | Control::TailCall(target) = meaning.control {
            for thread in
                (0..THREADS).filter(|&thread| values.number(target, thread) == Some(CALLEE))
            {
                let buffer = number_of(&self.get(&self.named("vgpr0_vgpr1"), thread))?;
                self.stored.insert((buffer, None), bits_of(MARK.into(), 8));
            }
        }
        Some(meaning.control)
    }

    /// Gives the buffers at the return, and adds the opcodes whose rows took part to `used`.
    /// `None` if an instruction has no meaning here, or control depends on what is undefined.
    pub fn run(
        mut self,
        meaning_of: &impl Fn(&Function, &Inst) -> Option<Meaning>,
        used: &mut Vec<&'a str>,
    ) -> Option<Buffers> {
        let (function, exec) = (self.function, self.named("exec"));
        let mut block = BlockId::new(0);
        'blocks: loop {
            for inst in &function.blocks.get(block)?.insts {
                let mask = self.get(&exec, 0);
                for (active, &place) in self.active.iter_mut().zip(&self.places) {
                    *active = mask[place as usize]?;
                }
                let Some(meaning) = meaning_of(function, inst) else {
                    self.generic(inst)?;
                    continue;
                };
                used.push(function.names.opcode(inst.opcode));
                match self.apply(inst, &meaning)? {
                    Control::Jump(target) => {
                        block = target;
                        continue 'blocks;
                    }
                    Control::Return(_) | Control::TailCall(_) => break 'blocks,
                    _ => {}
                }
            }
            block += 1;
        }
        let mut buffers: Vec<_> = self.inputs.memory.iter().copied().map(Some).collect();
        for ((address, _), byte) in self.stored.iter().filter(|stored| stored.0.1.is_none()) {
            // A stray store makes the answer wrong.
            let place = (address.wrapping_sub(MEMORY) as usize).min(buffers.len() - 1);
            buffers[place] = number_of(byte).map(|byte| byte as u8);
        }
        Some(buffers)
    }
}

impl State for Wave<'_> {
    fn threads(&self) -> &[u32] {
        &self.places
    }

    fn is_active(&self, thread: usize) -> bool {
        self.active[thread]
    }

    fn operand(&self, index: usize, thread: usize) -> Bits {
        self.get(self.inst.unwrap().reg(index).unwrap(), thread)
    }

    fn register(&self, reg: PhysReg) -> Bits {
        self.get(&RegOperand::read(reg), 0)
    }

    fn flag(&self, _: Flag) -> bool {
        unreachable!("AMDGPU has no flags")
    }

    /// No case has more than one stack object.
    fn address(&self, _: &Operand) -> u64 {
        FRAME
    }

    fn byte(&self, space: Space, address: u64, thread: usize) -> Bits {
        let (address, owner) = place(space, address, thread);
        let initial = |start: u64| self.inputs.memory.get(address.checked_sub(start)? as usize);
        let initial = || Some(bits_of_bytes(&[*initial(MEMORY).or(initial(CONSTANTS))?]));
        self.stored
            .get(&(address, owner))
            .cloned()
            .or_else(initial)
            .unwrap_or(vec![None; 8])
    }
}
