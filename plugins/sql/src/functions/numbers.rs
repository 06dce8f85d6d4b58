use std::cell::RefCell;
use std::f64::consts::{E, PI};

use bigdecimal::{RoundingMode, Zero};
use rtunnel_sdk::formats::number::trim_decimal;
use rtunnel_sdk::{DataType, Result, fault, system};

use super::definition::Kind::Number;
use super::definition::{AS_FIRST, DOUBLE, Function, INT, Parameters, Returns, STRING};
use crate::eval::{Args, Cell, Out};
use crate::operators::arithmetic::division_by_zero;
use crate::values::{decimal, types};

const X: Parameters = &[("x", Number)];
pub const X_PLACES: Parameters = &[("x", Number), ("places", Number)];

/// A function from a double to a double.
macro_rules! maths {
    ($name:literal, $function:path, $help:literal) => {
        Function::new($name, X, DOUBLE, |args, out| out.double($function(args[0].double())))
            .help($help)
    };
}

pub const ABS: Function = Function::new("ABS", X, AS_FIRST, abs).help("`x` without its sign.");

const ROUND: Function =
    Function::new("ROUND", X_PLACES, AS_FIRST, |args, out| round(args, RoundingMode::HalfUp, out))
        .optional(1)
        .help(
            "`x` rounded to `places` (0) after the point, or before it if negative. Halves go \
             away from zero, by the digits that `x` prints with: `ROUND(2.675, 2)` is `2.68`.",
        );

pub const FUNCTIONS: &[Function] = &[
    ABS,
    Function::new("SIGN", X, INT, |args, out| {
        out.integer(args[0].double().partial_cmp(&0.0).map_or(0, |sign| sign as i64))
    })
    .help("-1, 0 or 1."),
    ROUND,
    Function::new("TRUNC TRUNCATE", X_PLACES, DOUBLE, |a, out| round(a, RoundingMode::Down, out))
        .optional(1)
        .help("As `ROUND`, but towards zero."),
    Function::new("CEIL CEILING", X_PLACES, INT, |args, out| {
        round(args, RoundingMode::Ceiling, out)
    })
    .optional(1)
    .help("`x` rounded up at `places` (0), and then without its fraction."),
    Function::new("FLOOR", X_PLACES, INT, |args, out| round(args, RoundingMode::Floor, out))
        .optional(1)
        .help("As `CEIL`, rounded down."),
    Function::new(
        "MOD",
        &[("a", Number), ("b", Number)],
        Returns::Derived("as `b`", |arguments| Ok(arguments[1].data_type.clone())),
        modulo,
    )
    .help("The exact decimal remainder, with the sign of `a`: `MOD(1, 0.3)` is `0.1`. Zero fails."),
    Function::new("TRIM_SCALE", X, STRING, |args, out| {
        out.text(trim_decimal(&decimal::read(args[0])?.to_plain_string()))
    })
    .help("The digits of `x`, with no exponent and no zeros at the end of the fraction."),
    Function::new("POWER", &[("a", Number), ("b", Number)], DOUBLE, |args, out| {
        out.double(libm::pow(args[0].double(), args[1].double()))
    })
    .help("`a` to the power of `b`."),
    maths!("SQRT", libm::sqrt, "The square root."),
    maths!("EXP", libm::exp, "e to the power of `x`."),
    Function::new("LN", X, DOUBLE, |args, out| out.double(libm::log(positive(args[0])?)))
        .help("The natural logarithm. Zero or less fails."),
    Function::new("LOG10", X, DOUBLE, |args, out| out.double(libm::log10(positive(args[0])?)))
        .help("As `LN`, to base 10."),
    Function::new("LOG", &[("base", Number), ("x", Number)], DOUBLE, logarithm)
        .help("As `LN`, to this base."),
    Function::new("PI", &[], DOUBLE, |_, out| out.double(PI)).help("3.141592653589793."),
    maths!("RADIANS", f64::to_radians, "`x` degrees in radians."),
    maths!("SIN", libm::sin, "The sine of `x` radians."),
    maths!("COS", libm::cos, "The cosine."),
    maths!("TAN", libm::tan, "The tangent."),
    Function::new("COT", X, DOUBLE, |args, out| match libm::tan(args[0].double()) {
        0.0 => Err(fault!("0 has no cotangent")),
        tangent => out.double(1.0 / tangent),
    })
    .help("The cotangent. Zero fails."),
    maths!("ASIN", libm::asin, "The arc sine, in radians."),
    maths!("ACOS", libm::acos, "The arc cosine."),
    maths!("ATAN", libm::atan, "The arc tangent."),
    Function::new("ATAN2", &[("y", Number), ("x", Number)], DOUBLE, |args, out| {
        out.double(libm::atan2(args[0].double(), args[1].double()))
    })
    .help("The angle of the point (`x`, `y`)."),
    maths!("SINH", libm::sinh, "The hyperbolic sine."),
    maths!("COSH", libm::cosh, "The hyperbolic cosine."),
    maths!("TANH", libm::tanh, "The hyperbolic tangent."),
    Function::new("RAND RANDOM", &[("seed", Number)], DOUBLE, random).optional(1).help(
        "A random number from 0 up to, but not including, 1. Rows with the same `seed` get the \
         same number.",
    ),
];

fn abs(args: &Args, out: &mut Out) -> Result<()> {
    match args[0].data_type() {
        DataType::Float | DataType::Double => out.double(args[0].double().abs()),
        whole if types::is_integer(whole) && args[0].integer() != i64::MIN => {
            out.integer(args[0].integer().abs())
        }
        _ => decimal::give(&decimal::read(args[0])?.abs(), out),
    }
}

pub fn round(args: &Args, mode: RoundingMode, out: &mut Out) -> Result<()> {
    const MOST: i64 = decimal::MAX_DIGITS as i64;
    let (number, places) = (args[0], args.count_or(1, 0).clamp(-MOST, MOST));
    let gives_integer = types::is_integer(out.column.data_type());
    // Without a fraction to keep, a double's bits and its digits round alike.
    if matches!(number.data_type(), DataType::Float | DataType::Double)
        && (places == 0 || !number.double().is_finite())
    {
        let whole = match mode {
            RoundingMode::Ceiling => libm::ceil(number.double()),
            RoundingMode::Floor => libm::floor(number.double()),
            RoundingMode::Down => libm::trunc(number.double()),
            _ => libm::round(number.double()),
        };
        if !gives_integer {
            // Adding zero turns -0.0 into 0.0.
            return out.double(whole + 0.0);
        } else if whole.abs() < 1e18 {
            return out.integer(whole as i64);
        }
    }
    decimal::give(&decimal::read(number)?.with_scale_round(places, mode), out)
}

fn modulo(args: &Args, out: &mut Out) -> Result<()> {
    if args.iter().all(|number| types::is_integer(number.data_type())) {
        return match args[1].integer() {
            0 => Err(division_by_zero()),
            divisor => out.integer(args[0].integer().wrapping_rem(divisor)),
        };
    }
    let (dividend, divisor) = (decimal::read(args[0])?, decimal::read(args[1])?);
    if divisor.is_zero() {
        Err(division_by_zero())
    } else {
        decimal::give(&(dividend % divisor), out)
    }
}

fn positive(number: Cell) -> Result<f64> {
    match number.double() {
        ..=0.0 => Err(fault!("needs a number above 0, not {}", number.shown())),
        positive => Ok(positive),
    }
}

fn logarithm(args: &Args, out: &mut Out) -> Result<()> {
    let (base, number) = (positive(args[0])?, positive(args[1])?);
    out.double(match base {
        10.0 => libm::log10(number),
        E => libm::log(number),
        _ => libm::log(number) / libm::log(base),
    })
}

pub fn random(args: &Args, out: &mut Out) -> Result<()> {
    thread_local! {
        static CHANCE: RefCell<fastrand::Rng> =
            RefCell::new(fastrand::Rng::with_seed(system::random()));
    }
    out.double(match args.optional(0) {
        Some(seed) => first_of_java_random(seed.count()),
        None => CHANCE.with_borrow_mut(|chance| chance.f64()),
    })
}

/// `new java.util.Random(seed).nextDouble()`, whose algorithm Java specifies.
fn first_of_java_random(seed: i64) -> f64 {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    let mut state = seed.cast_unsigned() ^ MULTIPLIER;
    let mut next = |bits: u32| {
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        state >> (48 - bits)
    };
    ((next(26) << 27) + next(27)) as f64 / (1_u64 << 53) as f64
}
