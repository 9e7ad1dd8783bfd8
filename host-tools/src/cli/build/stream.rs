//! The flags that cut a stream into windows.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::build::prep::Streaming;

pub const STREAMS: &str = "Streams";

#[derive(clap::Args)]
pub struct WindowArgs {
    /// How many frames of a stream the model takes [default: what its input holds]
    #[arg(long, value_name = "N", help_heading = STREAMS)]
    window: Option<NonZeroUsize>,
    /// How many new frames come between two answers [default: a whole window]
    #[arg(long, value_name = "N", help_heading = STREAMS)]
    every: Option<NonZeroUsize>,
}

impl WindowArgs {
    pub fn with_prep(self, prep: Option<PathBuf>) -> Streaming {
        Streaming { prep, window: self.window.map(Into::into), every: self.every.map(Into::into) }
    }
}
