//! What the functions that the judges leave uninterpreted really compute.

fn decode(bits: u64, width: u32) -> f64 {
    match width {
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// `None` for a NaN, and for a conversion out of range, on which processors differ.
pub fn evaluate(name: &str, inputs: &[u64], from: u32, to: u32) -> Option<u64> {
    let x = |index: usize| decode(inputs[index], from);
    let signed = (inputs[0] << (64 - from)) as i64 >> (64 - from);
    let rounded = |exact: f64| {
        if to == 32 {
            f64::from(exact as f32)
        } else {
            exact
        }
    };
    let long = inputs
        .iter()
        .take(2)
        .rev()
        .fold(0, |long, &half| long << 64 | u128::from(half));
    let limit = 2f64.powi(to as i32 - 1);
    // Rounding a single's sum, product, quotient or root twice gives what rounding once does.
    let result = match name {
        "fadd" => x(0) + x(1),
        "fsub" => x(0) - x(1),
        "fmul" => x(0) * x(1),
        "fdiv" => x(0) / x(1),
        "fsqrt" => x(0).sqrt(),
        "freciprocal" => x(0).recip(),
        "fmad" => rounded(x(0) * x(1)) + x(2),
        "fma" if to == 32 => (x(0) as f32).mul_add(x(1) as f32, x(2) as f32).into(),
        "fma" => x(0).mul_add(x(1), x(2)),
        "fnma" => {
            return evaluate(
                "fma",
                &[inputs[0] ^ 1 << (from - 1), inputs[1], inputs[2]],
                from,
                to,
            );
        }
        "ftrunc" => x(0).trunc(),
        "ffloor" => x(0).floor(),
        "fceil" => x(0).ceil(),
        "fpconvert" => x(0),
        "sitofp" if to == 32 => (signed as f32).into(),
        "sitofp" => signed as f64,
        "uitofp" => inputs[0] as f64,
        "fptosi" => return (x(0).abs() < limit).then(|| x(0) as i64 as u64),
        "fptoui" => return (0.0..2.0 * limit).contains(&x(0)).then(|| x(0) as u64),
        "divide" => return long.checked_div(inputs[2].into())?.try_into().ok(),
        "divide.signed" => {
            let quotient = (long as i128).checked_div((inputs[2] as i64).into())?;
            return i64::try_from(quotient).ok().map(|quotient| quotient as u64);
        }
        "imad.carry" | "umad.carry" => return None,
        _ => panic!("nothing tells what the function {name} computes"),
    };
    (!result.is_nan()).then(|| match to {
        32 => (result as f32).to_bits().into(),
        _ => result.to_bits(),
    })
}
