//! The two outer loops of everything that moves bytes: rows of runs, from one grid to another.

/// Distances are in bytes, and wrap.
#[repr(C)]
pub(super) struct Runs {
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// What each run finds in r3.
    pub(super) argument: usize,
    /// From where a run leaves its source and its target to where the next starts.
    pub(super) gaps: [usize; 2],
    /// What the end of a row adds to those.
    pub(super) skips: [usize; 2],
}

/// Runs some lines of assembly for each of the [`Runs`], of which there must be one or more. The
/// lines find the source in r0 and the target in r1, and may use r3, r4, r6 and the label 4.
macro_rules! each_run {
    ($source:expr, $target:expr, $runs:expr, $($line:expr),* $(,)?) => {
        core::arch::asm!(
            "push {{r6, r7}}",
            "ldr r3, [r2, #{gaps}]",
            "mov r12, r3",
            "ldr r3, [r2, #{gaps} + 4]",
            "mov lr, r3",
            "ldr r7, [r2, #{rows}]",
            "2: ldr r5, [r2, #{columns}]",
            "3: ldr r3, [r2, #{argument}]",
            $($line,)*
            "add r0, r12",
            "add r1, lr",
            "subs r5, #1",
            "bne 3b",
            "ldr r3, [r2, #{skips}]",
            "adds r0, r3",
            "ldr r3, [r2, #{skips} + 4]",
            "adds r1, r3",
            "subs r7, #1",
            "bne 2b",
            "pop {{r6, r7}}",
            rows = const core::mem::offset_of!(Runs, rows),
            columns = const core::mem::offset_of!(Runs, columns),
            argument = const core::mem::offset_of!(Runs, argument),
            gaps = const core::mem::offset_of!(Runs, gaps),
            skips = const core::mem::offset_of!(Runs, skips),
            inout("r0") $source => _,
            inout("r1") $target => _,
            in("r2") $runs,
            out("r3") _, out("r4") _, out("r5") _, out("r12") _, out("lr") _,
        )
    };
}
pub(super) use each_run;
