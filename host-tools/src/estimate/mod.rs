//! A model's code, stack and time on a core, with no compiler and no device.
//!
//! They come from figures for each kernel, which `benches/record` measures and writes to `recorded/`.

pub mod calls;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};
use tazzina::kernel::KernelId;
use tazzina::model::Finished;
use tazzina::{Image, Model};

use crate::base::progress::count;
use crate::base::stream::has_stream;
use crate::compile::schedule::stored;
use crate::target::Core;
use calls::Call;

/// The row for a kernel that has none, or no times.
const ANY_KERNEL: &str = "*";

/// The core of an image that was built for none.
pub const USUAL_CORE: Core = Core::CortexM4;

/// The cores that were measured. Each stands for those with the same kernels.
pub const MEASURED: [Core; 4] = [Core::CortexM0, Core::CortexM3, Core::CortexM4, Core::CortexM55];

/// What a core's C library takes, as `tazzina record` finds it.
#[derive(Deserialize, Serialize)]
pub struct Recorded {
    /// Of the functions that run a model, with no kernel.
    pub runtime: Sizes,
    /// What a stream adds to those.
    pub stream: Sizes,
    pub kernels: HashMap<String, Row>,
    /// The bytes of code that just these kernels share.
    pub shared_code: Vec<(usize, Vec<u16>)>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Sizes {
    pub code: usize,
    pub stack: usize,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Row {
    /// The code that it alone needs, and the stack from the header's function down.
    #[serde(flatten)]
    pub sizes: Sizes,
    /// What each of a call's [quantities](Call::quantities) costs.
    #[serde(default)]
    pub instructions: HashMap<String, f64>,
    /// The same in cycles, where there is a model of those.
    #[serde(default)]
    pub cycles: HashMap<String, f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub core: Core,
    /// Of the library's functions that open and run the model.
    pub code_bytes: usize,
    pub stack_bytes: usize,
    /// `None` if the model is too slow to try.
    pub time: Option<Time>,
}

/// Of one inference, or of one answer of a stream.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub instructions: u64,
    /// By the Cortex-M4's timings at zero wait states, or else one for each instruction.
    pub cycles: u64,
}

/// What is known of a model on any core.
pub struct Workload {
    kernels: BTreeSet<KernelId>,
    pub has_stream: bool,
    calls: Option<Vec<Call>>,
}

impl Workload {
    /// This runs the model, to see its calls.
    pub fn of(image: &Image<'_>, model: &Model<'_>) -> Self {
        let calls = calls::steady(image, model, calls::inferences_per_answer(image));
        Self { kernels: stored::kernels(model), has_stream: has_stream(image), calls }
    }

    /// The calls that the last of its inferences finishes.
    pub fn last_inference(&self) -> Vec<Finished> {
        let calls = self.calls.iter().flatten().filter(|call| call.gives_outputs);
        calls.filter_map(|call| call.finished.clone()).collect()
    }

    pub fn on(&self, core: Core) -> Estimate {
        let recorded = Recorded::of(core);
        let own = || self.kernels.iter().map(|&kernel| recorded.row(kernel, |_| true).sizes);
        let is_needed =
            |users: &[u16]| users.iter().any(|&id| self.kernels.contains(&KernelId(id)));
        let shared = recorded.shared_code.iter().filter(|it| is_needed(&it.1)).map(|it| it.0);
        let stream = if self.has_stream { recorded.stream } else { Sizes::default() };
        let code = own().chain([recorded.runtime, stream]).map(|it| it.code).chain(shared);
        Estimate {
            core,
            code_bytes: code.sum(),
            stack_bytes: own().fold(recorded.runtime.stack, |most, it| most.max(it.stack))
                + stream.stack,
            time: self.calls.as_deref().map(|calls| recorded.time(calls)),
        }
    }
}

impl Recorded {
    fn of(core: Core) -> Self {
        let text = match core {
            Core::CortexM0 | Core::CortexM0plus => include_str!("recorded/cortex-m0.json"),
            Core::CortexM3 => include_str!("recorded/cortex-m3.json"),
            Core::CortexM4 | Core::CortexM7 | Core::CortexM33 => {
                include_str!("recorded/cortex-m4.json")
            }
            Core::CortexM55 => include_str!("recorded/cortex-m55.json"),
        };
        serde_json::from_str(text).expect("a test reads them all")
    }

    fn row(&self, kernel: KernelId, will_do: fn(&Row) -> bool) -> &Row {
        let own = kernel.name().and_then(|name| self.kernels.get(name));
        own.filter(|row| will_do(row)).unwrap_or(&self.kernels[ANY_KERNEL])
    }

    fn time(&self, calls: &[Call]) -> Time {
        let (mut instructions, mut cycles) = (0.0, 0.0);
        for call in calls {
            let row = self.row(call.kernel, |row| !row.instructions.is_empty());
            let cost = |rates: &HashMap<String, f64>| -> f64 {
                call.quantities.iter().filter_map(|&(name, it)| Some(it * rates.get(name)?)).sum()
            };
            instructions += cost(&row.instructions);
            cycles += cost(if row.cycles.is_empty() { &row.instructions } else { &row.cycles });
        }
        Time { instructions: instructions as u64, cycles: cycles as u64 }
    }
}

impl Estimate {
    /// Whether its cycles are more than a count of instructions.
    pub fn has_cycle_model(&self) -> bool {
        matches!(self.core, Core::CortexM4 | Core::CortexM7 | Core::CortexM33)
    }

    pub fn milliseconds(&self, megahertz: Option<f64>) -> Option<f64> {
        Some(self.time?.cycles as f64 / (1e3 * megahertz?))
    }
}

/// A number to three significant digits, which is more than an estimate deserves.
pub struct Rounded(pub f64);

impl fmt::Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 > 0.0 { 2 - self.0.log10().floor() as i32 } else { 0 };
        let step = 10f64.powi(-decimals);
        match usize::try_from(decimals) {
            Ok(decimals @ 1..) => write!(f, "{:.decimals$}", self.0),
            _ => count(((self.0 / step).round() * step) as usize).fmt(f),
        }
    }
}
