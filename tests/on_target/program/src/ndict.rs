//! Compares `tazzina::dict` with what anglepy's `ndict.py` did, as `ndict-vectors.json` records it.

use core::ops::Range;

use tazzina::dataset::Shuffle;
use tazzina::dict::{self, DictError, DictView, Tensors};
use tazzina::tensor::{DType, ShapeError, TensorError, TensorView};

use super::value::{Value, dtype};

type Dict = dict::Dict<512>;
type Few<T> = heapless::Vec<T, 64>;

/// Checks every vector, and gives how many there were.
pub fn check_all(encoded: &[u8]) -> usize {
    Value::Pairs(encoded).items().map(check).count()
}

fn check(case: Value) {
    let (op, name) = (case.at("op").text(), case.at("name").text());
    let [raises, is_quirk] = ["raises", "quirk"].map(|key| case.at(key) != Value::Null);
    if (op, name) == ("merge", "too few prefixes") {
        // The compiler refuses this one: `merge` takes each dictionary with its prefix.
        return assert!(raises);
    }
    let refusal = refusal(op, name);
    assert!(is_quirk || raises == refusal.is_some(), "{op}, {name}");

    let before = case.at("args").at("d");
    let mut subject = if before == Value::Null { Dict::new() } else { owned(before) };
    assert_eq!(perform(op, case, &mut subject).err(), refusal, "{op}, {name}");
    if refusal.is_some() && before != Value::Null {
        assert_eq!(subject, owned(before), "{op}, {name}");
    }
}

/// Our error, where the original raises one or has a quirk that hides a mistake.
fn refusal(op: &str, name: &str) -> Option<DictError> {
    let tensor = |key: &str, cause: TensorError| DictError::Tensor { key: key.into(), cause };
    let length = |key, axis, expected, found| {
        tensor(key, ShapeError::Length { axis, expected, found }.into())
    };
    let no_column = |column| DictError::Column { key: "x".into(), column, columns: 5 };
    Some(match (op, name) {
        ("getCols", "negative start") => DictError::Backwards { start: usize::MAX - 1, end: 5 },
        ("getCols", "reversed range") => DictError::Backwards { start: 4, end: 1 },
        ("getCols", "rank 1") => tensor("b", ShapeError::Axis { axis: 1, rank: 1 }.into()),
        ("getColsFromIndices", "negative index") => no_column(usize::MAX),
        ("getColsFromIndices", "out of range") => no_column(5),
        ("setCols", "broadcast") => length("x", 1, 3, 1),
        ("setCols", "wrong width") => length("x", 1, 3, 2),
        ("setCols", "missing key") | ("sum", "later dictionary has an extra key") => {
            DictError::Missing("z".into())
        }
        ("sum", "shapes differ") => length("a", 0, 2, 3),
        ("sum", "broadcast") => length("a", 1, 3, 1),
        ("sum", "none") => DictError::NothingToSum,
        ("unflatten", "too long") => DictError::Flat { needed: 13, found: 15 },
        ("unflatten", "too short") => DictError::Flat { needed: 13, found: 12 },
        ("merge", "collision") => DictError::Repeated("abc".into()),
        ("unmerge", "key without prefix") => DictError::Unclaimed("step".into()),
        ("setShapes", "wrong size") => {
            tensor("v", ShapeError::Elements { expected: 24, found: 25 }.into())
        }
        ("setShapes", "missing shape") => DictError::Missing("v".into()),
        ("astype", "int32 to uint8") => {
            tensor("a", TensorError::OutOfRange { index: 0, dtype: DType::U8 })
        }
        _ => return None,
    })
}

/// Does what the original calls `op`, and compares the outcome with the original's.
fn perform(op: &str, case: Value, subject: &mut Dict) -> Result<(), DictError> {
    let (args, result) = (case.at("args"), case.at("result"));
    let after = case.at("args_after").at("d");
    let several: heapless::Vec<Dict, 3> = match args.at("ds") {
        Value::Null => heapless::Vec::new(),
        dicts => dicts.items().map(owned).collect(),
    };
    let views: Few<DictView> = several.iter().map(Dict::view).collect();
    let pair = || [views[0], views[1]];
    let mut buffer = [0.0f64; 64];
    match op {
        "getCols" => expect(&subject.columns(range(args))?, result),
        "getcols_multiple" => expect_all(&dict::columns_of_all(pair(), range(args))?, result),
        "getColsFromIndices" => {
            let columns: Few<_> = args.at("colIndices").items().map(position).collect();
            expect(&subject.gather_columns(&columns)?, result);
        }
        "setCols" => {
            subject.set_columns(range(args), &owned(args.at("x")))?;
            expect(subject, after);
        }
        "mapCols" => {
            subject.map_columns(range(args), |_, value| 2.0 * value + 1.0)?;
            expect(subject, after);
        }
        // The original also overwrites its first argument, which a view rules out.
        "sum" => expect(&dict::sum(&views)?, result),
        "size" => assert_eq!(subject.elements(), position(result)),
        "clone" => expect(&subject.to_dict()?, result),
        "cloneZeros" => expect_in_types_of(subject, &subject.zeros_like()?, result)?,
        "cloneOnes" => expect_in_types_of(subject, &subject.ones_like()?, result)?,
        "flatten" => {
            expect_flat(subject.flatten(&mut buffer)?, result);
            // The type is the caller's, where the original's is always float64.
            let narrow = subject.flatten(&mut [0.0f32; 64])?.iter().copied().collect::<Few<_>>();
            expect_flat(&narrow.into_iter().map(f64::from).collect::<Few<_>>(), result);
        }
        "flatten_multiple" => expect_flat(dict::flatten_all(&views, &mut buffer)?, result),
        "unflatten" => expect(&subject.unflatten(&floats(args.at("flat")))?, result),
        "unflatten_multiple" => {
            expect_all(&dict::unflatten_all(pair(), &floats(args.at("flat")))?, result);
        }
        "merge" => {
            let parts: Few<_> = args.at("prefixes").items().map(Value::text).zip(views).collect();
            expect(&dict::merge(&parts)?, result);
        }
        "unmerge" => unmerge(subject, case)?,
        "getShapes" => {
            let ours = subject.shapes().map(|(key, shape)| (key, shape.iter().copied().collect()));
            let lengths = |shape: Value| shape.items().map(position).collect::<Few<_>>();
            let ours: heapless::Vec<(_, Few<_>), 8> = ours.collect();
            assert!(ours.into_iter().eq(result.pairs().map(|(key, shape)| (key, lengths(shape)))));
        }
        "setShapes" => {
            let lengths = |shape: Value| shape.items().map(|n| n.number() as isize).collect();
            let shapes = args.at("shapes").pairs().map(|(key, shape)| (key, lengths(shape)));
            let shapes: heapless::Vec<(_, Few<_>), 8> = shapes.collect();
            let shapes: Few<_> = shapes.iter().map(|(key, lengths)| (*key, &**lengths)).collect();
            subject.set_shapes(&shapes)?;
            expect(subject, result);
        }
        "pNorm" => {
            assert_eq!(subject.norms().count(), result.pairs().count());
            for (key, norm) in subject.norms() {
                assert!((norm - result.at(key).number()).abs() <= 1e-6 * norm, "{key}: {norm}");
            }
        }
        "hasNaN" => assert_eq!(Value::Bool(subject.has_nan()), result),
        "astype" => expect(&subject.cast(dtype(args.at("_type").text()))?, result),
        "ordered" => expect(subject, result),
        "ordereddicts" => expect_all(&several, result),
        "orderedvals" => {
            let ours = views.iter().flat_map(DictView::iter).map(|(_, tensor)| tensor);
            assert!(ours.eq(result.items().map(Value::tensor)));
        }
        // The order is our own. All that carries over is that every key has the same one.
        "shuffleCols" => {
            let order: Few<_> = Shuffle::new(5, 7).iter().collect();
            let gathered: Dict = subject.gather_columns(&order)?;
            subject.shuffle_columns(7)?;
            assert!(*subject == gathered && !order.is_sorted());
        }
        _ => panic!("nothing checks {op}"),
    }
    Ok(())
}

fn unmerge(subject: &Dict, case: Value) -> Result<(), DictError> {
    let prefixes: Few<_> = case.at("args").at("prefixes").items().map(Value::text).collect();
    let parts: [Dict; 2] = match prefixes[..] {
        [first, second] => subject.unmerge([first, second])?,
        [only] => subject.unmerge([only]).map(|[part]| [part, Dict::new()])?,
        _ => panic!("no vector had {prefixes:?}"),
    };
    if case.at("name").text() == "nested prefixes" {
        // Only the longest prefix takes a key, so "l1" does not get "0w".
        for (part, key) in parts.iter().zip(["l1w", "l10w"]) {
            assert!(part.iter().eq([("w", subject.get(key)?)]));
        }
    } else {
        expect_all(&parts, case.at("result"));
    }
    Ok(())
}

fn owned(pairs: Value) -> Dict {
    let mut dict = Dict::new();
    pairs.pairs().for_each(|(key, tensor)| dict.insert(key, tensor.tensor()).unwrap());
    dict
}

/// A negative position wraps, as it would if a caller cast one.
fn position(number: Value) -> usize {
    number.number() as isize as usize
}

fn range(args: Value) -> Range<usize> {
    position(args.at("ifrom"))..position(args.at("ito"))
}

fn floats(tensor: Value) -> Few<f32> {
    tensor.tensor().scalars().map(|value| value.to_f64() as f32).collect()
}

/// The same keys in the same order, with the same types, shapes and bits.
#[track_caller]
fn expect(ours: &Dict, theirs: Value) {
    let theirs = theirs.pairs().map(|(key, tensor)| (key, tensor.tensor()));
    assert!(ours.iter().eq(theirs), "{ours}");
}

#[track_caller]
fn expect_all(ours: &[Dict], theirs: Value) {
    assert_eq!(ours.len(), theirs.items().count());
    ours.iter().zip(theirs.items()).for_each(|(ours, theirs)| expect(ours, theirs));
}

#[track_caller]
fn expect_flat(ours: &[f64], theirs: Value) {
    assert_eq!(TensorView::new(&[ours.len()], ours), Ok(theirs.tensor()));
}

/// The original's numbers, which are always float64, in the types of `source`.
fn expect_in_types_of(source: &Dict, ours: &Dict, theirs: Value) -> Result<(), DictError> {
    assert!(ours.iter().zip(source.iter()).all(|((_, a), (_, b))| a.dtype() == b.dtype()));
    expect(&ours.cast(DType::F64)?, theirs);
    Ok(())
}
