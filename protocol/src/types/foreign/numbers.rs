#[cfg(feature = "num-bigint")]
convert! {
    num_bigint::BigInt as crate::types::Varint:
        |number| Ok(crate::types::Varint::from_be_bytes(&number.to_signed_bytes_be())),
        |number| Some(Self::from_signed_bytes_be(number.as_be_bytes()));
}

#[cfg(feature = "bigdecimal")]
mod big {
    use bigdecimal::BigDecimal;
    use bigdecimal::num_bigint::BigInt;

    use crate::types::{Decimal, ValueError, Varint};

    convert! {
        BigDecimal as Decimal:
            |number| {
                let (unscaled, scale) = number.as_bigint_and_exponent();
                let scale = scale.try_into().map_err(|_| ValueError::out_of_range("decimal"))?;
                Ok(Decimal { unscaled: Varint::from_be_bytes(&unscaled.to_signed_bytes_be()), scale })
            },
            |number| Some(Self::new(BigInt::from_signed_bytes_be(number.unscaled.as_be_bytes()), number.scale.into()));
    }
}

#[cfg(feature = "rust_decimal")]
mod fixed {
    use crate::types::{Decimal, Varint};

    convert! {
        rust_decimal::Decimal as Decimal:
            |number| Ok(Decimal { unscaled: number.mantissa().into(), scale: number.scale().cast_signed() }),
            exactly;
    }

    /// The same number in 96 bits and at most 28 places. Zeros at the end may be dropped, but nothing is rounded.
    fn exactly(Decimal { unscaled, scale }: Decimal) -> Option<rust_decimal::Decimal> {
        let (mut unscaled, scale) = match unscaled.to_i128() {
            Some(small) => (small, scale),
            None => without_final_zeros(&unscaled, scale)?,
        };
        let mut places = if unscaled == 0 { scale.clamp(0, 28) } else { scale };
        if places < 0 {
            (unscaled, places) = (unscaled.checked_mul(10i128.checked_pow(places.unsigned_abs())?)?, 0);
        }
        while (places > 28 || unscaled.unsigned_abs() >> 96 > 0) && places > 0 && unscaled % 10 == 0 {
            (unscaled, places) = (unscaled / 10, places - 1);
        }
        rust_decimal::Decimal::try_from_i128_with_scale(unscaled, places.cast_unsigned()).ok()
    }

    fn without_final_zeros(unscaled: &Varint, scale: i32) -> Option<(i128, i32)> {
        let digits = unscaled.digits()?;
        let significant = digits.trim_end_matches('0');
        let (magnitude, zeros) = (significant.parse::<i128>().ok()?, digits.len() - significant.len());
        Some((if unscaled.is_negative() { -magnitude } else { magnitude }, scale.checked_sub(zeros.try_into().ok()?)?))
    }
}
