//! The register classes of a palette, and which part of which fits where.

use mirfuzz_ir::target::ClassInfo;
use mirfuzz_ir::{ClassId, Function, LaneMask, PhysReg, RegMask, Reserved, SubRegIdx, Target};

use super::{Sketch, known};

/// A position in [`super::Palette::kinds`].
pub type KindId = usize;

/// How many registers of a class variables use after allocation. Few, so that they meet.
const WINDOW: usize = 14;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct KindSet(u64);

impl KindSet {
    pub fn contains(self, kind: KindId) -> bool {
        self.0 >> kind & 1 != 0
    }

    pub fn includes(self, other: Self) -> bool {
        other.0 & !self.0 == 0
    }

    pub fn insert(&mut self, kind: KindId) {
        self.0 |= 1 << kind;
    }
}

/// A register file.
#[derive(Clone, Copy)]
pub struct Bank {
    /// What the allocator has to give.
    pub bits: u32,
    /// Holds one value for each thread.
    pub per_thread: bool,
}

impl Bank {
    pub fn of(count: u32, bits: u32) -> Self {
        Self {
            bits: count * bits,
            per_thread: false,
        }
    }
}

/// Classes of one size between which a COPY is legal.
pub struct Family {
    /// The first includes the others. A class is as likely as it is often named.
    classes: &'static str,
    /// Prefixes of the indexes that may be written alone.
    parts: &'static str,
    /// Indexes whose registers the processor cannot write without clearing the rest.
    low_parts: &'static str,
    is_tuple: bool,
}

impl Family {
    pub fn plain(classes: &'static str) -> Self {
        Self {
            classes,
            parts: "",
            low_parts: "",
            is_tuple: false,
        }
    }

    /// A register that consists of its parts.
    pub fn tuple(classes: &'static str, parts: &'static str) -> Self {
        Self {
            parts,
            is_tuple: true,
            ..Self::plain(classes)
        }
    }

    pub fn nested(classes: &'static str, parts: &'static str, low_parts: &'static str) -> Self {
        Self {
            parts,
            low_parts,
            ..Self::plain(classes)
        }
    }
}

/// A whole register or one of its sub-registers.
#[derive(Clone, Copy)]
pub struct Part {
    pub sub: Option<SubRegIdx>,
    pub lanes: LaneMask,
    /// The largest kind of its size.
    pub general: KindId,
    /// The kinds of operand that it may stand for.
    pub fits: KindSet,
    pub clears_rest: bool,
}

/// A register class that variables can have.
pub struct Kind {
    name: &'static str,
    pub class: ClassId,
    pub bank: usize,
    pub bits: u32,
    pub is_tuple: bool,
    pub whole: Part,
    pub parts: Vec<Part>,
    /// For each kind of operand, the parts that fit it, or the whole.
    pub views: Vec<Vec<Part>>,
    /// The kinds inside this one, with repeats for the likelier.
    pub narrower: Vec<KindId>,
    pub regs: Vec<PhysReg>,
    /// Registers that survive a call.
    pub lasting_regs: Vec<PhysReg>,
}

impl Kind {
    pub fn is_wide(&self) -> bool {
        self.bits >= crate::scan::WIDE_BITS
    }
}

pub fn find(kinds: &[Kind], name: &str) -> Option<KindId> {
    kinds.iter().position(|kind| kind.name == name)
}

pub fn named(kinds: &[Kind], name: &str) -> KindId {
    known(find(kinds, name), name)
}

pub fn is_preserved(target: &Target, mask: Option<&RegMask>, reg: PhysReg) -> bool {
    let preserved = mask.and_then(|mask| target.preserved_regs(mask));
    preserved.is_some_and(|regs| regs.binary_search(&reg).is_ok())
}

struct Row<'a> {
    name: &'static str,
    class: ClassId,
    info: &'a ClassInfo,
    bank: usize,
    family: &'a Family,
}

pub fn resolve(
    sketch: &Sketch,
    blank: &Function,
    target: &Target,
    call_mask: Option<&RegMask>,
) -> Vec<Kind> {
    let mut rows: Vec<Row<'_>> = Vec::new();
    for (bank, (_, families)) in sketch.banks.iter().enumerate() {
        for family in families {
            for name in family.classes.split(' ') {
                let class = known(target.class_named(name), name);
                if rows.iter().all(|row| row.class != class) {
                    rows.push(Row {
                        name,
                        class,
                        info: &target.classes()[class],
                        bank,
                        family,
                    });
                }
            }
        }
    }
    let reserved = Reserved::new(blank);
    let avoided = sketch
        .avoided
        .split_whitespace()
        .map(|name| known(target.reg_named(name), name));
    let avoided: Vec<_> = avoided.collect();
    let is_usable = |&reg: &PhysReg| {
        !reserved.contains(reg)
            && !target.regs()[reg].frame_reserved
            && !avoided.iter().any(|&other| target.overlap(reg, other))
    };
    let kind = |(id, row): (KindId, &Row<'_>)| {
        let whole = known(part(&rows, row.class, None, row.info.lanes), row.name);
        let parts = parts(&rows, row, target);
        let view = |wanted| {
            [&whole]
                .into_iter()
                .chain(&parts)
                .filter(|p| p.fits.contains(wanted))
                .copied()
                .collect()
        };
        let siblings = row.family.classes.split(' ');
        let siblings = siblings.filter_map(|name| rows.iter().position(|row| row.name == name));
        let usable = row.info.allocation_order.iter().copied().filter(is_usable);
        let lasts = |&reg: &PhysReg| call_mask.is_none() || is_preserved(target, call_mask, reg);
        let mut lasting_regs: Vec<_> = usable.clone().filter(lasts).take(3 * WINDOW).collect();
        // Far from the arguments, which come first.
        lasting_regs.reverse();
        Kind {
            name: row.name,
            class: row.class,
            bank: row.bank,
            bits: row.info.bits,
            is_tuple: row.family.is_tuple,
            views: (0..rows.len()).map(view).collect(),
            narrower: siblings
                .filter(|&k| k == id || row.info.includes(rows[k].class))
                .collect(),
            regs: usable.take(WINDOW).collect(),
            lasting_regs,
            whole,
            parts,
        }
    };
    rows.iter().enumerate().map(kind).collect()
}

fn parts(rows: &[Row<'_>], row: &Row<'_>, target: &Target) -> Vec<Part> {
    let usable = |&(index, class): &(SubRegIdx, Option<ClassId>)| {
        let info = &target.sub_regs()[index];
        let clears_rest = row
            .family
            .low_parts
            .split_whitespace()
            .any(|name| info.name == name);
        let listed = row
            .family
            .parts
            .split_whitespace()
            .any(|prefix| info.name.starts_with(prefix));
        // An index through another, or to a high half, is not one that programs use.
        let is_plain = !info.name.contains("_then_") && !info.name.ends_with("_hi");
        let part = part(rows, class?, Some(index), info.lanes)?;
        (clears_rest || listed && is_plain).then_some(Part {
            clears_rest,
            ..part
        })
    };
    row.info.parts.iter().filter_map(usable).collect()
}

fn part(rows: &[Row<'_>], class: ClassId, sub: Option<SubRegIdx>, lanes: LaneMask) -> Option<Part> {
    let general = rows.iter().position(|row| row.info.includes(class))?;
    let mut fits = KindSet::default();
    (0..rows.len())
        .filter(|&id| rows[id].info.includes(class))
        .for_each(|id| fits.insert(id));
    Some(Part {
        sub,
        lanes,
        general,
        fits,
        clears_rest: false,
    })
}
