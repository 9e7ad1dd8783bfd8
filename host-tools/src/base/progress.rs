//! Progress bars, and numbers and names formatted for a terminal.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{
    HumanCount, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle,
    WeakProgressBar,
};

/// How long work lasts before a terminal shows it, and how often that is drawn.
const UNSHOWN: Duration = Duration::from_secs(1);
const FRAME: Duration = Duration::from_millis(120);

/// Where stderr is a pipe or a file, it gets a line after so long, and then one so often.
const FIRST_LINE: Duration = Duration::from_secs(2);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A bar on stderr that counts to `length`. It shows only if the work is slow, and clears itself.
pub fn bar(doing: &str, length: usize) -> ProgressBar {
    watched(doing, Some(length as u64), "{msg} {bar:30} {human_pos}/{human_len}, {eta} left")
}

/// As [`bar`], for work of unknown length.
pub fn spinner(doing: &str) -> ProgressBar {
    watched(doing, None, "{msg} {spinner} {elapsed}")
}

/// Takes the bars off the terminal while `print` runs.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    TERMINAL.suspend(print)
}

fn watched(doing: &str, length: Option<u64>, template: &str) -> ProgressBar {
    static WATCHER: Once = Once::new();
    // If no thread can be had, the work goes on unseen.
    WATCHER.call_once(|| _ = thread::Builder::new().spawn(watch));
    let bar = ProgressBar::with_draw_target(length, ProgressDrawTarget::hidden())
        .with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        .with_message(doing.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bars().push(bar.downgrade());
    bar
}

/// The work under way, outermost first.
fn bars() -> MutexGuard<'static, Vec<WeakProgressBar>> {
    static BARS: Mutex<Vec<WeakProgressBar>> = Mutex::new(Vec::new());
    BARS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    let mut last_line: Option<Instant> = None;
    loop {
        thread::sleep(FRAME);
        bars().retain(|bar| bar.upgrade().is_some_and(|bar| !bar.is_finished()));
        let running = Vec::from_iter(bars().iter().filter_map(WeakProgressBar::upgrade));
        let Some((outermost, innermost)) = running.first().zip(running.last()) else { continue };
        if !TERMINAL.is_hidden() {
            for bar in running.iter().filter(|bar| bar.elapsed() > UNSHOWN) {
                if bar.is_hidden() {
                    TERMINAL.add(bar.clone());
                }
                bar.tick();
            }
        } else if outermost.elapsed() > FIRST_LINE
            && last_line.is_none_or(|line| line.elapsed() > BETWEEN_LINES)
        {
            let done = innermost.length().map(|all| format!(", {} of {all}", innermost.position()));
            let (doing, seconds) = (innermost.message(), outermost.elapsed().as_secs());
            _ = writeln!(io::stderr(), "{doing}{} ({seconds} s so far)", done.unwrap_or_default());
            last_line = Some(Instant::now());
        }
    }
}

/// A number with thousands separators: `12,288`.
pub fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}

/// Text from a user's file, with control characters escaped.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_escaped = |c: char| c.is_control() && c != '\t';
    if !text.contains(is_escaped) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_escaped(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}
