use tazzina::op::Op;

use crate::Result;
use crate::import::catalogue;

/// Lists the operators that a model may have, as a Markdown table
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tazzina operators | grep ONNX")]
pub struct Args {}

pub fn run(Args {}: Args) -> Result<()> {
    say!("| Format | Operator | Runs as | Precision | Tuned for | In TFLite Micro |");
    say!("|---|---|---|---|---|---|");
    for entry in catalogue::entries() {
        let names: Vec<_> = entry.layers.iter().map(Op::name).collect();
        let layers = if names.is_empty() { "no layer".to_owned() } else { names.join(", ") };
        let catalogue::Entry { format, name, precision, .. } = entry;
        let (tuned, micro) =
            (entry.tuned_for().unwrap_or_default(), entry.in_micro.unwrap_or_default());
        say!("| {format} | `{name}` | {layers} | {precision} | {tuned} | {micro} |");
    }
    for (name, types) in catalogue::only_in_micro() {
        say!("| TFLite | `{name}` | refused |  |  | {types} |");
    }
    Ok(())
}
