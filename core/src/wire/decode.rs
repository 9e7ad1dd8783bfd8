//! Walks a value's structure for serde, and calls postcard for its numbers.
//!
//! Postcard's own deserialiser unrolls over 100 bytes of code for each field of each structure, and
//! its error misaligns the values that it returns. Here a field is a call, and the error is empty.

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IntoDeserializer, Visitor};

use super::Reader;

#[derive(Debug, thiserror::Error)]
#[error("malformed")]
pub(crate) struct Malformed;

impl de::Error for Malformed {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Result<T> = core::result::Result<T, Malformed>;

impl<'a> Reader<'a> {
    #[inline(never)]
    fn leaf<T: Deserialize<'a>>(&mut self) -> Result<T> {
        let (value, rest) = postcard::take_from_bytes(self.0).map_err(|_| Malformed)?;
        self.0 = rest;
        Ok(value)
    }

    /// Most numbers are small, and a layer is decoded on every run.
    #[inline(never)]
    fn word(&mut self) -> Result<u32> {
        match self.0.split_first() {
            Some((&low, rest)) if low < 0x80 => {
                self.0 = rest;
                Ok(low.into())
            }
            _ => self.varint().map(|word| word as u32).ok_or(Malformed),
        }
    }

    #[inline(never)]
    fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or(Malformed)
    }

    fn flag(&mut self) -> Result<bool> {
        match self.byte()? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Malformed),
        }
    }

    /// Serde asks for a `u64` on behalf of a `usize`, even where the result `T` can hold only 32 bits.
    #[inline(always)]
    fn unsigned<T>(&mut self) -> Result<u64> {
        if size_of::<T>() <= size_of::<u32>() { self.word().map(u64::from) } else { self.leaf() }
    }

    fn length(&mut self) -> Result<usize> {
        usize::deserialize(self)
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length).ok_or(Malformed)
    }
}

/// Methods that take any further arguments that serde gives them, and have this body.
macro_rules! methods {
    (|$reader:ident, $visitor:ident| $($($name:ident $(($($argument:tt)*))?)|+ => $body:expr;)*) => {
        $($(
            fn $name<V: Visitor<'a>>(self, $($($argument)*,)? $visitor: V) -> Result<V::Value> {
                let $reader = self;
                $body
            }
        )+)*
    };
}

type Names = &'static [&'static str];

impl<'a> de::Deserializer<'a> for &mut Reader<'a> {
    type Error = Malformed;

    methods! { |reader, visitor|
        deserialize_bool => visitor.visit_bool(reader.flag()?);
        deserialize_u8 => visitor.visit_u8(reader.byte()?);
        deserialize_i8 => visitor.visit_i8(reader.byte()? as i8);
        deserialize_u16 | deserialize_u32 | deserialize_u64 => {
            visitor.visit_u64(reader.unsigned::<V::Value>()?)
        };
        deserialize_i16 | deserialize_i32 | deserialize_i64 => {
            let zigzag = reader.unsigned::<V::Value>()?;
            visitor.visit_i64((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
        };
        deserialize_f32 => visitor.visit_f32(reader.leaf()?);
        deserialize_f64 => visitor.visit_f64(reader.leaf()?);
        deserialize_bytes => visitor.visit_borrowed_bytes(reader.bytes()?);
        deserialize_str => {
            visitor.visit_borrowed_str(str::from_utf8(reader.bytes()?).map_err(|_| Malformed)?)
        };
        deserialize_option => if reader.flag()? { visitor.visit_some(reader) } else { visitor.visit_none() };
        deserialize_newtype_struct(_: &str) => visitor.visit_newtype_struct(reader);
        deserialize_seq => visitor.visit_seq(Items { left: reader.length()?, reader });
        deserialize_tuple(left: usize) | deserialize_tuple_struct(_: &str, left: usize) => {
            visitor.visit_seq(Items { reader, left })
        };
        deserialize_struct(_: &str, fields: Names) => {
            visitor.visit_seq(Items { reader, left: fields.len() })
        };
        deserialize_enum(_: &str, _: Names) => visitor.visit_enum(reader);
    }

    fn deserialize_unit_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    /// No image holds any of the types below.
    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value> {
        Err(Malformed)
    }

    serde::forward_to_deserialize_any! { <V: Visitor<'a>> char string byte_buf map identifier ignored_any }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    left: usize,
}

impl<'a> de::SeqAccess<'a> for Items<'_, 'a> {
    type Error = Malformed;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }
}

impl<'a> de::EnumAccess<'a> for &mut Reader<'a> {
    type Error = Malformed;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(self.word()?.into_deserializer())?, self))
    }
}

impl<'a> de::VariantAccess<'a> for &mut Reader<'a> {
    type Error = Malformed;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    methods! { |reader, visitor|
        tuple_variant(left: usize) => visitor.visit_seq(Items { reader, left });
        struct_variant(fields: Names) => visitor.visit_seq(Items { reader, left: fields.len() });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Serialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Sample<'a> {
        Unit,
        Newtype(Option<i64>),
        Tuple(u16, i32, bool),
        Struct { text: &'a str, bytes: &'a [u8], numbers: [u64; 2], small: (i8, u8), real: f32 },
    }

    proptest! {
        #[test]
        fn it_reads_what_postcard_writes(
            (wide, shift) in (any::<u64>(), 0..64),
            (text, small, real) in (".{0,9}", any::<(i8, u8)>(), -1e9_f32..1e9),
        ) {
            let (numbers, signed) = ([wide, wide >> shift], wide as i64 >> shift);
            for sample in [
                Sample::Unit,
                Sample::Newtype(Some(signed).filter(|_| small.0 > 0)),
                Sample::Tuple((wide >> shift) as u16, signed as i32, small.0 > 0),
                Sample::Struct { text: &text, bytes: text.as_bytes(), numbers, small, real },
            ] {
                let mut buffer = [0; 128];
                let bytes = &*postcard::to_slice(&sample, &mut buffer).unwrap();
                prop_assert_eq!(Reader::new(&bytes[..bytes.len() - 1]).read::<Sample>(), None);
                let mut reader = Reader::new(bytes);
                prop_assert_eq!(reader.read(), Some(sample));
                prop_assert!(reader.rest().is_empty());
            }
        }
    }

    #[test]
    fn a_number_must_fit_its_type() {
        assert_eq!(Reader::new(&[0xFF, 0xFF, 3]).read(), Some(u16::MAX));
        assert_eq!(Reader::new(&[0x80, 0x80, 4]).read::<u16>(), None);
        assert_eq!(Reader::new(&[0xFF, 0xFF, 0xFF, 0xFF, 0x0F]).read(), Some(u32::MAX));
        assert_eq!(Reader::new(&[0x80, 0x80, 0x80, 0x80, 0x10]).read::<u32>(), None);
    }
}
