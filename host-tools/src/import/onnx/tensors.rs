//! Stored tensors, in the model's file or in others beside it.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use tazzina::tensor::{DType, Shape};
use zerocopy::IntoBytes;

use super::proto;
use crate::Result;
use crate::base::error::Context;
use crate::base::tensor::{AlignedBytes, Tensor};
use crate::import::common::{Builder, shape_of};
use crate::ir::ValueId;

/// The element type that ONNX gives this number.
pub fn dtype(code: i64) -> Result<DType> {
    Ok(match code {
        1 => DType::F32,
        2 => DType::U8,
        3 => DType::I8,
        4 => DType::U16,
        5 => DType::I16,
        6 => DType::I32,
        7 => DType::I64,
        8 => {
            refuse!("text is supported only as the labels of classes"; "encode it as numbers before it reaches the model")
        }
        9 => DType::Bool,
        10 => DType::F16,
        11 => DType::F64,
        12 => DType::U32,
        13 => DType::U64,
        _ => refuse!("tensors of ONNX's element type {code} are not supported";
            "export the model in float32, or quantise it to 8-bit integers"),
    })
}

/// Turns a model's tensors into constants.
pub struct Store<'m> {
    model: &'m Path,
    /// The data files whose size the builder has allowed for.
    counted: HashSet<PathBuf>,
}

/// Takes the elements out of the graph's initialisers, so that memory holds them once. Any that
/// is faulty stays as it is, and is refused if a node reads it.
pub fn take_initialisers(graph: &mut proto::Graph) -> HashMap<String, Tensor> {
    let take = |stored: &mut proto::Tensor| {
        let (dtype, shape) = (dtype(stored.dtype.into()).ok()?, shape_of(&stored.lengths).ok()?);
        let tensor = internal(stored, dtype, shape).ok()?;
        let proto::Tensor { name, lengths, dtype, .. } = std::mem::take(stored);
        *stored = proto::Tensor { name: name.clone(), lengths, dtype, ..Default::default() };
        Some((name, tensor))
    };
    graph.initialisers.iter_mut().filter(|stored| !stored.is_external).filter_map(take).collect()
}

impl<'m> Store<'m> {
    pub fn new(model: &'m Path) -> Self {
        Self { model, counted: HashSet::new() }
    }

    pub fn load(&mut self, builder: &mut Builder, stored: &proto::Tensor) -> Result<ValueId> {
        let (dtype, shape) = (dtype(stored.dtype.into())?, shape_of(&stored.lengths)?);
        let tensor = if stored.is_external {
            let bytes =
                self.external(builder, &stored.external, shape.elements() * dtype.size())?;
            Tensor::from_aligned(dtype, shape, bytes)?
        } else {
            internal(stored, dtype, shape)?
        };
        builder.reserve(shape.elements())?;
        Ok(builder.graph.constant(tensor))
    }

    fn external(
        &mut self,
        builder: &mut Builder,
        entries: &[proto::Entry],
        length: usize,
    ) -> Result<AlignedBytes> {
        let entry = |key| entries.iter().find(|entry| entry.key == key).map(|entry| &*entry.value);
        let number = |key, default| {
            let parse = |text: &str| text.parse().map_err(|_| error!("its {key} is {text:?}"));
            entry(key).map_or(Ok(default), parse)
        };
        let (location, offset) = (entry("location").unwrap_or_default(), number("offset", 0)?);
        let claimed = number("length", length)?;
        if claimed != length {
            refuse!("its shape needs {length} bytes, and its data in {location:?} has {claimed}");
        }

        let path = self.locate(location)?;
        let mut file = crate::base::files::open(&path).at(|| format!("{location:?}"))?;
        let size = file.metadata()?.len() as usize;
        if offset.saturating_add(length) > size {
            refuse!("{location:?} has {size} bytes, too few for {length} from byte {offset} on";
                "copy the file again: it is cut short, or belongs to another model");
        }
        if self.counted.insert(path) {
            builder.allow_for(size);
        }
        file.seek(SeekFrom::Start(offset as u64))?;
        let mut bytes = AlignedBytes::try_zeroed(length)?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// The file that a model names, which must be in its folder once links are followed.
    fn locate(&self, location: &str) -> Result<PathBuf> {
        let outside = || {
            error!("its data, {location:?}, is not a file inside the model's folder")
                .help("save the model again with its data beside it")
        };
        let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(descends) {
            return Err(outside());
        }
        let folder = self.model.with_file_name(".").canonicalize()?;
        let path = folder.join(location).canonicalize().at(|| format!("its data, {location:?}"));
        let path = path.help("copy that file, which the exporter wrote, to the model's folder")?;
        if path.starts_with(folder) && path.is_file() { Ok(path) } else { Err(outside()) }
    }
}

fn internal(stored: &proto::Tensor, dtype: DType, shape: Shape) -> Result<Tensor> {
    let narrowed = |list: &[u8], width| {
        let elements = list.chunks_exact(width).flat_map(|element| &element[..dtype.size()]);
        Cow::Owned(elements.copied().collect())
    };
    let bytes = match dtype {
        _ if !stored.raw.is_empty() => stored.raw[..].into(),
        DType::F32 => stored.floats.as_bytes().into(),
        DType::F64 => stored.doubles.as_bytes().into(),
        DType::I64 => stored.integers.as_bytes().into(),
        DType::U32 | DType::U64 => narrowed(stored.unsigned_integers.as_bytes(), size_of::<u64>()),
        _ => narrowed(stored.narrow_integers.as_bytes(), size_of::<i32>()),
    };
    Tensor::from_bytes(dtype, shape, &bytes)
}
