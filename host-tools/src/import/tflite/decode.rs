//! A tensor's stored data, which may be sparse or have fewer than eight bits.

use tazzina::tensor::DType;

use super::fields::{dimension_metadata, index_vector, sparsity};
use super::flatbuffer::{Field, Table};
use super::schema::Declared;
use crate::Result;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::import::common::{Builder, count};
use crate::ir::ValueId;

/// The constant that a tensor's data holds.
pub fn constant(builder: &mut Builder, declared: &Declared<'_>) -> Result<ValueId> {
    let &Declared { dtype, shape, data, packed_bits, sparsity, .. } = declared;
    builder.reserve(shape.elements())?;
    let places = sparsity.map(|table| places(table, declared)).transpose()?;
    let elements = places.as_ref().map_or(shape.elements(), Vec::len);
    let unpacked = packed_bits.map(|bits| unpack(data, bits, dtype, elements));
    builder.graph.stored.int4 |= unpacked.is_some();
    let data = unpacked.as_deref().unwrap_or(data);
    let Some(places) = places else {
        return Ok(builder.graph.constant(Tensor::from_bytes(dtype, shape, data)?));
    };
    if data.len() != elements * dtype.size() {
        return Err(damaged());
    }
    let mut bytes = AlignedBytes::try_zeroed(shape.elements() * dtype.size())?;
    for (place, element) in places.into_iter().zip(data.chunks(dtype.size())) {
        let target = bytes.get_mut(place * element.len()..(place + 1) * element.len());
        target.ok_or_else(damaged)?.copy_from_slice(element);
    }
    Ok(builder.graph.constant(Tensor::from_aligned(dtype, shape, bytes)?))
}

/// A byte for each of the first `elements` fields, which start at each byte's lowest bits.
fn unpack(data: &[u8], bits: usize, dtype: DType, elements: usize) -> Vec<u8> {
    let field = |byte: u8, start: usize| match byte << (8 - bits - start) {
        top if dtype == DType::I8 => (top as i8 >> (8 - bits)) as u8,
        top => top >> (8 - bits),
    };
    let fields = data.iter().flat_map(|&byte| (0..8).step_by(bits).map(move |at| field(byte, at)));
    fields.take(elements).collect()
}

fn damaged() -> crate::Error {
    error!("the file is damaged: a sparse tensor's indices do not suit its shape and data")
        .help("convert the model again")
}

/// Where each stored element of a sparse tensor belongs.
///
/// Its axes, and those of its blocks, are levels of a tree. A level is dense, or lists the positions
/// that each of its parents has, as compressed sparse rows do.
fn places(table: Table<'_>, Declared { shape, .. }: &Declared<'_>) -> Result<Vec<usize>> {
    let counts = |field| table.integers(field)?.into_iter().map(count).collect::<Result<Vec<_>>>();
    let (order, blocked) = (counts(sparsity::TRAVERSAL_ORDER)?, counts(sparsity::BLOCK_MAP)?);
    let (levels, rank) = (table.tables(sparsity::DIM_METADATA)?, shape.rank());
    let is_whole = blocked.len() <= rank && (0..rank + blocked.len()).all(|it| order.contains(&it));
    if !is_whole || [order.len(), levels.len()] != [rank + blocked.len(); 2] {
        return Err(damaged());
    }
    let size = |level: &Table<'_>| count(level.number::<i32>(dimension_metadata::DENSE_SIZE)?);
    let mut strides = shape.strides()[..rank].to_vec();
    for (block, &axis) in (rank..).zip(&blocked) {
        let level = order.iter().position(|&it| it == block).expect("the order is whole");
        let stride = *strides[..rank].get(axis).ok_or_else(damaged)?;
        strides[axis] = stride.saturating_mul(size(&levels[level])?);
        strides.push(stride);
    }

    let mut places = vec![0_usize];
    for (level, &axis) in levels.iter().zip(&order) {
        let (is_sparse, size) = (level.flag(dimension_metadata::FORMAT)?, size(level)?);
        use dimension_metadata::{
            ARRAY_INDICES, ARRAY_INDICES_TYPE, ARRAY_SEGMENTS, ARRAY_SEGMENTS_TYPE,
        };
        let segments = indices(level, ARRAY_SEGMENTS_TYPE, ARRAY_SEGMENTS)?;
        let listed = indices(level, ARRAY_INDICES_TYPE, ARRAY_INDICES)?;
        let mut children = Vec::new();
        for (parent, place) in places.into_iter().enumerate() {
            let span = match segments.get(parent..parent + 2) {
                _ if !is_sparse => 0..size,
                Some(&[start, end]) if end <= listed.len() => start..end,
                _ => return Err(damaged()),
            };
            if children.len() + span.len() > shape.elements() {
                return Err(damaged());
            }
            let positions = span.map(|at| if is_sparse { listed[at] } else { at });
            children
                .extend(positions.map(|at| at.saturating_mul(strides[axis]).saturating_add(place)));
        }
        places = children;
    }
    if places.iter().all(|&place| place < shape.elements()) { Ok(places) } else { Err(damaged()) }
}

/// A list of `i32`, `u16` or `u8`, as its union's type says.
fn indices(level: &Table<'_>, kind: Field, list: Field) -> Result<Vec<usize>> {
    let (list, values) = (level.table(list)?, index_vector::VALUES);
    match level.number::<u8>(kind)? {
        1 => list.integers(values)?.into_iter().map(count).collect(),
        2 => Ok(list.numbers::<u16>(values)?.into_iter().map(usize::from).collect()),
        _ => Ok(list.bytes(values)?.iter().map(|&index| index.into()).collect()),
    }
}
