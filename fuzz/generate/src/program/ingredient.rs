//! What a program may contain, and how many programs in a hundred are allowed it.

use crate::dice::Dice;

macro_rules! ingredients {
    ($($(#[$doc:meta])* $variant:ident $name:literal $percent:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Ingredient { $($(#[$doc])* $variant),* }

        impl Ingredient {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            fn percent(self) -> usize {
                match self { $(Self::$variant => $percent),* }
            }
        }
    };
}

ingredients! {
    Vectors "vectors" 85,
    /// Of 3, 5, 6 or 12 lanes, or of one.
    OddVectors "odd-vectors" 25,
    /// Of 512 bits and more.
    WideVectors "wide-vectors" 35,
    /// Of 8 and 16 bits.
    NarrowElements "narrow-elements" 40,
    /// `i128`, and widths that no register has.
    WideIntegers "wide-integers" 25,
    Floats "floats" 25,
    Aggregates "aggregates" 15,
    /// As an operand, a lane of a constant or an element of a shuffle's mask.
    Poison "poison" 70,
    Undef "undef" 15,
    Freeze "freeze" 35,
    /// A variable is read where only some paths have assigned it.
    UndefinedPhis "undefined-phis" 50,
    Arithmetic "arithmetic" 75,
    /// Counts of bits, rotations, saturation, overflow, minima and reductions.
    BitTricks "bit-tricks" 35,
    Division "division" 12,
    Conversions "conversions" 55,
    Selects "selects" 45,
    /// A lane or an address that is chosen at run time.
    Indexing "indexing" 45,
    Volatile "volatile" 50,
    MaskedMemory "masked-memory" 10,
    /// Loads from what the program has stored, and stores that overlap.
    Aliasing "aliasing" 35,
    Branches "branches" 80,
    Loops "loops" 60,
    Irreducible "irreducible" 20,
    Switches "switches" 20,
    /// `break`, `continue` and early returns.
    Jumps "jumps" 30,
    Calls "calls" 18,
    /// With lifetimes.
    Allocas "allocas" 22,
    Atomics "atomics" 12,
    DebugRecords "debug-records" 12,
    InlineAssembly "inline-assembly" 28,
    /// Many values stay live to the end.
    Pressure "pressure" 20,
    /// Those of the target that take or give tuples of registers.
    Intrinsics "intrinsics" 45,
    /// Such as `optsize`.
    Attributes "attributes" 30,
}

#[derive(Clone, Copy)]
pub struct Ingredients(u64);

impl Ingredients {
    pub fn draw(dice: &mut Dice<'_, '_>) -> Self {
        let mut bits = 0;
        for some in Ingredient::ALL.chunks(crate::dice::RECORD_BYTES) {
            dice.next_record();
            for &ingredient in some {
                bits |= u64::from(dice.chance(ingredient.percent())) << ingredient as u32;
            }
        }
        Self(bits)
    }

    pub fn has(self, ingredient: Ingredient) -> bool {
        self.0 >> ingredient as u32 & 1 == 1
    }
}
