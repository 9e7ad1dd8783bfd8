//! Columns are the positions on axis 1: an ndict keeps one example in each.

use core::ops::Range;

use super::error::ForKey;
use super::storage::Plan;
use super::stored::Record;
use super::view::{MALFORMED, slots};
use super::{Dict, DictError, DictView, Tensors};
use crate::dataset::Shuffle;
use crate::tensor::{DType, Scalar, Shape, ShapeError, TensorError, TensorView};

const AXIS: usize = 1;

/// A tensor as rows of cells, where a cell is all that one column has in one row.
#[derive(Clone, Copy)]
struct Grid<'a> {
    record: Record<'a>,
    rows: usize,
    columns: usize,
    cell_bytes: usize,
}

impl<'a> Grid<'a> {
    fn of(record: Record<'a>) -> Result<Self, DictError> {
        let [rows, columns, cell] = record.shape.around(AXIS).for_key(record.key)?;
        Ok(Self { record, rows, columns, cell_bytes: cell * record.dtype.size() })
    }

    fn no_column(&self, column: usize) -> DictError {
        DictError::Column { key: self.record.key.into(), column, columns: self.columns }
    }

    /// The end may lie beyond the last column, as that of a last short minibatch does.
    fn clamp(&self, Range { start, end }: Range<usize>) -> Result<Range<usize>, DictError> {
        if start > end {
            Err(DictError::Backwards { start, end })
        } else if start > self.columns {
            Err(self.no_column(start))
        } else {
            Ok(start..end.min(self.columns))
        }
    }

    fn shape_with(&self, columns: usize) -> Result<Shape, DictError> {
        self.record.shape.with_length(AXIS, columns).for_key(self.record.key)
    }

    /// The bytes that these columns have in one row.
    fn span(&self, row: usize, columns: &Range<usize>) -> Range<usize> {
        let offset = |column| (row * self.columns + column) * self.cell_bytes;
        offset(columns.start)..offset(columns.end)
    }

    /// The bytes that these columns have in each row.
    fn spans(self, columns: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'a> {
        self.occupied_rows().map(move |row| self.span(row, &columns))
    }

    /// A tensor without elements may still claim millions of rows.
    fn occupied_rows(&self) -> Range<usize> {
        0..if self.record.bytes() == 0 { 0 } else { self.rows }
    }

    fn swap(&self, elements: &mut [u8], left: usize, right: usize) -> Option<()> {
        for row in self.occupied_rows() {
            let cells = [left, right].map(|column| self.span(row, &(column..column + 1)));
            let [left, right] = elements.get_disjoint_mut(cells).ok()?;
            left.swap_with_slice(right);
        }
        Some(())
    }
}

/// Copies these spans of `source` end to end.
fn join(
    source: TensorView<'_>,
    spans: impl Iterator<Item = Range<usize>>,
    mut out: &mut [u8],
) -> Result<(), DictError> {
    for span in spans {
        let bytes = source.bytes().get(span).ok_or(MALFORMED)?;
        out.split_off_mut(..bytes.len()).ok_or(MALFORMED)?.copy_from_slice(bytes);
    }
    Ok(())
}

fn source_grid<'a>(plan: &Plan<'a>) -> Result<Grid<'a>, DictError> {
    Grid::of(Record { shape: *plan.source.shape(), ..plan.record })
}

pub(super) fn slice<const BYTES: usize, const TABLE: usize>(
    dict: DictView<'_>,
    columns: Range<usize>,
) -> Result<Dict<BYTES, TABLE>, DictError> {
    let plans = dict.iter().map(Plan::like).map(|plan| {
        let grid = source_grid(&plan)?;
        Ok(plan.with_shape(grid.shape_with(grid.clamp(columns.clone())?.len())?))
    });
    Dict::build(plans, &mut |plan, out| {
        let grid = source_grid(plan)?;
        join(plan.source, grid.spans(grid.clamp(columns.clone())?), out)
    })
}

pub(super) fn gather<const BYTES: usize, const TABLE: usize>(
    dict: DictView<'_>,
    columns: &[usize],
) -> Result<Dict<BYTES, TABLE>, DictError> {
    let plans = dict.iter().map(Plan::like).map(|plan| {
        let grid = source_grid(&plan)?;
        match columns.iter().find(|&&column| column >= grid.columns) {
            Some(&column) => Err(grid.no_column(column)),
            None => Ok(plan.with_shape(grid.shape_with(columns.len())?)),
        }
    });
    Dict::build(plans, &mut |plan, out| {
        let grid = &source_grid(plan)?;
        let cells = |row| columns.iter().map(move |&column| grid.span(row, &(column..column + 1)));
        join(plan.source, grid.occupied_rows().flat_map(cells), out)
    })
}

impl<const BYTES: usize, const TABLE: usize> Dict<BYTES, TABLE> {
    /// Writes each tensor of `values` over these columns of the tensor that has its key. It must
    /// have the type and the shape that [`columns`](Tensors::columns) would give.
    pub fn set_columns(
        &mut self,
        columns: Range<usize>,
        values: &impl Tensors,
    ) -> Result<(), DictError> {
        self.storage().update_from(values.view(), &|record, new, mut elements| {
            let grid = Grid::of(record)?;
            let columns = grid.clamp(columns.clone())?;
            new.expect_like(record.dtype, &grid.shape_with(columns.len())?).for_key(record.key)?;
            let mut new = new.bytes();
            for span in grid.spans(columns) {
                elements.write(span.start, new.split_off(..span.len()).ok_or(MALFORMED)?)?;
            }
            Ok(())
        })
    }

    /// Replaces each element in these columns with what `map` makes of its key and value, cast to
    /// its type. `map` is asked twice for each: once to see that all results fit, once to store.
    ///
    /// ```
    /// # use tazzina::{dict::*, tensor::*};
    /// let mut data = Dict::<8>::new();
    /// data.insert("x", TensorView::new(&[2, 3], &[1u8, 2, 3, 4, 5, 6])?)?;
    /// data.map_columns(1..3, |_key, value| 10.0 * value)?;
    /// assert_eq!(data.values::<u8>("x")?, [1, 20, 30, 4, 50, 60]);
    /// # Ok::<(), DictError>(())
    /// ```
    pub fn map_columns(
        &mut self,
        columns: Range<usize>,
        map: impl Fn(&str, f64) -> f64,
    ) -> Result<(), DictError> {
        self.storage().update(&|record, mut elements| {
            let (grid, size) = (Grid::of(record)?, record.dtype.size());
            let spans = grid.spans(grid.clamp(columns.clone())?);
            spans.flat_map(|span| span.start / size..span.end / size).try_for_each(|index| {
                let value = elements.get(index)?;
                if !value.is_same_number(Scalar::Float(value.to_f64())) {
                    let dtype = DType::F64;
                    return Err(TensorError::Inexact { index, dtype }).for_key(record.key);
                }
                elements.set(index, Scalar::Float(map(record.key, value.to_f64())))
            })
        })
    }

    /// Reorders the columns of every tensor alike, so that examples stay with their labels. All
    /// must have as many. Column `i` becomes what was column `i` of the [`Shuffle`] with this seed.
    pub fn shuffle_columns(&mut self, seed: u64) -> Result<(), DictError> {
        let mut count = None;
        for slot in slots(self.view().table) {
            let found = Grid::of(slot.record)?.columns;
            let expected = *count.get_or_insert(found);
            if found != expected {
                let mismatch = ShapeError::Length { axis: AXIS, expected, found };
                return Err(mismatch).for_key(slot.record.key);
            }
        }
        let order = Shuffle::new(count.unwrap_or(0), seed);
        let storage = self.storage();
        for slot in slots(storage.table).filter(|slot| !slot.data.is_empty()) {
            let elements = storage.data.get_mut(slot.elements()).ok_or(MALFORMED)?;
            reorder(&Grid::of(slot.record)?, elements, &order).ok_or(MALFORMED)?;
        }
        Ok(())
    }
}

/// Permutes in place and with no table: a column that an earlier swap displaced is found by
/// following the order on from where it was.
fn reorder(grid: &Grid<'_>, elements: &mut [u8], order: &Shuffle) -> Option<()> {
    for column in 0..grid.columns {
        let mut source = order.get(column)?;
        while source < column {
            source = order.get(source)?;
        }
        if source != column {
            grid.swap(elements, column, source)?;
        }
    }
    Some(())
}
