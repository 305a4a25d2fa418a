//! What a program may contain, and how many programs in a hundred are allowed it.

use crate::dice::Dice;

macro_rules! ingredients {
    ($($(#[$doc:meta])* $variant:ident $percent:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Ingredient { $($(#[$doc])* $variant),* }

        impl Ingredient {
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];


            fn percent(self) -> usize {
                match self { $(Self::$variant => $percent),* }
            }
        }
    };
}

ingredients! {
    Vectors 85,
    /// Of 3, 5, 6 or 12 lanes, or of one.
    OddVectors 25,
    /// Of 512 bits and more.
    WideVectors 35,
    /// Of 8 and 16 bits.
    NarrowElements 40,
    /// `i128`, and widths that no register has.
    WideIntegers 25,
    /// Lanes that are no whole number of bytes. They never reach memory as they are.
    OddIntegers 20,
    Floats 25,
    Aggregates 15,
    /// As an operand, a lane of a constant or an element of a shuffle's mask.
    Poison 70,
    Undef 15,
    Freeze 35,
    /// A variable is read where only some paths have assigned it.
    UndefinedPhis 50,
    Arithmetic 75,
    /// Counts of bits, rotations, saturation, overflow, minima and reductions.
    BitTricks 35,
    /// Chains of operations that selectors match as a whole.
    Idioms 35,
    Division 12,
    Conversions 55,
    Selects 45,
    /// A lane or an address that is chosen at run time.
    Indexing 45,
    Volatile 50,
    MaskedMemory 10,
    /// Loads from what the program has stored, and stores that overlap.
    Aliasing 35,
    Branches 80,
    Loops 60,
    Irreducible 20,
    Switches 20,
    /// `break`, `continue` and early returns.
    Jumps 30,
    Calls 18,
    /// With lifetimes.
    Allocas 22,
    Atomics 12,
    DebugRecords 12,
    InlineAssembly 28,
    /// Many values stay live to the end.
    Pressure 20,
    /// Those of the target that take or give tuples of registers.
    Intrinsics 45,
    /// Such as `optsize`.
    Attributes 40,
    /// The program does little else than move partly defined vectors through PHIs, which is what the
    /// passes that track lanes get wrong most.
    LaneTraffic 40,
    /// Unless it has the last, the program does little else than compute with defined integers, so that
    /// any wrong bit shows.
    Twiddling 45,
    /// Unless it has one of the last two, the program mostly loads and stores neighbouring bytes.
    MemoryTraffic 35,
}

#[derive(Clone, Copy)]
pub struct Ingredients(u64);

impl Ingredients {
    pub fn draw(dice: &mut Dice<'_, '_>) -> Self {
        use Ingredient::*;
        let mut bits = 0;
        for some in Ingredient::ALL.chunks(crate::dice::RECORD_BYTES) {
            dice.next_record();
            for &ingredient in some {
                bits |= u64::from(dice.chance(ingredient.percent())) << ingredient as u32;
            }
        }
        let drawn = Self(bits);
        let themes = [LaneTraffic, Twiddling, MemoryTraffic];
        let Some(theme) = themes.into_iter().find(|&theme| drawn.has(theme)) else {
            return drawn;
        };
        dice.next_record();
        let mut keeps = |ingredient: Ingredient| match (theme, ingredient) {
            _ if themes.contains(&ingredient) => ingredient == theme,
            (LaneTraffic, Vectors | Poison | UndefinedPhis | Branches) => true,
            (LaneTraffic, Loops | WideVectors | Indexing | Volatile | Intrinsics) => {
                dice.chance(70)
            }
            (LaneTraffic, OddVectors | Freeze | Pressure | InlineAssembly | Irreducible) => {
                drawn.has(ingredient)
            }
            (Twiddling, Arithmetic | Conversions | Selects) => true,
            (Twiddling, BitTricks | NarrowElements) => dice.chance(70),
            (Twiddling, Vectors | OddIntegers | Division) => dice.chance(45),
            (Twiddling, OddVectors | WideIntegers) => drawn.has(ingredient),
            (MemoryTraffic, Aliasing | Arithmetic) => true,
            (MemoryTraffic, NarrowElements | Loops | Indexing | Conversions) => dice.chance(60),
            (MemoryTraffic, Vectors | Branches | Allocas | Pressure | Calls | Floats) => {
                drawn.has(ingredient) && dice.chance(70)
            }
            (_, Attributes) => drawn.has(ingredient),
            _ => drawn.has(ingredient) && dice.chance(30),
        };
        let kept = Ingredient::ALL.iter().filter(|&&one| keeps(one));
        Self(kept.fold(0, |bits, &ingredient| bits | 1 << ingredient as u32))
    }

    pub fn has(self, ingredient: Ingredient) -> bool {
        self.0 >> ingredient as u32 & 1 == 1
    }
}
