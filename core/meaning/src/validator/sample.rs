//! Compares two terms on sampled values, where the normal form does not know the identity.
//!
//! What both terms are made of counts as free, so the test is local and sharp. Samples cannot
//! show what happens on rare inputs. So they only count if each comparison that just one term has
//! was seen to come out both ways, and to have equal operands. So must a truth value itself.

use std::collections::BTreeMap;

use super::terms::{Head, Term, Terms};
use crate::program::{Cut, mix, ones};
use crate::rows::Binary;
use crate::share::Share;

const MAX_NODES: usize = 64;
const SAMPLES: u64 = 400;
const BOTH: u8 = 0b11;

struct Step {
    node: Term,
    is_free: bool,
    /// One bit for each outcome that must be seen: false, true, and equal operands or a zero.
    unseen: u8,
}

/// The nodes of both terms, arguments first. With `deep`, those that both have are opened too.
fn plan(terms: &Terms, pair: [Term; 2], deep: bool) -> Option<Vec<Step>> {
    let (mut pending, mut steps) = (BTreeMap::<u32, (Term, u8)>::new(), Vec::new());
    let reach = |pending: &mut BTreeMap<u32, (Term, u8)>, term: Term, sides: u8| {
        if !matches!(terms.head(term), Head::Constant(_) | Head::Undefined) {
            let node = if terms.head(term) == Head::Fill {
                Term { bits: 64, ..term }
            } else {
                terms.whole(term)
            };
            pending.entry(term.id).or_insert((node, 0)).1 |= sides;
        }
    };
    reach(&mut pending, pair[0], 1);
    reach(&mut pending, pair[1], 2);
    while let Some((_, (node, sides))) = pending.pop_last() {
        let is_plain = |part: &Term| {
            !matches!(
                terms.head(*part),
                Head::Constant(_) | Head::Fill | Head::Undefined
            )
        };
        let opens = match terms.head(node) {
            Head::Fill => true,
            Head::Concat => deep || sides != BOTH || !terms.args(node).iter().all(is_plain),
            Head::Unary(_) | Head::Binary(_) | Head::Select | Head::Ballot | Head::ThreadBit => {
                deep || sides != BOTH
            }
            Head::Operation { .. } | Head::List | Head::Among { .. } | Head::Masked => return None,
            _ => false,
        };
        let is_free = !opens || steps.len() >= MAX_NODES;
        // Two undefined values need not be equal, and one that only the second has is unknown.
        if is_free && terms.has_gaps(node) && sides == 2 {
            return None;
        }
        let unseen = match terms.head(node) {
            _ if is_free || sides == BOTH => 0,
            // A quotient is off by one only on rare inputs.
            Head::Binary(Binary::Div | Binary::DivSigned) => return None,
            // A count of zeros is also a test of its input.
            Head::Unary(_) => 0b100,
            Head::Binary(Binary::Below | Binary::Less) => 0b111,
            Head::Binary(binary) if binary.is_test() => 0b11,
            _ => 0,
        };
        for &arg in terms.args(node).iter().filter(|_| !is_free) {
            reach(&mut pending, arg, sides);
        }
        steps.push(Step {
            node,
            is_free,
            unseen,
        });
    }
    steps.reverse();
    Some(steps)
}

/// A value for a free node: random, small, at an edge, or near a constant or another free node.
fn draw(noise: u64, sample: u64, nearby: &[u64]) -> u64 {
    let (dice, bits) = (noise >> 48, mix(noise, 1));
    let step = [0, 0, 1, u64::MAX][bits as usize % 4];
    match (sample % 4, dice % 4) {
        (0, _) | (1, 0) => bits,
        (1, _) => (1u64 << (bits >> 8 & 63)).wrapping_add(step),
        (2, 0) => bits % 4 * 0x1_0000_0001,
        (2, _) => 0,
        _ => nearby[(bits >> 8) as usize % nearby.len()].wrapping_add(step),
    }
}

fn agree_on(terms: &Terms, pair: [Term; 2], mut steps: Vec<Step>) -> bool {
    let args = steps
        .iter()
        .filter(|it| !it.is_free)
        .flat_map(|it| terms.args(it.node))
        .chain(&pair);
    let constants = args.filter_map(|&it| {
        Some(
            Share::defined(terms.value(it)?)
                .sign_extend(it.bits, 64)
                .bits,
        )
    });
    let mut nearby: Vec<u64> = constants
        .flat_map(|it| [it, it.wrapping_neg()])
        .chain([0])
        .collect();
    let (constants, ids) = (
        nearby.len(),
        steps.iter().map(|it| it.node.id).collect::<Vec<_>>(),
    );
    let (mut values, mut defined) = (Vec::<Share>::with_capacity(steps.len()), 0);
    let mut truths = [0; 2];
    for sample in 0..SAMPLES {
        values.clear();
        nearby.truncate(constants);
        let value = |values: &[Share], term: Term| match terms.head(term) {
            Head::Constant(value) => Share::defined(value),
            Head::Undefined => Share::unknown(term.bits),
            _ => values[ids.partition_point(|&id| id < term.id)].cut(Cut {
                low: term.low,
                bits: term.bits,
            }),
        };
        for Step {
            node,
            is_free,
            unseen,
        } in &mut steps
        {
            let (args, bits) = (terms.args(*node), node.bits);
            let arg = |index: usize| value(&values, args[index]);
            let result = match terms.head(*node) {
                _ if *is_free => {
                    let number = draw(mix(sample, node.id.into()), sample, &nearby);
                    nearby.extend([number, number]);
                    // Each half of a chunk of memory may be a number of its own.
                    Share::defined(
                        if sample % 8 == 7 {
                            number << 32 | number & 0xffff_ffff
                        } else {
                            number
                        } & ones(bits),
                    )
                }
                Head::Concat => args.iter().rev().fold(Share::default(), |high, &it| {
                    value(&values, it).with(high, it.bits)
                }),
                Head::Fill => arg(0).sign_extend(1, 64),
                Head::Unary(unary) => {
                    *unseen &= !(u8::from(arg(0) == Share::defined(0)) << 2);
                    arg(0).unary(unary, bits)
                }
                Head::Binary(binary) => {
                    let result = arg(0).binary(binary, args[0].bits, arg(1));
                    *unseen &= !(1 << (result.bits & 1) | u8::from(arg(0) == arg(1)) << 2);
                    result
                }
                Head::Select => arg(0).select(arg(1), arg(2), bits),
                // The other threads vote at random.
                Head::Ballot => {
                    let (own, thread) = (arg(0), sample / 4 % u64::from(bits));
                    let others = mix(sample, args[0].id.into()) & !(1 << thread);
                    let votes = Share {
                        bits: others | own.bits << thread,
                        undefined: own.undefined << thread,
                    };
                    votes.binary(Binary::And, bits, arg(1))
                }
                _ => arg(0).cut(Cut {
                    low: (sample / 4 % u64::from(args[0].bits)) as u8,
                    bits: 1,
                }),
            };
            values.push(result);
        }
        let [expected, actual] = pair.map(|it| value(&values, it));
        if !expected.allows(actual) {
            return false;
        }
        truths[expected.bits as usize & 1] += 1;
        defined += u64::from(expected.undefined != ones(pair[0].bits));
    }
    let is_open = pair
        .iter()
        .all(|&it| it.bits == 1 && terms.value(it).is_none());
    defined > SAMPLES / 16
        && !(is_open && truths.iter().any(|&it| it < 4))
        && steps.iter().all(|step| step.unseen == 0)
}

/// Whether the second term was whatever the first defined, on all samples.
pub fn agree(terms: &Terms, expected: Term, actual: Term) -> bool {
    let pair = [expected, actual];
    expected.bits == actual.bits
        && [false, true]
            .into_iter()
            .any(|deep| plan(terms, pair, deep).is_some_and(|steps| agree_on(terms, pair, steps)))
}
