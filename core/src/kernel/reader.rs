//! Reads a stored layer for its kernel: inputs, parameters, weights and buffers.

use core::ops::Range;

use serde::Deserialize;
use zerocopy::{FromBytes, Immutable};

use super::Buffer;
use crate::arithmetic::checked_product;
use crate::format::model::{Input, KernelId, Place, Record, WORD, Wiring};
use crate::format::requantise::Number;
use crate::format::{Fault, Fields};
use crate::tensor::{MAX_ELEMENTS, MAX_RANK, Map, Shape};
use crate::wire::Reader;

/// What one layer of a model uses and does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Footprint {
    /// The kernel that runs it.
    pub kernel: KernelId,
    /// The bytes of the arena that hold its output.
    pub output: Range<usize>,
    /// The bytes of the arena that it uses on the way.
    pub scratch: Range<usize>,
    /// The bytes of its descriptor.
    pub descriptor_bytes: usize,
    /// The bytes of its weights and tables.
    pub data_bytes: usize,
    /// The parts between which [`Runner::step`](crate::Runner::step) can pause.
    pub units: usize,
    /// Roughly the multiply-accumulates or element moves in one of them.
    pub work_per_unit: usize,
}

/// An input of a layer. It is never empty, so none of its lengths is 0.
pub(crate) struct Operand<T> {
    pub(crate) buffer: Buffer<T>,
    pub(crate) shape: Shape,
}

/// The lengths of an input's axes, still as they are stored. This takes less time and stack than a
/// shape.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    lengths: Reader<'a>,
    pub(crate) rank: usize,
    /// The length of the last.
    pub(crate) last: usize,
}

/// Hands out a layer's parts, each checked against the arena or the image.
///
/// A kernel takes every [`input`](Self::input) in order, then its
/// [`parameters`](Self::parameters). The rest may come in any order, but all of the
/// [`data`](Self::data) must be taken. Most methods are never inlined, so that kernels share them.
pub(crate) struct LayerReader<'a> {
    body: Reader<'a>,
    inputs_left: usize,
    data: &'a [u8],
    bounds: Bounds<'a>,
    output_stride: isize,
    footprint: Footprint,
}

/// Where a call's operands may lie, and how far they have moved.
#[derive(Clone, Copy)]
struct Bounds<'a> {
    arena_bytes: usize,
    constant_bytes: usize,
    /// Of the inputs that are still to be taken.
    strides: Reader<'a>,
    repeat: u16,
}

/// Inputs that a kernel reads again while it runs, because there may be any number of them.
#[derive(Clone, Copy)]
pub(crate) struct Inputs<'a> {
    body: Reader<'a>,
    count: usize,
    bounds: Bounds<'a>,
}

impl<'a> LayerReader<'a> {
    /// One that has yet to [`open`](Self::open) a call.
    #[inline(always)]
    pub(crate) fn new(arena_bytes: usize, constant_bytes: usize) -> Self {
        let nothing = Reader::new(&[]);
        Self {
            body: nothing,
            inputs_left: 0,
            data: &[],
            bounds: Bounds { arena_bytes, constant_bytes, strides: nothing, repeat: 0 },
            output_stride: 0,
            footprint: Footprint {
                kernel: KernelId::CONTROL,
                output: arena_bytes..arena_bytes,
                scratch: arena_bytes..arena_bytes,
                descriptor_bytes: 0,
                data_bytes: 0,
                units: 0,
                work_per_unit: 0,
            },
        }
    }

    /// Moves the next call's output and then its inputs `repeat` times by their `strides`.
    #[inline(always)]
    pub(crate) fn displace(&mut self, strides: Reader<'a>, repeat: u16) {
        (self.bounds.strides, self.bounds.repeat) = (strides, repeat);
        self.output_stride = self.bounds.next_stride();
    }

    /// Reads the wiring of a call, whose data is at the front of `data`.
    #[inline(always)]
    pub(crate) fn open(
        &mut self,
        Record { kernel, body }: Record<'a>,
        data: &'a [u8],
    ) -> Option<()> {
        let (footprint, mut body) = (&mut self.footprint, Reader::new(body).varints());
        footprint.kernel = kernel;
        let Wiring { output, scratch, data_words, inputs } = Wiring::read(&mut body)?;
        let data = data.get(..data_words.checked_mul(WORD)?)?;
        (footprint.output, footprint.scratch) = (output..output, scratch..scratch);
        footprint.data_bytes = data.len();
        (self.body, self.inputs_left, self.data) = (body.rest(), inputs, data);
        (output.max(scratch) <= self.bounds.arena_bytes).then_some(())
    }

    /// How many inputs have not been taken yet.
    pub(crate) fn inputs_left(&self) -> usize {
        self.inputs_left
    }

    /// The next input, which may be in the arena or among the constants.
    pub(crate) fn input<T>(&mut self) -> Result<Operand<T>, Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        read_input(&mut self.body, &mut self.bounds)
    }

    /// The next input, which must be a channel-last map. This takes less stack than a shape.
    #[inline(never)]
    pub(crate) fn input_map<T>(&mut self) -> Result<(Buffer<T>, Map), Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        let (mut body, mut fields) = (self.body.varints(), [0; 6]);
        for field in &mut fields {
            *field = body.read().ok_or(Fault::Shape)?;
        }
        self.body = body.rest();
        let [place, 4, batch, height, width, channels] = fields else { return Err(Fault::Shape) };
        let map = Map { batch, height, width, channels };
        Ok((self.bounds.input(Place(place), map.elements()?)?, map))
    }

    /// The next input, which must have an axis.
    #[inline(never)]
    pub(crate) fn input_axes<T>(&mut self) -> Result<(Buffer<T>, Axes<'a>), Fault> {
        self.input_axes_in_line()
    }

    /// The same without a call, for layers that may be so small that it shows.
    #[inline(always)]
    pub(crate) fn input_axes_in_line<T>(&mut self) -> Result<(Buffer<T>, Axes<'a>), Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        let mut body = self.body.varints();
        let place = body.read().ok_or(Fault::Shape)?;
        let Some(rank @ 1..=MAX_RANK) = body.byte() else { return Err(Fault::Shape) };
        let (mut axes, mut elements) = (Axes { lengths: body.clone().rest(), rank, last: 0 }, 1);
        for _ in 0..rank {
            axes.last = body.read().ok_or(Fault::Shape)?;
            elements = checked_product(elements, axes.last).ok_or(Fault::Shape)?;
        }
        if elements > MAX_ELEMENTS {
            return Err(Fault::Shape);
        }
        self.body = body.rest();
        Ok((self.bounds.input(Place(place), elements)?, axes))
    }

    /// All remaining inputs.
    pub(crate) fn inputs<T>(&mut self) -> Result<Inputs<'a>, Fault> {
        let Self { body, inputs_left: count, bounds, .. } = *self;
        for _ in 0..count {
            self.input::<T>()?;
        }
        Ok(Inputs { body, count, bounds })
    }

    /// The kernel's parameters, decoded whole.
    #[inline(always)]
    pub(crate) fn parameters<P: Deserialize<'a>>(&mut self) -> Result<P, Fault> {
        if self.inputs_left > 0 {
            return Err(Fault::Shape);
        }
        self.body.read().ok_or(Fault::Parameters)
    }

    /// The next field of a parameter struct, and the fields that follow it.
    #[inline(always)]
    pub(crate) fn field<P: Deserialize<'a>, Rest>(
        &mut self,
        fields: Fields<(P, Rest)>,
    ) -> Result<(P, Fields<Rest>), Fault> {
        self.parameters().map(|field| (field, fields.rest()))
    }

    /// The same for a field that is a number, or that holds only one.
    #[inline(always)]
    pub(crate) fn number<P, Rest>(
        &mut self,
        fields: Fields<(P, Rest)>,
    ) -> Result<(usize, Fields<Rest>), Fault> {
        let mut body = self.body.varints();
        let number = body.read().filter(|_| self.inputs_left == 0).ok_or(Fault::Parameters)?;
        self.body = body.rest();
        Ok((number, fields.rest()))
    }

    /// The same for the quantisation of a layer with weights.
    #[inline(always)]
    pub(crate) fn quant<T: Number, Rest>(
        &mut self,
        fields: Fields<(T::Quant, Rest)>,
    ) -> Result<(T::Quant, Fields<Rest>), Fault> {
        let (quant, rest) = T::split_quant(self.body.rest()).ok_or(Fault::Parameters)?;
        self.body = Reader::new(rest);
        Ok((quant, fields.rest()))
    }

    /// The output, of the shape that the operator's rule gives. It is never empty.
    pub(crate) fn output<T>(&mut self, shape: &Shape) -> Result<Buffer<T>, Fault> {
        self.output_of(shape.elements())
    }

    /// The same for a map.
    pub(crate) fn output_map<T>(&mut self, map: &Map) -> Result<Buffer<T>, Fault> {
        self.output_of(map.elements()?)
    }

    /// The same for the number of elements that an operator's rule has given.
    #[inline(never)]
    pub(crate) fn output_of<T>(&mut self, elements: usize) -> Result<Buffer<T>, Fault> {
        self.output_in_line(elements)
    }

    /// The same without a call, for layers that may be so small that it shows.
    #[inline(always)]
    pub(crate) fn output_in_line<T>(&mut self, elements: usize) -> Result<Buffer<T>, Fault> {
        let place = Place::arena(self.footprint.output.start);
        let buffer = self.bounds.operand(place, elements, self.output_stride)?;
        self.footprint.output = buffer.bytes();
        Ok(buffer)
    }

    /// The next `count` elements of scratch memory, which starts on a word.
    #[inline(never)]
    pub(crate) fn scratch<T>(&mut self, count: usize) -> Result<Buffer<T>, Fault> {
        let buffer =
            Buffer::new(Place::arena(self.footprint.scratch.end), count, self.bounds.arena_bytes)?;
        self.footprint.scratch.end = buffer.bytes().end;
        Ok(buffer)
    }

    /// The next `count` elements of the layer's weights and tables, which start on a word.
    pub(crate) fn data<T: FromBytes + Immutable>(
        &mut self,
        count: usize,
    ) -> Result<&'a [T], Fault> {
        let (values, rest) =
            <[T]>::ref_from_prefix_with_elems(self.data, count).map_err(|_| Fault::Data)?;
        self.data = rest;
        Ok(values)
    }

    /// Notes the layer's work, and checks that the kernel has left nothing but padding.
    pub(super) fn finish(&mut self, units: usize, work_per_unit: usize) -> Result<(), Fault> {
        (self.footprint.units, self.footprint.work_per_unit) = (units, work_per_unit);
        if !self.body.rest().is_empty() {
            return Err(Fault::Parameters);
        }
        if self.data.len() < WORD { Ok(()) } else { Err(Fault::Data) }
    }

    pub(crate) fn footprint(&self) -> &Footprint {
        &self.footprint
    }
}

impl Axes<'_> {
    /// The length of `axis`, and the product of those after it.
    #[inline]
    pub(crate) fn from(mut self, axis: usize) -> Option<(usize, usize)> {
        if self.rank.checked_sub(axis)? == 1 {
            return Some((self.last, 1));
        }
        let mut lengths = (0..self.rank).map_while(|_| self.lengths.read::<usize>());
        Some((lengths.nth(axis)?, lengths.product()))
    }
}

impl Inputs<'_> {
    pub(crate) fn iter<T>(mut self) -> impl Iterator<Item = Result<Operand<T>, Fault>> {
        (0..self.count).map(move |_| read_input(&mut self.body, &mut self.bounds))
    }
}

impl Bounds<'_> {
    #[inline(always)]
    fn next_stride(&mut self) -> isize {
        if self.repeat == 0 { 0 } else { self.read_stride() }
    }

    #[inline(never)]
    fn read_stride(&mut self) -> isize {
        self.strides.read().unwrap_or(0)
    }

    #[inline(always)]
    fn input<T>(&mut self, place: Place, elements: usize) -> Result<Buffer<T>, Fault> {
        let stride = self.next_stride();
        self.operand(place, elements, stride)
    }

    #[inline(always)]
    fn operand<T>(&self, place: Place, elements: usize, stride: isize) -> Result<Buffer<T>, Fault> {
        let limit = if place.is_constant() { self.constant_bytes } else { self.arena_bytes };
        if elements == 0 {
            return Err(Fault::Shape);
        }
        // If the first and the last of a loop's buffers are within the limit, so are those between.
        let first = Buffer::new(place, elements, limit)?;
        if stride == 0 {
            return Ok(first);
        }
        let place = place.moved(stride, self.repeat, align_of::<T>()).ok_or(Fault::Buffer)?;
        Buffer::new(place, elements, limit)
    }
}

fn read_input<T>(body: &mut Reader<'_>, bounds: &mut Bounds<'_>) -> Result<Operand<T>, Fault> {
    let Input { place, shape } = body.read().ok_or(Fault::Shape)?;
    Ok(Operand { buffer: bounds.input(place, shape.elements())?, shape })
}
