//! Reads a stored layer for its kernel: inputs, parameters, weights and buffers.

use core::ops::Range;

use serde::Deserialize;
use zerocopy::{FromBytes, Immutable};

use super::{Buffer, Work};
use crate::arithmetic::checked_product;
use crate::format::model::{Input, KernelId, Place, Record, WORD, Wiring};
use crate::format::requantise::Number;
use crate::format::{Fault, Fields};
use crate::op::Convolution;
use crate::tensor::{Elements, MAX_ELEMENTS, MAX_RANK, Map, Shape};
use crate::wire::Reader;

/// An input of a layer. It is never empty, so none of its lengths is 0.
pub(crate) struct Operand<T> {
    pub(crate) buffer: Buffer<T>,
    pub(crate) shape: Shape,
}

/// An input's shape, still as it is stored. This takes less time and stack than decoding it.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a>(Reader<'a>);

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
    pub(crate) kernel: KernelId,
    /// The bytes of the arena that the kernel has taken.
    pub(crate) output: Range<usize>,
    pub(crate) scratch: Range<usize>,
    /// Known once the kernel has finished reading.
    pub(crate) work: Work,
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
            kernel: KernelId::CONTROL,
            output: arena_bytes..arena_bytes,
            scratch: arena_bytes..arena_bytes,
            work: Work { units: 0, per_unit: 0 },
        }
    }

    /// Goes on to another record.
    #[inline(always)]
    pub(crate) fn start(&mut self, Record { kernel, body }: Record<'a>) {
        (self.kernel, self.body) = (kernel, Reader::new(body));
        (self.bounds.repeat, self.output_stride) = (0, 0);
    }

    /// What is left of the record.
    pub(super) fn body(&self) -> Reader<'a> {
        self.body
    }

    pub(super) fn arena_bytes(&self) -> usize {
        self.bounds.arena_bytes
    }

    /// Moves the call's output and then its inputs `repeat` times by their `strides`.
    #[inline(always)]
    pub(super) fn displace(&mut self, strides: Reader<'a>, repeat: u16) {
        (self.bounds.strides, self.bounds.repeat) = (strides, repeat);
        self.output_stride = self.bounds.next_stride();
    }

    /// Reads the wiring of the call, whose data is at the front of `data`. Gives the bytes of that.
    #[inline(always)]
    pub(crate) fn open(&mut self, data: &'a [u8]) -> Option<usize> {
        let Wiring { output, scratch, data_words, inputs } = Wiring::read(&mut self.body)?;
        (self.output, self.scratch) = (output..output, scratch..scratch);
        (self.inputs_left, self.data) = (inputs, data.get(..data_words.checked_mul(WORD)?)?);
        (output.max(scratch) <= self.bounds.arena_bytes).then_some(self.data.len())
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

    /// The next input, which must be a channel-last `map`. This takes less stack than a shape.
    pub(crate) fn input_map<T>(&mut self, map: &mut Map) -> Result<Buffer<T>, Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        let Some([place, 4]) = self.body.numbers() else { return Err(Fault::Shape) };
        self.body
            .fill(zerocopy::transmute_mut!(&mut *map) as &mut [usize; 4])
            .ok_or(Fault::Shape)?;
        self.bounds.input(Place(place), map.elements()?)
    }

    /// The next input, of any shape.
    #[inline(never)]
    pub(crate) fn input_axes<T>(&mut self) -> Result<(Buffer<T>, Axes<'a>), Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        let (place, axes) = (self.body.read().ok_or(Fault::Shape)?, Axes(self.body));
        let Elements(elements) = self.body.read().ok_or(Fault::Shape)?;
        Ok((self.bounds.input(place, elements)?, axes))
    }

    /// The next input, and the length of its last axis. It makes no call, for layers that may be so
    /// small that one shows.
    #[inline(always)]
    pub(crate) fn input_rows<T>(&mut self) -> Result<(Buffer<T>, usize), Fault> {
        self.inputs_left = self.inputs_left.checked_sub(1).ok_or(Fault::Shape)?;
        let mut body = self.body.varints();
        let place = body.read().ok_or(Fault::Shape)?;
        let Some(rank @ 1..=MAX_RANK) = body.byte() else { return Err(Fault::Shape) };
        let (mut last, mut elements) = (0, 1);
        for _ in 0..rank {
            last = body.read().ok_or(Fault::Shape)?;
            elements = checked_product(elements, last).ok_or(Fault::Shape)?;
        }
        if elements > MAX_ELEMENTS {
            return Err(Fault::Shape);
        }
        self.body = body.rest();
        Ok((self.bounds.input(Place(place), elements)?, last))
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

    /// The first of a convolution's parameters, decoded in place.
    #[inline(always)]
    pub(super) fn convolution(&mut self, op: &mut Convolution) -> Result<(), Fault> {
        if self.inputs_left > 0 {
            return Err(Fault::Shape);
        }
        [op.outputs, op.groups] = self.body.numbers().ok_or(Fault::Parameters)?;
        op.window.read(&mut self.body).ok_or(Fault::Parameters)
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
        let place = Place::arena(self.output.start);
        let buffer = self.bounds.operand(place, elements, self.output_stride)?;
        self.output = buffer.bytes();
        Ok(buffer)
    }

    /// The next `count` elements of scratch memory, which starts on a word.
    #[inline(never)]
    pub(crate) fn scratch<T>(&mut self, count: usize) -> Result<Buffer<T>, Fault> {
        let buffer = Buffer::new(Place::arena(self.scratch.end), count, self.bounds.arena_bytes)?;
        self.scratch.end = buffer.bytes().end;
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
    pub(super) fn finish(&mut self, work: Work) -> Result<(), Fault> {
        self.work = work;
        if !self.body.rest().is_empty() {
            return Err(Fault::Parameters);
        }
        if self.data.len() < WORD { Ok(()) } else { Err(Fault::Data) }
    }
}

impl Axes<'_> {
    /// The number of the last.
    pub(crate) fn last(mut self) -> Option<usize> {
        self.0.read::<usize>()?.checked_sub(1)
    }

    /// The product of the lengths of some `axes`, and that of the lengths after them.
    #[inline(never)]
    pub(crate) fn over(mut self, axes: Range<usize>) -> Option<(usize, usize)> {
        let (rank, mut within, mut after) = (self.0.read()?, 1, 1);
        for axis in 0..rank {
            let length: usize = self.0.read()?;
            if axis >= axes.end {
                after *= length;
            } else if axis >= axes.start {
                within *= length;
            }
        }
        (axes.start < rank && axes.end <= rank).then_some((within, after))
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
        if elements == 0 {
            return Err(Fault::Shape);
        }
        let last = match stride {
            0 => Some(place),
            _ => self.moved::<T>(place, elements, stride),
        };
        Buffer::new(last.ok_or(Fault::Buffer)?, elements, self.limit(place))
    }

    /// If the first and the last of a loop's buffers are within the limit, so are those between.
    #[inline(never)]
    fn moved<T>(&self, first: Place, elements: usize, stride: isize) -> Option<Place> {
        Buffer::<T>::new(first, elements, self.limit(first)).ok()?;
        first.moved(stride, self.repeat, align_of::<T>())
    }

    #[inline(always)]
    fn limit(&self, place: Place) -> usize {
        if place.is_constant() { self.constant_bytes } else { self.arena_bytes }
    }
}

fn read_input<T>(body: &mut Reader<'_>, bounds: &mut Bounds<'_>) -> Result<Operand<T>, Fault> {
    let Input { place, shape } = body.read().ok_or(Fault::Shape)?;
    Ok(Operand { buffer: bounds.input(place, shape.elements())?, shape })
}
