//! Corrects a flow's buffers for layers that run in a loop, a few rows at a time.

use std::collections::BTreeMap;
use std::ops::Range;

use tazzina::kernel::KernelId;
use tazzina::model::Finished;

use super::Step;

/// `calls` are those of an inference, and `steps[first_layer]` is its first layer.
pub fn adjust(steps: &mut [Step], first_layer: usize, calls: &[Finished]) {
    let mut written = BTreeMap::<_, Vec<_>>::new();
    calls.iter().for_each(|call| written.entry(first_layer + call.layer).or_default().push(call));
    for span in spans(calls) {
        let (first, last) = (first_layer + span.start, first_layer + span.end - 1);
        for (&index, calls) in written.range(first..=last) {
            for source in steps[index].sources.clone().into_iter().filter(|&it| it < first) {
                steps[source].read_until = last;
            }
            let hull = |kernel: KernelId| {
                let outputs =
                    calls.iter().filter(|it| it.kernel == kernel).map(|it| it.output.clone());
                outputs.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
            };
            // A call that carries rows over has no output.
            let mut kernels = calls.iter().filter(|it| !it.output.is_empty()).map(|it| it.kernel);
            let (step, earliest) = (&mut steps[index], kernels.clone().next());
            if let Some(result) = kernels.next_back() {
                step.buffer = hull(result);
                step.totals = earliest.filter(|&it| it != result).map(hull).unwrap_or_default();
            }
            step.turns_with = Some(first..=last);
        }
    }
}

/// The layers of each outermost loop, found where the calls go back to an earlier layer.
fn spans(calls: &[Finished]) -> Vec<Range<usize>> {
    let jumps = calls.windows(2).map(|pair| pair[1].layer..pair[0].layer + 1);
    let mut jumps = Vec::from_iter(jumps.filter(|jump| jump.len() > 1));
    jumps.sort_by_key(|jump| jump.start);
    jumps.dedup_by(|next, span| {
        let overlaps = next.start < span.end;
        span.end = if overlaps { span.end.max(next.end) } else { span.end };
        overlaps
    });
    jumps
}
