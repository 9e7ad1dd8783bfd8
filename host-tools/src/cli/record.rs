use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tazzina::kernel::{self, Kernel};

use super::output;
use crate::Result;
use crate::base::error::Context;
use crate::base::image_file::ImageFile;
use crate::estimate::{Recorded, Row, Sizes, calls};
use crate::export::c::Variant;
use crate::export::call_graph::{CallGraph, PartId};
use crate::export::library;
use crate::target::Core;

/// The functions of the smallest program that runs a model, and those that a stream adds.
const MODEL: [&str; 6] = ["open", "set_arena", "set_input", "run", "output", "best_class"];
const STREAM: [&str; 3] = ["stream_open", "stream_push", "stream_poll"];

/// Prints what host-tools/benches/record needs: the sizes of a core's kernels, or images' calls
#[derive(clap::Args)]
pub struct Args {
    images: Vec<PathBuf>,
    #[arg(long, conflicts_with = "images")]
    core: Option<Core>,
}

pub fn run(Args { images, core }: Args) -> Result<()> {
    let Some(core) = core else {
        let all = images.iter().map(|path| calls_of(path).in_file(path));
        output::json(&all.collect::<Result<Value>>()?);
        return Ok(());
    };
    let variant = Variant { core, float_abi: None, strict_align: false, no_dsp: false };
    let graph = library::build(variant, library::every_kernel())?.graph;
    if graph.kernels.len() != kernel::ALL.len() {
        refuse!("the library lists {} kernels of {}", graph.kernels.len(), kernel::ALL.len());
    }
    let order = Vec::from_iter(kernel::ALL.iter().map(|it| it.id().to_string()));
    output::json(&json!({ "order": order, "sizes": sizes(&graph) }));
    Ok(())
}

/// Null for an image that has no model, or one that is too slow.
fn calls_of(path: &Path) -> Result<Value> {
    let file = ImageFile::read(path)?;
    let Ok(model) = file.model() else { return Ok(Value::Null) };
    let Some(calls) = calls::steady(&file.image(), &model, 1) else { return Ok(Value::Null) };
    let call = |it: calls::Call| json!([it.kernel.to_string(), Value::from_iter(it.quantities)]);
    Ok(json!({
        "period": model.period(),
        "kernels": Value::from_iter(model.kernels().map(|it| it.to_string())),
        "calls": Value::from_iter(calls.into_iter().map(call)),
    }))
}

fn sizes(graph: &CallGraph) -> Recorded {
    let runtime = graph.needed_by(&graph.functions(|name| MODEL.contains(&name)));
    let beyond_runtime = |roots: &[PartId]| &graph.needed_by(roots) - &runtime;
    let (mut users, mut kernels) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
    let mut stream = Sizes::default();
    for (id, &entry) in kernel::ALL.iter().map(Kernel::id).zip(&graph.kernels) {
        beyond_runtime(&[entry]).into_iter().for_each(|it| users.entry(it).or_default().push(id));
        let [stack, in_stream] = [false, true].map(|it| graph.stack_bytes(&[entry], it));
        stream.stack = stream.stack.max(in_stream - stack);
        kernels.insert(id.to_string(), Row { sizes: Sizes { code: 0, stack }, ..Row::default() });
    }
    let mut shared = BTreeMap::<_, usize>::new();
    for (part, users) in users {
        let bytes = match users[..] {
            [only] => &mut kernels.entry(only.to_string()).or_default().sizes.code,
            _ => shared.entry(Vec::from_iter(users.iter().map(|id| id.0))).or_default(),
        };
        *bytes += graph.bytes(part);
    }
    let stream_parts = beyond_runtime(&graph.functions(|name| STREAM.contains(&name)));
    stream.code = stream_parts.into_iter().map(|part| graph.bytes(part)).sum();
    Recorded {
        runtime: Sizes {
            code: runtime.iter().map(|&part| graph.bytes(part)).sum(),
            stack: graph.stack_bytes(&[], false),
        },
        stream,
        kernels,
        shared_code: shared.into_iter().map(|(users, bytes)| (bytes, users)).collect(),
    }
}
