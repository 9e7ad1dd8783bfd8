use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zerocopy::FromBytes;

use super::error::ForKey;
use super::storage::{Fill, Plan, Storage};
use super::stored::{Record, encoded_length};
use super::view::{MALFORMED, slots};
use super::{DictError, DictView, Tensors};
use crate::image::Aligned;
use crate::tensor::{Element, Shape, ShapeError, TensorError, TensorView};

/// A dictionary that owns its tensors, with no allocator. [`Tensors`] reads it.
///
/// `BYTES` is its room for elements, of which each tensor takes a multiple of 8. `TABLE` is its
/// room for keys and shapes: a tensor takes the length of its key, 3 bytes, and 1 for each axis
/// (2 from a length of 128 on, 3 from 16,384). Whatever fails leaves the dictionary as it was.
///
/// ```
/// use tazzina::dict::{Dict, DictError, Tensors};
/// use tazzina::tensor::TensorView;
///
/// let mut dict = Dict::<16>::new();
/// dict.insert("offsets", TensorView::new(&[2, 2], &[1i16, -2, 3, -4])?)?;
/// let too_much = dict.insert("curve", TensorView::new(&[4], &[0.0f32; 4])?);
/// assert_eq!(too_much, Err(DictError::Full { needed: 24, capacity: 16 }));
///
/// let mut message = [0; 32];
/// let message = postcard::to_slice(&dict, &mut message).unwrap();
/// assert_eq!(postcard::from_bytes::<Dict<16>>(message).unwrap(), dict);
/// # Ok::<(), DictError>(())
/// ```
#[derive(Clone)]
pub struct Dict<const BYTES: usize, const TABLE: usize = 256> {
    // The same two runs of bytes as in an image, so that one reader serves both.
    table: heapless::Vec<u8, TABLE>,
    data: Aligned<[u8; BYTES]>,
    used: usize,
}

impl<const BYTES: usize, const TABLE: usize> Dict<BYTES, TABLE> {
    /// A dictionary without keys.
    pub const fn new() -> Self {
        Self { table: heapless::Vec::new(), data: Aligned([0; BYTES]), used: 0 }
    }

    pub(super) fn storage(&mut self) -> Storage<'_> {
        Storage { table: &mut self.table, data: &mut self.data.0, used: &mut self.used }
    }

    pub(super) fn build<'p>(
        plans: impl Iterator<Item = Result<Plan<'p>, DictError>> + Clone,
        fill: &mut Fill<'_>,
    ) -> Result<Self, DictError> {
        let mut dict = Self::new();
        dict.storage().build(plans, fill)?;
        Ok(dict)
    }

    /// Stores a copy of `tensor`, in place of any that has this key.
    pub fn insert(&mut self, key: &str, tensor: TensorView<'_>) -> Result<(), DictError> {
        let plan = Plan::like((key, tensor));
        plan.copy(self.storage().put(&plan)?)
    }

    /// Drops a tensor, and frees its room.
    pub fn remove(&mut self, key: &str) -> Result<(), DictError> {
        self.storage().remove(key)
    }

    /// Drops every tensor.
    pub fn clear(&mut self) {
        self.table.clear();
        self.used = 0;
    }

    /// Becomes a copy of `other`. Unlike [`Tensors::to_dict`], this puts no dictionary on the stack.
    pub fn copy_from(&mut self, other: &impl Tensors) -> Result<(), DictError> {
        let DictView { table, data } = other.view();
        self.storage().expect_room(table.len(), data.len())?;
        self.data.0.get_mut(..data.len()).ok_or(MALFORMED)?.copy_from_slice(data);
        self.table = heapless::Vec::from_slice(table).map_err(|_| MALFORMED)?;
        self.used = data.len();
        Ok(())
    }

    /// A tensor's elements, to be changed, if they are of type `T`.
    pub fn values_mut<T: Element>(&mut self, key: &str) -> Result<&mut [T], DictError> {
        self.values::<T>(key)?;
        let elements = self.view().slot(key)?.elements();
        let bytes = self.data.0.get_mut(elements).ok_or(MALFORMED)?;
        Ok(<[T]>::mut_from_bytes(bytes).map_err(|_| MALFORMED)?)
    }

    /// Gives a tensor's elements another shape. One length may be -1, for whatever makes it fit.
    ///
    /// ```
    /// # use tazzina::{dict::*, tensor::*};
    /// let mut dict = Dict::<16>::new();
    /// dict.insert("x", TensorView::new(&[12], &[0u8; 12])?)?;
    /// dict.reshape("x", &[-1, 4])?;
    /// assert_eq!(**dict.get("x")?.shape(), [3, 4]);
    /// # Ok::<(), DictError>(())
    /// ```
    pub fn reshape(&mut self, key: &str, lengths: &[isize]) -> Result<(), DictError> {
        self.get(key)?;
        self.reshape_with(|found| (found == key).then_some(lengths))
    }

    /// As [`reshape`](Self::reshape), for every tensor at once. `shapes` has each key once.
    pub fn set_shapes(&mut self, shapes: &[(&str, &[isize])]) -> Result<(), DictError> {
        shapes.iter().try_for_each(|(key, _)| self.get(key).map(drop))?;
        for key in self.keys() {
            match shapes.iter().filter(|&&(found, _)| found == key).count() {
                0 => return Err(DictError::Missing(key.into())),
                1 => {}
                _ => return Err(DictError::Repeated(key.into())),
            }
        }
        self.reshape_with(|key| shapes.iter().find(|pair| pair.0 == key).map(|pair| pair.1))
    }

    /// The elements stay where they are, so only the table is written anew.
    fn reshape_with<'l>(
        &mut self,
        lengths_of: impl Fn(&str) -> Option<&'l [isize]>,
    ) -> Result<(), DictError> {
        let (mut table, mut needed) = (heapless::Vec::<u8, TABLE>::from_array([0; TABLE]), 0);
        for Record { key, dtype, mut shape } in slots(&self.table).map(|slot| slot.record) {
            if let Some(lengths) = lengths_of(key) {
                shape = resolve(lengths, shape.elements()).for_key(key)?;
            }
            let record = Record { key, dtype, shape };
            // A table that overflows is refused below, once the whole need is known.
            _ = postcard::to_slice(&record, table.get_mut(needed..).unwrap_or_default());
            needed += encoded_length(&record);
        }
        self.storage().expect_room(needed, 0)?;
        table.truncate(needed);
        self.table = table;
        Ok(())
    }
}

/// The shape of `elements` that has these lengths, of which one may be -1.
fn resolve(lengths: &[isize], elements: usize) -> Result<Shape, TensorError> {
    if lengths.iter().filter(|&&length| length < 0).count() > usize::from(lengths.contains(&-1)) {
        return Err(ShapeError::Parameter("one length may be -1, and no other negative").into());
    }
    let with = |open: usize| {
        Shape::collect(lengths.iter().map(|&length| length.try_into().unwrap_or(open)))
    };
    let shape = with(elements.checked_div(with(1)?.elements()).unwrap_or(0))?;
    match shape.elements() {
        found if found == elements => Ok(shape),
        found => Err(ShapeError::Elements { expected: elements, found }.into()),
    }
}

impl<const BYTES: usize, const TABLE: usize> Tensors for Dict<BYTES, TABLE> {
    fn view(&self) -> DictView<'_> {
        DictView { table: &self.table, data: self.data.0.get(..self.used).unwrap_or_default() }
    }
}

impl<const BYTES: usize, const TABLE: usize> Default for Dict<BYTES, TABLE> {
    fn default() -> Self {
        Self::new()
    }
}

/// Equal dictionaries have the same keys, types, shapes and bits, whatever their capacities.
impl<const BYTES: usize, const TABLE: usize, T: Tensors> PartialEq<T> for Dict<BYTES, TABLE> {
    fn eq(&self, other: &T) -> bool {
        self.view() == other.view()
    }
}

impl<const BYTES: usize, const TABLE: usize> Eq for Dict<BYTES, TABLE> {}

/// The capacities are not stored, so any dictionary with enough room can take the result.
impl<const BYTES: usize, const TABLE: usize> Serialize for Dict<BYTES, TABLE> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

impl<'de, const BYTES: usize, const TABLE: usize> Deserialize<'de> for Dict<BYTES, TABLE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (table, data) = Deserialize::deserialize(deserializer)?;
        let unaligned = DictView::checked(table, data).map_err(de::Error::custom)?;
        unaligned.to_dict().map_err(de::Error::custom)
    }
}
