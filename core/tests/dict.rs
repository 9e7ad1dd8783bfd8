//! Seeded properties of dictionaries, with a `BTreeMap` as the expected answer.

#![cfg(test)]

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tazzina::dataset::Shuffle;
use tazzina::dict::{self, DictError, DictView, Tensors};
use tazzina::image::{Header, SectionTag};
use tazzina::tensor::{DType, Shape, TensorView};
use tazzina::{Aligned, Image};

type Dict = dict::Dict<8192, 1024>;
type Tensor = (DType, Shape, Vec<u8>);
type Map = BTreeMap<String, Tensor>;

const KEY: &str = "[abA/è]{0,3}";

fn tensor(
    dtypes: &'static [DType],
    lengths: impl Strategy<Value = Vec<usize>>,
) -> impl Strategy<Value = Tensor> {
    (select(dtypes), lengths).prop_flat_map(|(dtype, lengths)| {
        let shape = Shape::new(&lengths).unwrap();
        (Just(dtype), Just(shape), vec(any::<u8>(), shape.elements() * dtype.size()))
    })
}

fn map(dtypes: &'static [DType]) -> impl Strategy<Value = Map> {
    btree_map(KEY, tensor(dtypes, vec(0..4usize, 0..4)), 0..6)
}

fn map_of_columns(columns: usize) -> impl Strategy<Value = Map> {
    let lengths = (0..3usize, 1..3usize).prop_map(move |(rows, cell)| vec![rows, columns, cell]);
    btree_map(KEY, tensor(DType::ALL, lengths), 1..4)
}

fn view((dtype, shape, bytes): &Tensor) -> TensorView<'_> {
    TensorView::from_bytes(*dtype, *shape, bytes).unwrap()
}

fn owned(map: &Map) -> Dict {
    let mut dict = Dict::new();
    map.iter().rev().for_each(|(key, tensor)| dict.insert(key, view(tensor)).unwrap());
    dict
}

fn holds(dict: &impl Tensors, map: &Map) -> bool {
    dict.iter().eq(map.iter().map(|(key, tensor)| (&**key, view(tensor))))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_change_that_does_not_fit_changes_nothing(
        changes in vec((KEY, proptest::option::of(tensor(DType::ALL, vec(0..4usize, 0..3)))), 0..30)
    ) {
        let (mut dict, mut map) = (dict::Dict::<96, 40>::new(), Map::new());
        for (key, tensor) in changes {
            match tensor {
                None => prop_assert_eq!(dict.remove(&key).is_ok(), map.remove(&key).is_some()),
                Some(tensor) => match dict.insert(&key, view(&tensor)) {
                    Ok(()) => _ = map.insert(key, tensor),
                    Err(DictError::Full { needed, .. }) => prop_assert!(needed > 96),
                    Err(DictError::TableFull { needed, .. }) => prop_assert!(needed > 40),
                    Err(other) => panic!("{other}"),
                },
            }
            prop_assert!(holds(&dict, &map));
        }
    }

    #[test]
    fn postcard_and_images_keep_every_bit(map in map(DType::ALL)) {
        let (dict, mut buffer) = (owned(&map), Aligned([0xa5; 4096]));
        let message = postcard::to_slice(&dict, &mut buffer.0).unwrap();
        prop_assert!(holds(&postcard::from_bytes::<Dict>(message).unwrap(), &map));

        let image = dict.write_image(&mut buffer.0).unwrap();
        prop_assert_eq!(dict.image_length(), Ok(image.len()));
        prop_assert!(holds(&DictView::open(&Image::open(image).unwrap()).unwrap(), &map));
    }

    #[test]
    fn a_damaged_section_is_refused_or_whole(map in map(DType::ALL), at: usize, byte: u8) {
        let mut buffer = Aligned([0; 4096]);
        let length = owned(&map).write_image(&mut buffer.0).unwrap().len();
        let image = &mut buffer.0[..length];
        image[Header::SIZE + at % (length - Header::SIZE).min(48)] = byte;
        Header::seal(image).unwrap();
        if let Ok(dict) = Image::open(image).and_then(|image| DictView::open(&image)) {
            prop_assert!(dict.keys().is_sorted());
            prop_assert!(dict.iter().all(|(key, tensor)| dict.get(key) == Ok(tensor)));
        }
    }

    #[test]
    fn unflatten_undoes_flatten(first in map(&[DType::F32]), second in map(&[DType::F32])) {
        let (dicts, mut buffer) = ([owned(&first), owned(&second)], [0.0f32; 512]);
        let views = dicts.each_ref().map(Dict::view);
        let flat = dict::flatten_all(&views, &mut buffer).unwrap();
        let bytes = first.values().chain(second.values()).flat_map(|tensor| tensor.2.clone());
        prop_assert!(flat.iter().flat_map(|value| value.to_le_bytes()).eq(bytes));
        let back: [Dict; 2] = dict::unflatten_all(views, flat).unwrap();
        prop_assert_eq!(back, dicts);
    }

    #[test]
    fn unmerge_undoes_merge(first in map(DType::ALL), second in map(DType::ALL)) {
        // The prefix is long enough to lengthen the key's own length.
        let (dicts, long) = ([owned(&first), owned(&second)], "v".repeat(126));
        let merged: Dict = dict::merge(&[("w_", dicts[0].view()), (&long, dicts[1].view())]).unwrap();
        let back: [Dict; 2] = merged.unmerge(["w_", &long]).unwrap();
        prop_assert_eq!(back, dicts);
    }

    #[test]
    fn a_shuffle_in_place_is_a_gather(map in map_of_columns(37), seed: u64) {
        let (mut dict, order) = (owned(&map), Vec::from_iter(Shuffle::new(37, seed).iter()));
        let gathered: Dict = dict.gather_columns(&order).unwrap();
        dict.shuffle_columns(seed).unwrap();
        prop_assert_eq!(dict, gathered);
    }

    #[test]
    fn columns_put_back_give_the_whole(map in map_of_columns(7), step in 1..9usize) {
        let dict = owned(&map);
        let mut copy: Dict = dict.ones_like().unwrap();
        for start in (0..7).step_by(step) {
            let batch: Dict = dict.columns(start..start + step).unwrap();
            copy.set_columns(start..start + step, &batch).unwrap();
        }
        prop_assert_eq!(copy, dict);
    }
}

#[test]
fn an_update_that_fails_late_changes_nothing() {
    let of = |a: u8, b: u8| {
        let scalar = |value| (DType::U8, Shape::SCALAR, vec![value]);
        owned(&Map::from([("a".into(), scalar(a)), ("b".into(), scalar(b))]))
    };
    let mut dict = of(1, 200);
    let overflow = dict.accumulate(&of(1, 100)).unwrap_err();
    assert_eq!(overflow.to_string(), "tensor \"b\": element 0 is beyond the range of u8");

    let mut other = of(5, 6);
    other.insert("b", TensorView::new(&[], &[6i8]).unwrap()).unwrap();
    let wrong_type = dict.assign(&other).unwrap_err();
    assert_eq!(wrong_type.to_string(), "tensor \"b\": expected u8 elements, found i8");
    assert_eq!(dict, of(1, 200));

    other.remove("b").unwrap();
    dict.assign(&other).unwrap();
    assert_eq!(dict, of(5, 200));
}

#[test]
fn the_section_is_as_specified() {
    let (mut dict, mut buffer) = (Dict::new(), Aligned([0xa5; 64]));
    dict.insert("w", TensorView::new(&[1, 2], &[3i8, -4]).unwrap()).unwrap();
    let image = Image::open(dict.write_image(&mut buffer.0).unwrap()).unwrap();
    let expected = [6, 1, b'w', 2, 2, 1, 2, 0, 3, 0xfc, 0, 0, 0, 0, 0, 0];
    assert_eq!(image.section(SectionTag::TENSORS), Ok(&expected[..]));
}
