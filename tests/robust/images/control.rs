//! Forged loops, state and schedules of calls.

use rand_mt::Mt;
use tazzina::format::control::{Control, When, Wrapped};
use tazzina::format::model::Record;
use tazzina::kernel::{self, KernelId};
use tazzina::model::Progress;
use tazzina::{Image, Model};

use super::every_kernel::frozen;
use super::exercise::{Words, exercise};
use super::forgery::{RawModel, take};

/// Forgeries that may rightly take more steps than this only have to return from each.
const MOST_STEPS: usize = 1 << 14;

type RawRecord = (KernelId, Vec<u8>);

fn control((kernel, body): &RawRecord) -> Option<(Control, &[u8])> {
    postcard::take_from_bytes(body).ok().filter(|_| *kernel == kernel::CONTROL.id())
}

/// Moves, drops, doubles or rewrites one record.
fn lie(records: &mut Vec<RawRecord>, random: &mut Mt) {
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let (place, other) = (below(records.len()), below(records.len()));
    let [first, count] = [0; 2].map(|_| [0, 1, 2, 3, 4, 8, 0x8000, 0xFFFF][below(8)]);
    let offset = [below(64), 8 * below(64), 1 << 31][below(3)];
    let forged = match control(&records[place]) {
        Some((Control::Call(when), mut rest)) if below(4) > 0 => {
            let mut wrapped: Wrapped = take(&mut rest).unwrap();
            let strides = postcard::to_stdvec(&[offset as i64, -(offset as i64)]).unwrap();
            let when = match below(4) {
                0 => When::Turns { depth: below(3), first, count },
                1 => When::Inferences { period: 1 << below(16), first, count },
                2 => When::AfterReset,
                _ => {
                    wrapped.strides = &strides;
                    when
                }
            };
            [&postcard::to_stdvec(&(Control::Call(when), wrapped)).unwrap()[..], rest].concat()
        }
        Some((Control::Start(mut partition), _)) if below(2) > 0 => {
            (partition.state_bytes, partition.boundaries[0]) = (offset, 8 * below(8));
            postcard::to_stdvec(&Control::Start(partition)).unwrap()
        }
        Some((Control::Loop { .. }, _)) => {
            postcard::to_stdvec(&Control::Loop { turns: count }).unwrap()
        }
        _ => {
            let (turns, flag) = (count, offset);
            let controls = [
                Control::Loop { turns },
                Control::End,
                Control::LeaveUnless { flag },
                Control::Finish,
            ];
            let new = postcard::to_stdvec(&controls[below(controls.len())]).unwrap();
            return match below(4) {
                0 => records.swap(place, other),
                1 => drop(records.remove(place)),
                2 => records.insert(place, records[other].clone()),
                _ => records.insert(place, (kernel::CONTROL.id(), new)),
            };
        }
    };
    records[place].1 = forged;
}

/// The most steps of an inference, from the image alone: one for each unit of a call, and one for
/// each record in each turn of the loops round it.
fn most_steps(model: &Model, records: &[RawRecord]) -> usize {
    let mut steps = model.footprints().map(|it| it.units).fold(1, usize::saturating_add);
    let mut loops = Vec::new();
    for record in records {
        steps = steps.saturating_add(loops.iter().product());
        match control(record) {
            Some((Control::Loop { turns }, _)) => loops.push(usize::from(turns)),
            Some((Control::End, _)) => _ = loops.pop(),
            _ => {}
        }
    }
    steps
}

/// Whether the image opens and its inferences end, whatever the arena holds, or `None` if it is refused.
fn ends_in_time(bytes: &[u8], records: &[RawRecord], random: &mut Mt) -> Option<bool> {
    _ = exercise(bytes);
    let model = Model::open(&Image::open(bytes).unwrap(), kernel::ALL).ok()?;
    let steps = Some(most_steps(&model, records)).filter(|&steps| steps <= MOST_STEPS)?;
    let mut arena = Words::of(&vec![0; model.arena_bytes()]);
    let mut runner = model.runner(arena.bytes_mut()).unwrap();
    Some((0..3).all(|_| {
        let is_done = (0..steps)
            .any(|_| !matches!(runner.step(1), Ok(Progress::WithinLayer | Progress::LayerDone)));
        random.fill_bytes(runner.bytes_mut(0..model.arena_bytes()).unwrap());
        is_done
    }))
}

#[test]
fn forged_loops_and_state_end_when_their_records_say() {
    let (mut random, mut outcomes) = (Mt::new(1), [0; 2]);
    for (name, image) in frozen() {
        let Some(model) = RawModel::of(&image) else { continue };
        let records = model.records().map(|Record { kernel, body }| (kernel, body.to_vec()));
        let records = Vec::from_iter(records);
        for attempt in 0..if records.iter().any(|it| control(it).is_some()) { 60 } else { 0 } {
            let mut records = records.clone();
            (0..=attempt % 2).for_each(|_| lie(&mut records, &mut random));
            let encode = |(kernel, body): &RawRecord| {
                postcard::to_stdvec(&Record { kernel: *kernel, body }).unwrap()
            };
            let forged = model.image(&Vec::from_iter(records.iter().flat_map(encode)));
            let outcome = ends_in_time(&forged, &records, &mut random);
            assert_ne!(outcome, Some(false), "{name}, attempt {attempt}");
            outcomes[usize::from(outcome.is_some())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 50), "refused and run: {outcomes:?}");
}
