use super::{Dataset, DatasetError, Label, expect_example};
use crate::tensor::{DType, Scalar, Shape, ShapeError, TensorView};

/// Examples that lie along axis 1 of a tensor, as an ndict keeps them.
///
/// ```
/// use tazzina::dataset::{Columns, Dataset};
/// use tazzina::dict::{Dict, Tensors};
/// use tazzina::tensor::TensorView;
///
/// let mut data = Dict::<16>::new();
/// data.insert("x", TensorView::new(&[2, 3], &[1u8, 2, 3, 4, 5, 6])?)?;
/// data.insert("y", TensorView::new(&[1, 3], &[0u8, 0, 1])?)?;
///
/// let mut examples = Columns::new(data.get("x")?)?.with_labels(data.get("y")?)?;
/// let mut last = [0u8; 2];
/// assert_eq!(examples.read(2, &mut last)?, Some(1));
/// assert_eq!(last, [3, 6]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Columns<'a> {
    examples: TensorView<'a>,
    labels: Option<TensorView<'a>>,
    len: usize,
}

impl<'a> Columns<'a> {
    /// Examples without labels. Each has the tensor's shape, less axis 1.
    pub fn new(examples: TensorView<'a>) -> Result<Self, DatasetError> {
        Ok(Self { examples, labels: None, len: examples.shape().length(1)? })
    }

    /// Adds labels: a list or a row of class numbers, or a row of scores for each class, in which
    /// the first greatest of a column is its label.
    pub fn with_labels(self, labels: TensorView<'a>) -> Result<Self, DatasetError> {
        let (axis, found) = match **labels.shape() {
            [columns] => (0, columns),
            [_, columns] => (1, columns),
            _ => return Err(ShapeError::Rank { expected: 2, found: labels.shape().rank() }.into()),
        };
        if found != self.len {
            return Err(ShapeError::Length { axis, expected: self.len, found }.into());
        }
        Ok(Self { labels: Some(labels), ..self })
    }

    fn label(&self, labels: TensorView<'_>, index: usize) -> Option<usize> {
        let mut column = cells(labels, labels.dtype().size(), self.len, index)
            .filter_map(|cell| Scalar::read(labels.dtype(), cell));
        if labels.shape().elements() == self.len {
            let number = column.next()?.to_f64();
            return Some(number as u32).filter(|&n| f64::from(n) == number).map(|n| n as usize);
        }
        let scores = column.map(Scalar::to_f64).enumerate();
        scores.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(row, _)| row)
    }
}

/// What one of a tensor's `columns` has in each row.
fn cells(
    tensor: TensorView<'_>,
    cell_bytes: usize,
    columns: usize,
    column: usize,
) -> impl Iterator<Item = &[u8]> {
    tensor.bytes().chunks_exact(cell_bytes.max(1)).skip(column).step_by(columns.max(1))
}

impl Dataset for Columns<'_> {
    fn len(&self) -> usize {
        self.len
    }

    fn dtype(&self) -> DType {
        self.examples.dtype()
    }

    fn shape(&self) -> Shape {
        let others = self.examples.shape().iter().enumerate().filter(|&(axis, _)| axis != 1);
        Shape::collect(others.map(|(_, &length)| length)).unwrap_or_default()
    }

    fn read_bytes(&mut self, index: usize, example: &mut [u8]) -> Result<Label, DatasetError> {
        expect_example(self, index, example)?;
        let [_, _, cell] = self.examples.shape().around(1)?;
        let stored = cells(self.examples, cell * self.dtype().size(), self.len, index).flatten();
        example.iter_mut().zip(stored).for_each(|(byte, stored)| *byte = *stored);
        let label = |labels| self.label(labels, index).ok_or(DatasetError::Label { index });
        self.labels.map(label).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examples() -> Columns<'static> {
        Columns::new(TensorView::new(&[2, 3, 2], b"aAbBcCdDeEfF").unwrap()).unwrap()
    }

    fn labels(lengths: &[usize], values: &[f32]) -> Vec<Result<Label, DatasetError>> {
        let labels = TensorView::new(lengths, values).unwrap();
        let mut examples = examples().with_labels(labels).unwrap();
        (0..3).map(|index| examples.read(index, &mut [0u8; 4])).collect()
    }

    #[test]
    fn an_example_keeps_the_other_axes() {
        let mut example = [0u8; 4];
        assert_eq!(examples().read(1, &mut example), Ok(None));
        assert_eq!((&example, &*examples().shape()), (b"bBeE", &[2, 2][..]));
        assert_eq!(examples().read(3, &mut example), Err(DatasetError::Index { index: 3, len: 3 }));
    }

    #[test]
    fn labels_are_numbers_or_scores() {
        assert_eq!(labels(&[3], &[2.0, 0.0, 1.0]), [2, 0, 1].map(|label| Ok(Some(label))));
        let one_hot = [0.0, 1.0, 0.5, 1.0, 0.0, 0.5];
        assert_eq!(labels(&[2, 3], &one_hot), [1, 0, 0].map(|label| Ok(Some(label))));
        let no_classes = [0, 1, 2].map(|index| Err(DatasetError::Label { index }));
        assert_eq!(labels(&[1, 3], &[-1.0, 0.5, f32::NAN]), no_classes);
    }

    #[test]
    fn there_is_a_label_for_each_column() {
        let refusal = examples().with_labels(TensorView::new(&[1, 2], &[0u8; 2]).unwrap());
        let mismatch = ShapeError::Length { axis: 1, expected: 3, found: 2 };
        assert_eq!(refusal.unwrap_err(), mismatch.into());
    }
}
