//! `tazzina._native`: the command, for the Python package to call. `_native.pyi` has the types.

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::iter;
    use std::path::PathBuf;
    use std::sync::mpsc::{self, RecvTimeoutError};
    use std::thread;
    use std::time::Duration;

    use pyo3::exceptions::PyRuntimeError;
    use pyo3::prelude::*;
    use tazzina_tools::cli::{self, Transcript};

    /// What a process's first thread has on Linux. Python's own threads may have far less.
    const STACK_BYTES: usize = 8 << 20;

    const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

    #[pyfunction]
    fn use_prebuilt(folder: PathBuf) {
        cli::use_prebuilt(folder);
    }

    #[pyfunction]
    fn main(python: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
        in_background(python, || cli::main(command_line(arguments)))
    }

    type Printed = (String, Vec<String>, Vec<String>, Option<String>);

    #[pyfunction]
    fn call(python: Python<'_>, arguments: Vec<OsString>) -> PyResult<Printed> {
        let Transcript { results, notes, warnings, error } =
            in_background(python, || cli::call(command_line(arguments)))?;
        Ok((results, notes, warnings, error))
    }

    fn command_line(arguments: Vec<OsString>) -> impl Iterator<Item = OsString> {
        iter::once("tazzina".into()).chain(arguments)
    }

    /// Lets other Python threads run meanwhile. Ctrl-C ends the waiting, though not the work.
    fn in_background<T: Send + 'static>(
        python: Python<'_>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> PyResult<T> {
        let (sender, mut receiver) = mpsc::channel();
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || _ = sender.send(work()))?;
        loop {
            let receiver = &mut receiver;
            match python.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Timeout) => python.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(PyRuntimeError::new_err("tazzina panicked; please report this"));
                }
            }
        }
    }
}
