//! Builds terms in a normal form, so that the usual ways to spell a computation give one term.
//!
//! Constants fold. Shifts, extensions and masks by constants become concatenations. A constant in a
//! sum or an XOR moves to the outside. Operands that commute are sorted. No rule cancels a term
//! against itself if it may be undefined, since two undefined values need not be equal.

use super::terms::{Args, Head, Term, Terms};
use crate::program::ones;
use crate::rows::{Binary, Unary};

/// A mask with more runs of ones and zeros stays an AND.
const MAX_RUNS: u32 = 4;

impl Terms {
    /// The operands of a term that is this operation.
    pub fn operands(&self, term: Term, binary: Binary) -> Option<[Term; 2]> {
        (self.whole_head(term)? == Head::Binary(binary))
            .then(|| [self.args(term)[0], self.args(term)[1]])
    }

    /// The term as another one, added to or XORed with a constant.
    pub fn split(&self, term: Term, binary: Binary) -> (Term, u64) {
        let parts = self
            .operands(term, binary)
            .and_then(|[rest, constant]| Some((rest, self.value(constant)?)));
        parts.unwrap_or((term, 0))
    }

    /// An address as a base and an offset.
    pub fn based(&mut self, address: Term) -> (Term, u64) {
        match self.value(address) {
            Some(offset) => (self.constant(0, address.bits), offset),
            None => self.split(address, Binary::Add),
        }
    }

    pub fn with_constant(&mut self, binary: Binary, term: Term, constant: u64) -> Term {
        let constant = self.constant(constant, term.bits);
        self.binary(binary, term, constant)
    }

    pub fn not(&mut self, term: Term) -> Term {
        self.with_constant(Binary::Xor, term, u64::MAX)
    }

    pub fn sign_extend(&mut self, term: Term, bits: u8) -> Term {
        if bits <= term.bits {
            return self.slice(term, 0, bits);
        }
        let sign = self.slice(term, term.bits - 1, 1);
        let fill = self.fill(sign, bits - term.bits);
        self.concat(&[term, fill])
    }

    pub fn unary(&mut self, unary: Unary, term: Term) -> Term {
        match self.head(term) {
            Head::Undefined => term,
            Head::Constant(value) => {
                self.constant(unary.evaluate(term.bits.into(), value), term.bits)
            }
            _ => self.make(Head::Unary(unary), term.bits, &[term]),
        }
    }

    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        let (condition, inverted) = self.split(condition, Binary::Xor);
        let mut arms = if inverted == 1 { [no, yes] } else { [yes, no] };
        for (place, arm) in arms.iter_mut().enumerate() {
            if self.head(*arm) == Head::Select && self.args(*arm)[0] == condition {
                *arm = self.slice(self.args(*arm)[1 + place], arm.low, arm.bits);
            }
        }
        let [yes, no] = arms;
        match (self.head(condition), self.value(yes), self.value(no)) {
            (Head::Constant(truth), ..) => arms[usize::from(truth == 0)],
            _ if yes == no => yes,
            (Head::Undefined, ..) => Term::undefined(yes.bits),
            (_, Some(a @ (0 | 1)), Some(0 | 1)) => {
                let bit = self.with_constant(Binary::Xor, condition, a ^ 1);
                self.zero_extend(bit, yes.bits)
            }
            _ => self.make(Head::Select, yes.bits, &[condition, yes, no]),
        }
    }

    fn zero_extend(&mut self, term: Term, bits: u8) -> Term {
        if bits == term.bits {
            return term;
        }
        let zeros = self.constant(0, bits - term.bits);
        self.concat(&[term, zeros])
    }

    pub fn binary(&mut self, binary: Binary, mut a: Term, mut b: Term) -> Term {
        use Binary::*;
        let bits = if binary.is_test() { 1 } else { a.bits };
        let order = |this: &Self, term| (this.value(term).is_some(), term);
        if binary.commutes() && order(self, a) > order(self, b) {
            (a, b) = (b, a);
        }
        let is_strict = !matches!(
            binary,
            And | Or | ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight
        );
        let simpler = match (self.value(a), self.value(b)) {
            (Some(x), Some(y)) => Some(self.constant(binary.evaluate(a.bits.into(), x, y), bits)),
            _ if is_strict && (a.is_undefined() || b.is_undefined()) => Some(Term::undefined(bits)),
            (_, Some(constant)) => self.by_constant(binary, a, constant),
            (Some(constant), _) if matches!(binary, Below | Less) => {
                self.exceeds(binary, b, constant)
            }
            _ => self.of_two(binary, a, b),
        };
        simpler.unwrap_or_else(|| self.make(Head::Binary(binary), bits, &[a, b]))
    }

    fn by_constant(&mut self, binary: Binary, a: Term, constant: u64) -> Option<Term> {
        use Binary::*;
        let (bits, amount) = (a.bits, constant.min(a.bits.into()) as u8);
        Some(match (binary, constant) {
            (Add | Sub | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned | RotateRight, 0) => {
                a
            }
            (Below | AddOverflows | SubOverflows, 0) => self.constant(0, 1),
            (Less, 0) => self.slice(a, bits - 1, 1),
            (Below, 1) => self.with_constant(Equal, a, 0),
            (Sub, _) => self.with_constant(Add, a, constant.wrapping_neg()),
            (Add | Xor, _) => {
                let (rest, inner) = Some(self.split(a, binary)).filter(|it| it.1 != 0)?;
                self.with_constant(binary, rest, binary.evaluate(bits.into(), inner, constant))
            }
            (Mul, _) if constant.is_power_of_two() => {
                self.with_constant(ShiftLeft, a, constant.ilog2().into())
            }
            (ShiftLeft | ShiftRight, _) if amount == bits => self.constant(0, bits),
            (ShiftLeft, _) => {
                let parts = [self.constant(0, amount), self.slice(a, 0, bits - amount)];
                self.concat(&parts)
            }
            (ShiftRight, _) => {
                let rest = self.slice(a, amount, bits - amount);
                self.zero_extend(rest, bits)
            }
            (ShiftRightSigned, _) => {
                let amount = amount.min(bits - 1);
                let rest = self.slice(a, amount, bits - amount);
                self.sign_extend(rest, bits)
            }
            (RotateRight, _) => {
                let amount = Some((constant % u64::from(bits)) as u8).filter(|&it| it > 0)?;
                let parts = [
                    self.slice(a, amount, bits - amount),
                    self.slice(a, 0, amount),
                ];
                self.concat(&parts)
            }
            (And, _) => self.masked(a, constant, 0)?,
            (Or, _) => self.masked(a, !constant & ones(bits), u64::MAX)?,
            (Equal, _) => self.equals(a, constant)?,
            _ => return None,
        })
    }

    /// A term exceeds a constant unless it is less than the next.
    fn exceeds(&mut self, order: Binary, term: Term, constant: u64) -> Option<Term> {
        let largest = ones(term.bits) >> u8::from(order == Binary::Less);
        (constant != largest).then_some(())?;
        let is_less = self.with_constant(order, term, constant.wrapping_add(1));
        Some(self.not(is_less))
    }

    /// The comparison that a condition code spells with two flags.
    fn of_flags(&mut self, binary: Binary, flag: Term, other: Term) -> Option<Term> {
        use Binary::*;
        if binary == Xor {
            let [x, y] = match (
                self.operands(flag, SubOverflows),
                self.operands(flag, AddOverflows),
            ) {
                (Some(operands), _) => operands,
                (_, Some([x, y])) => {
                    let negated = self
                        .value(y)
                        .filter(|&it| it != 1 << (y.bits - 1))?
                        .wrapping_neg();
                    [x, self.constant(negated, y.bits)]
                }
                _ => return None,
            };
            let difference = self.binary(Sub, x, y);
            return (self.slice(difference, x.bits - 1, 1) == other)
                .then(|| self.binary(Less, x, y));
        }
        // "Less or equal", or its inverse, which is spelt with inverted flags.
        let inverts = u64::from(binary == And);
        let [(flag, first), (other, second)] = [flag, other].map(|it| self.split(it, Xor));
        ([first, second] == [inverts; 2]).then_some(())?;
        let (order, [x, y]) = [Below, Less]
            .into_iter()
            .find_map(|it| Some((it, self.operands(flag, it)?)))?;
        (self.binary(Equal, x, y) == other).then_some(())?;
        let is_greater = self.binary(order, y, x);
        Some(self.with_constant(Xor, is_greater, inverts ^ 1))
    }

    /// The bits of `kept` from the term, and the others from `background`.
    fn masked(&mut self, term: Term, kept: u64, background: u64) -> Option<Term> {
        let edges = (kept ^ kept >> 1) & ones(term.bits) >> 1;
        (edges.count_ones() < MAX_RUNS).then_some(())?;
        let (mut parts, mut low) = (Args::new(), 0);
        while low < term.bits {
            let bits = ((edges >> low).trailing_zeros() as u8 + 1).min(term.bits - low);
            parts.push(match kept >> low & 1 {
                1 => self.slice(term, low, bits),
                _ => self.constant(background, bits),
            });
            low += bits;
        }
        Some(self.concat(&parts))
    }

    fn equals(&mut self, a: Term, constant: u64) -> Option<Term> {
        use Binary::*;
        if a.bits == 1 {
            return Some(self.with_constant(Xor, a, constant ^ 1));
        }
        for (binary, inverse) in [(Add, Sub), (Xor, Xor)] {
            if let (rest, inner @ 1..) = self.split(a, binary) {
                return Some(self.with_constant(
                    Equal,
                    rest,
                    inverse.evaluate(a.bits.into(), constant, inner),
                ));
            }
        }
        if let (Some([x, y]), 0) = (self.operands(a, Sub).or(self.operands(a, Xor)), constant) {
            return Some(self.binary(Equal, x, y));
        }
        // Constant parts decide it, or drop out.
        let (mut rest, mut wanted, mut low, mut width) = (Args::new(), 0, 0, 0);
        for part in self.parts(a) {
            let expected = constant >> low & ones(part.bits);
            match self.value(part) {
                Some(value) if value != expected => return Some(self.constant(0, 1)),
                Some(_) => {}
                None => {
                    (wanted, width) = (wanted | expected << width, width + part.bits);
                    rest.push(part);
                }
            }
            low += part.bits;
        }
        (width < a.bits).then(|| {
            let rest = self.concat(&rest);
            self.with_constant(Equal, rest, wanted)
        })
    }

    fn of_two(&mut self, binary: Binary, a: Term, b: Term) -> Option<Term> {
        use Binary::*;
        if a == b {
            match binary {
                And | Or => return Some(a),
                _ if self.has_gaps(a) => {}
                Add => return Some(self.with_constant(ShiftLeft, a, 1)),
                Sub | Xor => return Some(self.constant(0, a.bits)),
                Equal => return Some(Term::TRUE),
                Below | Less | SubOverflows => return Some(self.constant(0, 1)),
                _ => {}
            }
        }
        if a.bits == 1
            && matches!(binary, And | Or | Xor)
            && let Some(test) = self
                .of_flags(binary, a, b)
                .or_else(|| self.of_flags(binary, b, a))
        {
            return Some(test);
        }
        match binary {
            Add | Sub | Xor => {
                let outer = if binary == Xor { Xor } else { Add };
                let [(x, first), (y, second)] = [a, b].map(|it| self.split(it, outer));
                if first != 0 || second != 0 {
                    let rest = self.binary(binary, x, y);
                    return Some(self.with_constant(
                        outer,
                        rest,
                        binary.evaluate(a.bits.into(), first, second),
                    ));
                }
                (binary != Sub).then(|| self.interleaved(a, b))?
            }
            // Lowered control flow drops such operations on masks.
            And | Or => {
                let absorbs = |outer: Term, other: Term| match self.whole_head(outer) {
                    Some(Head::Ballot) => binary == And && self.args(outer)[1] == other,
                    _ => self
                        .operands(outer, binary)
                        .is_some_and(|inner| inner.contains(&other)),
                };
                let found = [(a, b), (b, a)]
                    .into_iter()
                    .find(|it| !it.1.is_undefined() && absorbs(it.0, it.1));
                found
                    .map(|it| it.0)
                    .or_else(|| (binary == Or).then(|| self.interleaved(a, b))?)
            }
            _ => None,
        }
    }

    /// The sum of two concatenations of which one is zero wherever the other may not be.
    fn interleaved(&mut self, a: Term, b: Term) -> Option<Term> {
        let [zeros, others] = [a, b].map(|term| {
            let parts = self
                .args(term)
                .iter()
                .rev()
                .filter(|_| self.head(term) == Head::Concat);
            parts.fold(0u64, |high, &it| {
                high << it.bits
                    | if self.value(it) == Some(0) {
                        ones(it.bits)
                    } else {
                        0
                    }
            })
        });
        (zeros | others == ones(a.bits)).then_some(())?;
        let (mut parts, mut low) = (Args::new(), 0);
        for part in self.parts(a) {
            parts.push(if self.value(part) == Some(0) {
                self.slice(b, low, part.bits)
            } else {
                part
            });
            low += part.bits;
        }
        Some(self.concat(&parts))
    }

    /// A part of a result, as the result of the parts that it depends on.
    pub fn narrowed(&mut self, term: Term) -> Term {
        use Binary::*;
        let (args, top) = (Args::from(self.args(term)), term.low + term.bits);
        match self.head(term) {
            Head::Fill => match self.narrowed(args[0]) {
                bit if self.whole(bit) != bit => term,
                bit => match (self.head(bit), Args::from(self.args(bit))) {
                    (Head::Binary(binary @ (And | Or | Xor)), bits) => {
                        let [a, b] = [0, 1].map(|index| self.fill(bits[index], term.bits));
                        self.binary(binary, a, b)
                    }
                    _ => term,
                },
            },
            _ if self.whole(term) == term => term,
            Head::Binary(binary @ (And | Or | Xor)) => {
                let [a, b] = [0, 1].map(|index| self.slice(args[index], term.low, term.bits));
                self.binary(binary, a, b)
            }
            Head::Binary(binary @ (Add | Sub | Mul)) if top < self.whole(term).bits => {
                let [a, b] = [0, 1].map(|index| self.slice(args[index], 0, top));
                let result = self.binary(binary, a, b);
                self.slice(result, term.low, term.bits)
            }
            head @ (Head::Select | Head::Masked) => {
                let [yes, no] = [1, 2].map(|index| self.slice(args[index], term.low, term.bits));
                self.rebuilt(head, term.bits, &[args[0], yes, no])
            }
            _ => term,
        }
    }

    /// The term for a head and its arguments, in normal form.
    pub fn rebuilt(&mut self, head: Head, bits: u8, args: &[Term]) -> Term {
        match (head, args) {
            (Head::Concat, _) => self.concat(args),
            (Head::Fill, &[bit]) => self.fill(bit, bits),
            (Head::Unary(unary), &[term]) => self.unary(unary, term),
            (Head::Binary(binary), &[a, b]) => self.binary(binary, a, b),
            (Head::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Head::Masked, &[mask, new, old]) => {
                let old = match self.whole_head(old) {
                    Some(Head::Masked) if self.args(old)[0] == mask => self.args(old)[2],
                    _ => old,
                };
                if new == old {
                    new
                } else {
                    self.make(head, bits, &[mask, new, old])
                }
            }
            (Head::Ballot, &[truth, mask])
                if bits == 64
                    && self
                        .parts(mask)
                        .last()
                        .is_some_and(|&it| it.bits >= 32 && self.value(it) == Some(0)) =>
            {
                let low = self.slice(mask, 0, 32);
                let votes = self.make(head, 32, &[truth, low]);
                self.zero_extend(votes, 64)
            }
            (Head::ReadLane(lane), &[mut table]) => {
                while let Some(Head::WriteLane(written)) = self.whole_head(table) {
                    if written == lane {
                        return self.args(table)[0];
                    }
                    table = self.args(table)[1];
                }
                match table.is_undefined() {
                    true => table,
                    false => self.make(head, bits, &[table]),
                }
            }
            (Head::ThreadBit, &[mask])
                if self
                    .value(mask)
                    .is_some_and(|it| it == 0 || it == ones(mask.bits)) =>
            {
                self.slice(mask, 0, 1)
            }
            (Head::Ballot, &[truth, mask]) if self.value(truth).is_some() => {
                let all = self.fill(truth, bits);
                self.binary(Binary::And, mask, all)
            }
            (Head::Scramble | Head::ThreadBit | Head::FirstActive, &[first, ..])
                if first.is_undefined() =>
            {
                Term::undefined(bits)
            }
            (Head::Operation { symmetric, .. }, _) if symmetric != 0 => {
                let places = || {
                    (0..u16::BITS as usize)
                        .filter(|it| symmetric >> it & 1 == 1)
                        .map(|it| it + 2)
                };
                let (mut args, mut sorted) = (
                    Args::from(args),
                    places().map(|it| args[it]).collect::<Args>(),
                );
                sorted.sort_unstable();
                places()
                    .zip(sorted)
                    .for_each(|(place, term)| args[place] = term);
                self.make(head, bits, &args)
            }
            _ => self.make(head, bits, args),
        }
    }
}
