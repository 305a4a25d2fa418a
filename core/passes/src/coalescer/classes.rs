//! Whether some register class can hold both sides of a copy.

use mirfuzz_ir::{ClassId, Function, SubRegIdx, Target, VReg};

use super::groups::Place;

/// `guest` becomes `host`, or the part `index` of it, and `host` gets `class`.
#[derive(Clone, Copy)]
pub struct Union {
    pub host: VReg,
    pub guest: VReg,
    pub index: Option<SubRegIdx>,
    pub class: ClassId,
}

/// The union in which the two places coincide. Of two equally wide registers, `a` is the host.
pub fn union(function: &Function, target: &Target, a: Place, b: Place) -> Option<Union> {
    let bits = |place: Place| function.class_info(place.leader).map(|class| class.bits);
    let (host, guest) = if bits(a)? >= bits(b)? { (a, b) } else { (b, a) };
    let host_class = function.vregs[host.leader].class?;
    let guest_class = function.vregs[guest.leader].class?;
    let (index, class) = if bits(host) == bits(guest) {
        let same_lanes = function.lanes(host.leader, None) == function.lanes(guest.leader, None);
        let class = target.common_sub_class(host_class, guest_class);
        (None, class.filter(|_| same_lanes && host.sub == guest.sub)?)
    } else {
        let index = match guest.sub {
            None => host.sub?,
            Some(_) => enclosing_part(target, host_class, host, guest, bits(guest)?)?,
        };
        (
            Some(index),
            target.matching_super_class(host_class, index, guest_class)?,
        )
    };
    let info = target.class(class)?;
    let usable = info.allocatable
        && !info.allocation_order.is_empty()
        && info.lanes == function.lanes(host.leader, None);
    usable.then_some(Union {
        host: host.leader,
        guest: guest.leader,
        index,
        class,
    })
}

/// The part of the host, `bits` wide, in which the guest's index selects the host's place.
fn enclosing_part(
    target: &Target,
    class: ClassId,
    host: Place,
    guest: Place,
    bits: u32,
) -> Option<SubRegIdx> {
    let parts = target.class(class)?.parts.iter();
    let mut fitting = parts.filter(|(_, part)| {
        part.and_then(|part| target.class(part))
            .is_some_and(|part| part.bits == bits)
    });
    let found =
        fitting.find(|(index, _)| target.compose(Some(*index), guest.sub) == Some(host.sub));
    found.map(|&(index, _)| index)
}
