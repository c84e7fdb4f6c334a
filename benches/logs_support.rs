//! Runs each measurement in a process of its own, so that its peak memory is its own.

use std::error::Error;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const CHILD: &str = "--measure";

/// The arguments of [`in_child`], if this process is that child.
pub(crate) fn child_arguments() -> Option<Vec<String>> {
    (env::args().nth(1)? == CHILD).then(|| env::args().skip(2).collect())
}

/// The sizes on the command line, or else `defaults`.
pub(crate) fn sizes(defaults: &[u64]) -> Vec<u64> {
    let given: Vec<u64> = env::args().filter_map(|argument| argument.parse().ok()).collect();
    if given.is_empty() {
        defaults.to_vec()
    } else {
        given
    }
}

pub(crate) fn in_child(arguments: &[&str]) -> Outcome {
    let status = Command::new(env::current_exe()?)
        .arg(CHILD)
        .args(arguments)
        .status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("{arguments:?} ended with {status}").into())
    }
}

/// Prints a table row: `label`, the count that `work` returns, its time, and the process's peak memory.
pub(crate) fn measure(label: &str, work: impl FnOnce() -> Outcome<u64>) -> Outcome {
    let began = Instant::now();
    let count = work()?;
    let seconds = began.elapsed().as_secs_f64();
    let peak = peak_kibibytes().map_or("unknown".to_owned(), |peak| {
        format!("{} MB", peak * 1024 / 1_000_000)
    });
    println!("| {label} | {count} | {seconds:.2} s | {peak} |");
    Ok(())
}

/// Only Linux tells.
fn peak_kibibytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status
        .split_once("VmHWM:")?
        .1
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
