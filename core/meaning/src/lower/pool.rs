//! The bytes of entries of the constant pool, as far as their text shows them.

/// `None` stands for a byte of `undef` or `poison`.
type Bytes = Vec<Option<u8>>;

fn scalar(text: &str) -> Option<Bytes> {
    let (ty, value) = text.split_once(' ')?;
    let real = || match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => value.parse::<f64>().ok(),
    };
    let size = match ty {
        "i8" => 1,
        "i16" | "half" => 2,
        "i32" | "float" => 4,
        "i64" | "double" => 8,
        "i128" => 16,
        _ => return None,
    };
    let bits: u128 = match ty {
        _ if matches!(value, "undef" | "poison") => return Some(vec![None; size]),
        "half" => u128::from_str_radix(value.strip_prefix("0xH")?, 16).ok()?,
        "float" => (real().filter(|it| !it.is_nan())? as f32).to_bits().into(),
        "double" => real()?.to_bits().into(),
        _ => value.parse::<i128>().ok()?.cast_unsigned(),
    };
    Some(
        bits.to_le_bytes()[..size]
            .iter()
            .copied()
            .map(Some)
            .collect(),
    )
}

/// The first `count` bytes. A dump leaves out the type of the whole.
pub fn first_bytes(value: &str, count: usize) -> Option<Bytes> {
    let untyped = value.rsplit_once("> ").map_or(value, |it| it.1);
    let mut bytes = if matches!(untyped, "zeroinitializer" | "0.000000e+00") {
        vec![Some(0); count]
    } else if let Some(element) = untyped.strip_prefix("splat (") {
        scalar(element.strip_suffix(')')?)?
            .into_iter()
            .cycle()
            .take(count)
            .collect()
    } else if let Some(list) = untyped.strip_prefix('<') {
        let elements = list.strip_suffix('>')?.split(", ").map(scalar);
        elements.collect::<Option<Vec<_>>>()?.concat()
    } else {
        scalar(value)?
    };
    (bytes.len() >= count).then(|| {
        bytes.truncate(count);
        bytes
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_are_read_with_and_without_their_types() {
        let expected = Some(vec![Some(0xfe), Some(0xff), None, None]);
        assert_eq!(first_bytes("<2 x i16> <i16 -2, i16 poison>", 4), expected);
        assert_eq!(first_bytes("<i16 -2, i16 undef, i16 3>", 4), expected);
        assert_eq!(
            first_bytes("<8 x i16> splat (i16 1)", 3),
            Some([1, 0, 1].map(Some).into())
        );
        assert_eq!(
            first_bytes("float 1.000000e+00", 4),
            Some([0, 0, 0x80, 0x3f].map(Some).into())
        );
        assert_eq!(first_bytes("i32 1", 8), None);
        assert_eq!(first_bytes("<2 x ptr> <ptr @a, ptr @b>", 8), None);
    }
}
