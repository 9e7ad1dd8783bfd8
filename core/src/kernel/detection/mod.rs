//! Non-maximum suppression. `docs/kernels/detection.md` defines it.
//!
//! A heap holds each box with its best class that has not been looked at. So the candidates of all
//! classes come in one order, only they are decoded, and the search ends when the output is full.

mod boxes;
mod queue;
mod rows;

use core::ops::Range;

use self::queue::{Candidate, Score, Scores};
use self::rows::{Row, Rows};
use crate::format::Fault;
use crate::kernel::{Buffer, LayerReader, Memory, Operand, Others, Routine, Work};
use crate::op::{Rivals, Suppression};
use crate::tensor::Quantisation;

/// The words of scratch: the heap's length and the boxes kept; for each class, the candidates
/// looked at and those kept; and the heap.
pub const fn scratch_words(boxes: usize, classes: usize) -> usize {
    2 + 2 * classes + boxes
}

struct Scratch<'m> {
    waiting: &'m mut u32,
    kept: &'m mut u32,
    tallies: &'m mut [[u32; 2]],
    heap: &'m mut [u32],
}

pub(crate) struct Suppressor<T> {
    op: Suppression,
    quantisation: Quantisation,
    scores: Buffer<T>,
    boxes: Buffer<f32>,
    anchors: Option<Buffer<f32>>,
    output: Buffer<f32>,
    scratch: Buffer<u32>,
    count: usize,
    classes: usize,
    /// How far apart the numbers of neighbouring boxes lie, and those of neighbouring classes.
    strides: [usize; 2],
}

impl<T: Score> Suppressor<T> {
    pub(crate) fn prepare(layer: &mut LayerReader<'_>) -> Result<Self, Fault> {
        let (scores, boxes) = (layer.input()?, layer.input()?);
        let anchors: Option<Operand<f32>> =
            (layer.inputs_left() > 0).then(|| layer.input()).transpose()?;
        let (op, quantisation): (Suppression, _) = layer.parameters()?;
        let output = layer.output(&match &anchors {
            Some(anchors) => op.output_shape(&[scores.shape, boxes.shape, anchors.shape])?,
            None => op.output_shape(&[scores.shape, boxes.shape])?,
        })?;
        let ([count, variants, numbers], classes) =
            (boxes.shape.around(1)?, scores.shape.length(1)?);
        Ok(Self {
            op,
            quantisation,
            scores: scores.buffer,
            boxes: boxes.buffer,
            anchors: anchors.map(|anchors| anchors.buffer),
            output,
            scratch: layer.scratch(scratch_words(count, classes))?,
            count,
            classes,
            strides: [variants * numbers, if variants == 1 { 0 } else { numbers }],
        })
    }

    fn scores<'m>(&self, memory: &Others<'m>) -> Option<Scores<'m, T>> {
        Some(Scores {
            values: memory.read(self.scores).ok()?,
            classes: self.classes,
            background: self.op.background,
            class_breaks_ties: matches!(self.op.rivals, Rivals::SameClass { .. }),
        })
    }

    #[inline(never)]
    fn search<'m>(&self, memory: &'m mut Memory<'_>) -> Option<(Scores<'m, T>, Scratch<'m>)> {
        let (others, words) = memory.around(self.scratch).ok()?;
        let ([waiting, kept], rest) = words.split_first_chunk_mut()?;
        let (tallies, heap) = rest.split_at_mut_checked(2 * self.classes)?;
        let scratch = Scratch { waiting, kept, tallies: tallies.as_chunks_mut().0, heap };
        Some((self.scores(&others)?, scratch))
    }

    fn real(&self, score: T) -> f32 {
        (score.to_f32() - self.quantisation.zero_point as f32) * self.quantisation.scale
    }

    /// The box's next candidate, if its score counts.
    fn next(
        &self,
        scores: &Scores<'_, T>,
        index: usize,
        after: Option<Candidate>,
    ) -> Option<Candidate> {
        scores.best(index, after).filter(|&it| self.real(scores.of(it)) >= self.op.min_score)
    }

    fn begin(&self, memory: &mut Memory<'_>) -> Result<(), Fault> {
        memory.write(self.scratch)?.fill(0);
        let (count, rows) = memory.write(self.output)?.split_last_mut().ok_or(Fault::Buffer)?;
        rows.fill(self.op.filler);
        *count = 0.0;
        Ok(())
    }

    fn enqueue(&self, memory: &mut Memory<'_>, boxes: Range<usize>) -> Option<()> {
        let (scores, Scratch { waiting, heap, .. }) = self.search(memory)?;
        for candidate in boxes.filter_map(|index| self.next(&scores, index, None)) {
            *waiting = waiting.checked_add(1)?;
            scores.push(heap.get_mut(..*waiting as usize)?, candidate)?;
        }
        Some(())
    }

    /// Takes the best candidate off the heap, and keeps it unless something speaks against that.
    fn look_at_best(&self, memory: &mut Memory<'_>) -> Option<()> {
        let (scores, Scratch { waiting, kept, tallies, heap }) = self.search(memory)?;
        let best = Candidate(*heap.first()?);
        let has_classes = scores.class_breaks_ties;
        let successor = match has_classes.then(|| self.next(&scores, best.index(), Some(best))) {
            Some(Some(next)) => next,
            _ => {
                *waiting = waiting.checked_sub(1)?;
                Candidate(*heap.get(*waiting as usize)?)
            }
        };
        scores.replace_first(heap.get_mut(..*waiting as usize)?, successor);

        let [seen, kept_in_class] = tallies.get_mut(best.class())?;
        *seen = seen.saturating_add(1);
        let mut limit = self.op.max_overlap;
        if let Rivals::SameClass { candidates, kept: most, eta, .. } = self.op.rivals {
            if *seen > candidates || *kept_in_class >= most {
                return Some(());
            }
            for _ in (0..self.op.detections).take(*kept_in_class as usize).take_while(|_| eta < 1.0)
            {
                limit *= if limit > 0.5 { eta } else { 1.0 };
            }
        }
        let kept = *kept as usize;
        if self.keep(memory, best, kept, limit)? {
            let (_, Scratch { waiting, kept, tallies, .. }) = self.search(memory)?;
            let [_, kept_in_class] = tallies.get_mut(best.class())?;
            (*kept, *kept_in_class) = (kept.checked_add(1)?, kept_in_class.checked_add(1)?);
            if *kept as usize >= self.op.detections {
                *waiting = 0;
            }
        }
        Some(())
    }

    /// Writes the candidate after the `kept` boxes, unless one of them suppresses it.
    #[inline(never)]
    fn keep(
        &self,
        memory: &mut Memory<'_>,
        best: Candidate,
        kept: usize,
        limit: f32,
    ) -> Option<bool> {
        let (others, output) = memory.around(self.output).ok()?;
        let (scores, mut rows) = (self.scores(&others)?, Rows::new(output)?);
        let four =
            |buffer, start| others.read::<f32>(buffer).ok()?.get(start..)?.first_chunk().copied();
        let numbers =
            four(self.boxes, best.index() * self.strides[0] + best.class() * self.strides[1])?;
        let anchor =
            self.anchors.map_or(Some([0.0; 4]), |anchors| four(anchors, 4 * best.index()))?;
        let corners = boxes::decode(self.op.coding, numbers, anchor);
        let class = |it: Candidate| it.class() as f32 - f32::from(self.op.class_offset);

        let (step, rival_class, by_class) = match self.op.rivals {
            Rivals::All { rows_per_box } => (rows_per_box, None, false),
            Rivals::SameClass { by_class, .. } => (1, Some(class(best)), by_class),
        };
        let used = kept.checked_mul(step)?;
        if rows.suppress([used, step], rival_class, &corners, limit) {
            return Some(false);
        }
        let first = if by_class { rows.make_room(used, class(best))? } else { used };
        let ranking = core::iter::successors(Some(best), |&it| scores.best(it.index(), Some(it)));
        for (place, it) in (first..first.checked_add(step)?).zip(ranking) {
            let score = self.real(scores.of(it));
            rows.set(place, &Row { class: class(it), index: it.index() as f32, score, corners })?;
        }
        *rows.count += 1.0;
        Some(true)
    }

    fn is_heap_empty(&self, memory: &Memory<'_>) -> bool {
        matches!(memory.read(self.scratch), Ok([0, ..]) | Err(_))
    }
}

impl<T: Score> Routine for Suppressor<T> {
    /// A unit puts one box on the heap, or after those, looks at one candidate.
    fn work(&self) -> Work {
        let (candidates, rankings) = match self.op.rivals {
            Rivals::All { rows_per_box } => (self.count, rows_per_box.min(self.classes)),
            Rivals::SameClass { .. } => (self.scores.len(), 1),
        };
        let comparisons = self.classes.saturating_mul(rankings + 1);
        let per_unit =
            comparisons.saturating_add(self.op.detections.saturating_mul(4)).saturating_add(64);
        Work { units: self.count + candidates, per_unit }
    }

    fn run(&self, memory: &mut Memory<'_>, units: Range<usize>) -> Result<(), Fault> {
        if units.start == 0 {
            self.begin(memory)?;
        }
        self.enqueue(memory, units.start..units.end.min(self.count)).ok_or(Fault::Buffer)?;
        for _ in units.start.max(self.count)..units.end {
            if self.is_heap_empty(memory) {
                break;
            }
            self.look_at_best(memory).ok_or(Fault::Buffer)?;
        }
        Ok(())
    }

    fn ends_early(&self, memory: &Memory<'_>, units_done: usize) -> bool {
        units_done >= self.count && self.is_heap_empty(memory)
    }
}
