//! Writes a planned schedule as the model section, which `docs/image-format.md` specifies.

use std::collections::HashMap;

use tazzina::format::control::{Control, Partition, Wrapped};
use tazzina::format::model::{Head, Input, Place, Record, WORD, Wiring};
use tazzina::image::ALIGNMENT;
use tazzina::kernel::CONTROL;
use tazzina::model::Port;

use super::plan::Plan;
use super::schedule::{Call, Endpoint, Loop, Operand, Region, Repeat, Schedule};
use crate::Result;
use crate::base::memory;

/// About the code of `CONTROL`. Sharing less data than this would not pay for linking it.
const CONTROL_BYTES: usize = 1024;

/// Data shorter than a wrapped call's extra bytes is not worth sharing.
const WRAPPER_BYTES: usize = 16;

pub fn model_section(schedule: &Schedule, plan: &Plan) -> Result<Vec<u8>> {
    let constants = schedule.buffers.iter().filter(|it| it.region == Region::Constants);
    let constants: Vec<_> = constants.filter_map(|it| it.contents.as_ref()).collect();
    let tensor_bytes =
        constants.iter().map(|it| it.bytes().len().next_multiple_of(ALIGNMENT)).sum();
    let data = Data::arrange(schedule, plan, tensor_bytes);
    let constant_bytes = data.shared_end.next_multiple_of(ALIGNMENT);

    let layers = &records(schedule, plan, &data)?;
    let head = Head { arena_bytes: plan.arena_bytes, constant_bytes, layers };
    let ends = [&schedule.inputs, &schedule.outputs]
        .map(|ends| ends.iter().map(|end| port(schedule, end)).collect::<Vec<_>>());
    let mut section = Vec::new();
    append_padded(&mut section, &postcard::to_stdvec(&(head, ends))?, ALIGNMENT);

    let own_bytes: usize = data.own.iter().map(|data| data.len().next_multiple_of(WORD)).sum();
    memory::expect_room(constant_bytes + own_bytes)?;
    section.reserve_exact(constant_bytes + own_bytes);
    // Planning has put the constants one after another.
    constants.iter().for_each(|it| append_padded(&mut section, it.bytes(), ALIGNMENT));
    data.shared.iter().for_each(|data| append_padded(&mut section, data, WORD));
    append_padded(&mut section, &[], ALIGNMENT);
    data.own.iter().for_each(|data| append_padded(&mut section, data, WORD));
    Ok(section)
}

/// Where the calls' weights and tables go.
#[derive(Default)]
struct Data<'s> {
    /// For each wrapped call, its data's offset among the constants.
    offsets: Vec<Option<usize>>,
    shared: Vec<&'s [u8]>,
    shared_end: usize,
    /// Of the other calls, in order.
    own: Vec<&'s [u8]>,
}

impl<'s> Data<'s> {
    fn arrange(schedule: &'s Schedule, plan: &Plan, start: usize) -> Self {
        let needs_wrapper = |index: usize| {
            schedule.calls[index].repeat != Repeat::default()
                || schedule.loops.iter().any(|it| it.calls.contains(&index))
        };
        let mut users = HashMap::<&[u8], usize>::new();
        for call in schedule.calls.iter().filter(|call| call.data.len() > WRAPPER_BYTES) {
            *users.entry(&call.data).or_default() += 1;
        }
        let saving: usize = users.iter().map(|(data, users)| data.len() * (users - 1)).sum();
        let may_share = saving >= CONTROL_BYTES
            || plan.partition != Partition::default()
            || (0..schedule.calls.len()).any(needs_wrapper);

        let (mut this, mut placed) =
            (Self { shared_end: start, ..Self::default() }, HashMap::new());
        for (index, data) in schedule.calls.iter().map(|call| &call.data[..]).enumerate() {
            let is_shared = may_share && users.get(data).is_some_and(|&users| users > 1);
            let offset = (is_shared || needs_wrapper(index)).then(|| {
                *placed.entry(data).or_insert_with(|| {
                    let offset = if data.is_empty() { 0 } else { this.shared_end };
                    this.shared.push(data);
                    this.shared_end += data.len().next_multiple_of(WORD);
                    offset
                })
            });
            this.own.extend(offset.is_none().then_some(data));
            this.offsets.push(offset);
        }
        this
    }
}

fn records(schedule: &Schedule, plan: &Plan, data: &Data) -> Result<Vec<u8>> {
    let mut records = Records::default();
    if plan.partition != Partition::default() {
        records.control(Control::Start(plan.partition))?;
    }
    let (mut loops, mut open) = (schedule.loops.iter().peekable(), Vec::<&Loop>::new());
    let mut layers = 0;
    for index in 0..=schedule.calls.len() {
        // Loops end from the inside out and begin from the outside in, each with its tests here.
        while let Some(inner) = open.last() {
            records.exits(schedule, &inner.exits, index)?;
            if open.pop_if(|inner| inner.calls.end == index).is_none() {
                break;
            }
            records.control(Control::End)?;
        }
        if schedule.settled == Some(index) {
            records.control(Control::Settled)?;
        }
        while let Some(next) = loops.next_if(|it| it.calls.start == index) {
            records.control(Control::Loop { turns: next.turns })?;
            records.exits(schedule, &next.exits, index)?;
            open.push(next);
        }
        if let Some(call) = schedule.calls.get(index) {
            layers += usize::from(!call.repeat.continues);
            records.call(schedule, call, layers - 1, data.offsets[index])?;
        }
    }
    if plan.partition.state_bytes > 0 {
        records.control(Control::Finish)?;
    }
    Ok(records.0)
}

#[derive(Default)]
struct Records(Vec<u8>);

impl Records {
    fn push(&mut self, record: &Record) -> Result<()> {
        self.0.extend(postcard::to_stdvec(record)?);
        Ok(())
    }

    fn control(&mut self, control: Control) -> Result<()> {
        self.push(&Record { kernel: CONTROL.id(), body: &postcard::to_stdvec(&control)? })
    }

    fn exits(&mut self, schedule: &Schedule, exits: &[(usize, Operand)], at: usize) -> Result<()> {
        let mut flags =
            exits.iter().filter(|exit| exit.0 == at).map(|exit| schedule.offset(&exit.1));
        flags.try_for_each(|flag| self.control(Control::LeaveUnless { flag }))
    }

    /// A call whose data lies among the constants is wrapped in a control record.
    fn call(
        &mut self,
        schedule: &Schedule,
        call: &Call,
        layer: usize,
        data: Option<usize>,
    ) -> Result<()> {
        let (kernel, body) = (call.kernel, descriptor(schedule, call)?);
        let Some(offset) = data else { return self.push(&Record { kernel, body: &body }) };
        let Repeat { when, strides, .. } = &call.repeat;
        let moving = strides.iter().rposition(|&stride| stride != 0).map_or(0, |last| last + 1);
        let strides = &strides[..moving]
            .iter()
            .try_fold(Vec::new(), |bytes, stride| postcard::to_extend(stride, bytes))?;
        let wrapped = Wrapped { layer, data: offset / WORD, strides, kernel };
        let body = &[postcard::to_stdvec(&(Control::Call(*when), wrapped))?, body].concat();
        self.push(&Record { kernel: CONTROL.id(), body })
    }
}

fn descriptor(schedule: &Schedule, call: &Call) -> Result<Vec<u8>> {
    let mut body = postcard::to_stdvec(&Wiring {
        output: schedule.offset(&call.output),
        scratch: call.scratch.map_or(0, |scratch| schedule[scratch].offset),
        data_words: call.data.len().div_ceil(WORD),
        inputs: call.inputs.len(),
    })?;
    for &(ref input, shape) in &call.inputs {
        let place = match schedule[input.buffer].region {
            Region::Arena => Place::arena(schedule.offset(input)),
            Region::Constants => Place::constant(schedule.offset(input)),
        };
        body = postcard::to_extend(&Input { place, shape }, body)?;
    }
    body.extend(&call.parameters);
    Ok(body)
}

fn port<'s>(schedule: &Schedule, end: &'s Endpoint) -> Port<'s> {
    let Endpoint { name, operand, quantisation } = end;
    Port::new(name, operand.dtype, operand.shape, *quantisation, schedule.offset(operand))
}

fn append_padded(to: &mut Vec<u8>, bytes: &[u8], multiple: usize) {
    to.extend(bytes);
    to.resize(to.len().next_multiple_of(multiple), 0);
}
