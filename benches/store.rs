//! What recording and opening a store cost, each beside its baseline.
//!
//! `cargo bench -p toolcue-cooccur --bench store [-- record|open]`. Opening needs 1.2 GB of temporary
//! space, and Linux to tell the memory.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;
use toolcue_cooccur::{CoOccurrenceTracker, Transcript, Turn, internal};

const TOOLS: usize = 500;
const CALLS_PER_TURN: usize = 3;
const TURNS_PER_SESSION: usize = 3;
const ROUNDS: usize = 9;

fn main() {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["once", task, store] => run_once(task, store.as_ref()),
        ["record"] => recording(),
        ["open"] => opening(),
        _ => [recording, opening].iter().for_each(|part| part()),
    }
}

fn tool(number: usize) -> String {
    format!("mcp__server{:02}__do_thing_{number:03}", number / 25)
}

fn request(random: &mut Rng) -> String {
    format!(
        "find the open tickets of customer {} and send a summary of them to the team",
        random.u32(..10_000)
    )
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn recording() {
    const CALLS: usize = 10_000;
    let tools: Vec<String> = (0..TOOLS).map(tool).collect();
    let mut rates = [const { Vec::new() }; 4];
    for _ in 0..5 * ROUNDS {
        let folder = tempfile::tempdir().unwrap();
        let record = |name: &str, after_each: fn(&CoOccurrenceTracker)| {
            let tracker = CoOccurrenceTracker::open(folder.path().join(name)).unwrap();
            let mut session = tracker.session();
            seconds(|| {
                for tool in tools.iter().cycle().take(CALLS) {
                    session.record(tool.as_str().into()).unwrap();
                    after_each(&tracker);
                }
            })
        };
        let (recorded, counted) = (record("calls", |_| {}), record("counted", internal::refresh));
        let tracker = CoOccurrenceTracker::open(folder.path().join("pairs")).unwrap();
        let paired = seconds(|| (0..CALLS).for_each(|_| tracker.record(&tools[0], &tools[1]).unwrap()));

        let bytes = vec![
            1;
            fs::metadata(folder.path().join("calls/events.log"))
                .unwrap()
                .len() as usize
                / CALLS
        ];
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(folder.path().join("bare"))
            .unwrap();
        let bare = seconds(|| {
            for _ in 0..CALLS {
                file.lock()
                    .and_then(|()| file.write_all(&bytes))
                    .and_then(|()| file.unlock())
                    .unwrap();
            }
        });
        for (rates, time) in rates.iter_mut().zip([bare, recorded, paired, counted]) {
            rates.push(CALLS as f64 / time);
        }
    }
    let rates = rates.map(median);
    let names = [
        "bare locked append",
        "record a call",
        "record a pair",
        "record a call, then read it back",
    ];
    for (name, rate) in names.iter().zip(rates) {
        println!("{name:34} {rate:9.0} a second  {:.2} of bare", rate / rates[0]);
    }
}

fn fill(store: &Path, calls: usize) {
    let (mut random, tools) = (Rng::with_seed(1), (0..TOOLS).map(tool).collect::<Vec<_>>());
    let session = |number: usize| {
        let mut current = random.usize(..TOOLS);
        let turns = [(); TURNS_PER_SESSION].map(|()| {
            Turn::new(request(&mut random)).with_calls([(); CALLS_PER_TURN].map(|()| {
                current = (current * 7 + random.usize(..40)) % TOOLS;
                tools[current].as_str()
            }))
        });
        Transcript::new(turns).named(format!("{number:036}"))
    };
    let tracker = CoOccurrenceTracker::open(store).unwrap();
    let sessions = (0..calls.div_ceil(CALLS_PER_TURN * TURNS_PER_SESSION)).map(session);
    let time = seconds(|| assert!(tracker.learn(sessions).unwrap().calls >= calls as u64));
    let stats = tracker.stats().unwrap();
    let per_call = (stats.bytes - stats.request_bytes) as f64 / stats.calls as f64;
    println!(
        "{calls:8} calls: learned in {time:.1} s, {per_call:.0} bytes a call on disk, request text aside"
    );
}

/// Prints the seconds that a task takes, opening included, and the peak megabytes of this process.
fn run_once(task: &str, store: &Path) {
    let time = seconds(|| {
        let tracker = CoOccurrenceTracker::open(store).unwrap();
        assert!(!tracker.top_k(tool(0), 5).is_empty());
        if task == "export" {
            let visit = |entry| {
                black_box(entry);
                ControlFlow::Continue(())
            };
            tracker.for_each_entry(visit).unwrap();
        }
    });
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{time} {}", peak.unwrap().parse::<f64>().unwrap() / 1024.0);
}

fn in_new_process(task: &str, store: &Path) -> (f64, f64) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["once", task])
        .arg(store)
        .output();
    let text = String::from_utf8(output.unwrap().stdout).unwrap();
    let (time, megabytes) = text.trim().split_once(' ').unwrap();
    (time.parse().unwrap(), megabytes.parse().unwrap())
}

fn opening() {
    let folder = tempfile::tempdir().unwrap();
    let (small, large) = (folder.path().join("small"), folder.path().join("large"));
    fill(&small, 1_000_000);
    fill(&large, 10_000_000);
    let mut runs = [const { Vec::new() }; 3];
    for round in 0..ROUNDS {
        runs[0].push(in_new_process("open", &small));
        runs[1].push(in_new_process("open", &large));
        if round % 3 == 0 {
            fs::remove_file(large.join("snapshot.cache")).unwrap();
            runs[2].push(in_new_process("open", &large));
        }
    }
    for (name, runs) in ["1M from its snapshot", "10M from its snapshot", "10M by replay"]
        .iter()
        .zip(runs)
    {
        let (times, megabytes) = runs.into_iter().unzip();
        println!(
            "open {name:22} {:8.1} ms  {:5.1} MB",
            median(times) * 1000.0,
            median(megabytes)
        );
    }
    let (time, megabytes) = in_new_process("export", &large);
    println!(
        "read 10M back as sessions   {:8.1} ms  {megabytes:5.1} MB",
        time * 1000.0
    );
}
