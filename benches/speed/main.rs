//! toolcue beside plain tantivy and the `bm25` crate. `benches/speed.py` runs this and the Python peers.

mod corpus;
mod peers;
mod session;
mod timing;
mod working_set;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use corpus::{Corpus, SIZES};
use peers::Tantivy;
use timing::{latencies, quantile, seconds};
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Outcome, Router, Tool, Transcript, Turn, Weight};

// Requests by their number of words.
const SHORT: RangeInclusive<usize> = 0..=10;
const LONG: RangeInclusive<usize> = 30..=usize::MAX;
const ANY: RangeInclusive<usize> = 0..=usize::MAX;
/// The catalog that short requests are timed on from Python.
const TOOLS_FOR_SHORT: usize = 14_000;
const MAX_REQUESTS: usize = 400;

fn main() {
    let corpus = Corpus::from_arguments();
    let folder = tempfile::tempdir().unwrap();
    let store = |calls: usize| store_of(&corpus, calls, &folder.path().join(calls.to_string()));
    let history = store(100_000);
    let pooled = corpus.catalog(2);
    let wanted =
        |part: &str| std::env::args().all(|flag| !flag.starts_with("--only=") || flag.contains(part));
    if let Some(file) = std::env::args().find_map(|flag| flag.strip_prefix("--workloads=").map(str::to_owned))
    {
        write_workloads(&corpus, &file);
    }
    if wanted("latency") {
        latency(&corpus, &history);
    }
    if wanted("working-set") {
        working_set::steps(&corpus, &history);
    }
    if wanted("build") {
        build_times(&corpus);
    }
    if wanted("extremes") {
        extremes(&corpus, &pooled, &history, &store(1_000_000));
    }
    // The last two add to the history.
    if wanted("session") {
        session::steps(&corpus, &history);
    }
    if wanted("threads") {
        threads(&corpus, &pooled, &history);
    }
}

/// The training sessions, over and over under new names.
fn store_of(corpus: &Corpus, calls: usize, folder: &Path) -> CoOccurrenceTracker {
    let mut learned = 0;
    let sessions = corpus
        .history
        .iter()
        .cycle()
        .enumerate()
        .map_while(|(number, session)| {
            learned += session.calls().count();
            (learned <= calls).then(|| session.clone().named(number.to_string()))
        });
    let tracker = CoOccurrenceTracker::open(folder).unwrap();
    tracker.learn(sessions).unwrap();
    tracker
}

fn router(catalog: &Catalog, history: &CoOccurrenceTracker, weight: &str) -> Router {
    let weight: Weight = weight.parse().unwrap();
    Router::builder(catalog.clone())
        .tracker(history.clone())
        .co_occurrence_weight(weight)
        .build()
        .unwrap()
}

fn text(request: &Transcript) -> &str {
    &request.turns[0].request
}

fn requests(corpus: &Corpus, catalog: &Catalog, words: RangeInclusive<usize>) -> Vec<Transcript> {
    let fits = |request: &&Transcript| {
        words.contains(&text(request).split_whitespace().count())
            && request.calls().all(|call| catalog.get(&call.tool).is_some())
    };
    corpus
        .requests
        .iter()
        .filter(fits)
        .take(MAX_REQUESTS)
        .cloned()
        .collect()
}

fn top_ten<'a>(router: &'a Router, limits: &'a Limits) -> impl Fn(&Transcript) -> usize + 'a {
    move |request| router.route(request, limits).unwrap().hits().len()
}

fn latency(corpus: &Corpus, history: &CoOccurrenceTracker) {
    println!("\nTop-10 route in microseconds, p50 / p99\n");
    println!(
        "| Tools | Requests | Fixed blend | `auto` | tantivy | `bm25` crate | tantivy / fixed | tantivy / `auto` |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (size, kind, words) in (0..SIZES)
        .map(|size| (size, "long", LONG))
        .chain([(2, "any", ANY)])
    {
        let (catalog, limits) = (corpus.catalog(size), Limits::tools(10));
        let (documents, requests) = (peers::documents(&catalog), requests(corpus, &catalog, words));
        let [fixed, auto] = ["0.5", "auto"].map(|weight| router(&catalog, history, weight));
        let (tantivy, bm25) = (Tantivy::new(&documents), peers::bm25_crate(&documents));
        let [fixed, auto, tantivy] = latencies(
            &requests,
            [&top_ten(&fixed, &limits), &top_ten(&auto, &limits), &|request| {
                tantivy.search(text(request))
            }],
        );
        // It is so much slower that a sample must do.
        let [bm25] = latencies(
            &requests[..requests.len().min(20)],
            [&|request| bm25.search(text(request), 10).len()],
        );
        let times = [fixed, auto, tantivy, bm25].map(|[p50, p99]| format!("{p50:.1} / {p99:.0}"));
        let ratios =
            [fixed, auto].map(|ours| format!("{:.1}x / {:.1}x", tantivy[0] / ours[0], tantivy[1] / ours[1]));
        println!(
            "| {} | {} {kind} | {} | {} |",
            catalog.len(),
            requests.len(),
            times.join(" | "),
            ratios.join(" | ")
        );
    }
}

/// Each build or edit includes a first search, which pays for whatever was put off.
fn build_times(corpus: &Corpus) {
    println!("\nBuild in milliseconds, with a first search\n");
    println!(
        "| Tools | toolcue | tantivy | `bm25` crate | toolcue / tantivy | Adding one tool | Of a build |\n|---|---|---|---|---|---|---|"
    );
    for catalog in (0..SIZES).map(|size| corpus.catalog(size)) {
        let (documents, request) = (peers::documents(&catalog), &requests(corpus, &catalog, LONG)[0]);
        let round = |_| {
            let searched = |router: Router| {
                top_ten(&router.clone(), &Limits::tools(10))(request)
                    .gt(&0)
                    .then_some(router)
            };
            let (ours, router) =
                seconds(|| searched(Router::builder(catalog.clone()).build().unwrap()).unwrap());
            let added = seconds(|| {
                router.insert(Tool::new("new_tool", "Reticulates the splines of a city map"));
                searched(router.clone())
            });
            let tantivy = seconds(|| Tantivy::new(&documents).search(text(request))).0;
            [ours, tantivy, added.0]
        };
        let rounds: Vec<[f64; 3]> = (0..5).map(round).collect();
        let [ours, tantivy, added] =
            [0, 1, 2].map(|at| 1e3 * quantile(rounds.iter().map(|round| round[at]).collect(), 0.5));
        let bm25 = 1e3 * seconds(|| peers::bm25_crate(&documents)).0;
        println!(
            "| {} | {ours:.1} | {tantivy:.1} | {bm25:.1} | {:.2}x | {added:.2} | 1/{:.0} |",
            catalog.len(),
            ours / tantivy,
            ours / added
        );
    }
}

fn extremes(
    corpus: &Corpus,
    catalog: &Catalog,
    history: &CoOccurrenceTracker,
    tenfold: &CoOccurrenceTracker,
) {
    println!(
        "\nRatios of p50 at {} tools\n\n| Measure | Fixed blend | `auto` |\n|---|---|---|",
        catalog.len()
    );
    let requests = requests(corpus, catalog, LONG);
    let mut huge = corpus.requests.iter().map(text).collect::<Vec<_>>().join(" ");
    huge.truncate(huge.floor_char_boundary(100_000));
    let huge = Transcript::new([Turn::new(huge)]);
    let (plain, budgeted) = (Limits::tools(10), Limits::tools(10).tokens(1_000));
    let [fixed, auto] = ["0.5", "auto"].map(|weight| {
        let [usual, older] = [history, tenfold].map(|history| router(catalog, history, weight));
        let rankers = [
            top_ten(&usual, &plain),
            top_ten(&older, &plain),
            top_ten(&usual, &budgeted),
        ];
        let [base, older, budgeted] = latencies(&requests, [&rankers[0], &rankers[1], &rankers[2]]);
        let [huge] = latencies(std::slice::from_ref(&huge), [&rankers[0]]);
        [older, budgeted, huge].map(|other| other[0] / base[0])
    });
    let measures = [
        "1,000,000 recorded calls against 100,000",
        "A budget of 1,000 tokens against none",
        "A 100 KB request against a long one",
    ];
    for (at, measure) in measures.iter().enumerate() {
        println!("| {measure} | {:.2}x | {:.2}x |", fixed[at], auto[at]);
    }
}

fn threads(corpus: &Corpus, catalog: &Catalog, history: &CoOccurrenceTracker) {
    println!("\nRoutes a second while another thread records 1,000 calls a second\n");
    println!("| Weight | One thread | Two threads | Ratio |\n|---|---|---|---|");
    let requests = requests(corpus, catalog, LONG);
    for weight in ["0.5", "auto"] {
        let router = router(catalog, history, weight);
        let rounds: Vec<_> = (0..9)
            .map(|_| [1, 2].map(|threads| rate(&router, &requests, &corpus.history, threads)))
            .collect();
        let [one, two] =
            [0, 1].map(|at| rounds.iter().map(|round| round[at]).sum::<f64>() / rounds.len() as f64);
        println!("| {weight} | {one:.0} | {two:.0} | {:.2}x |", two / one);
    }
}

fn rate(router: &Router, requests: &[Transcript], sessions: &[Transcript], threads: usize) -> f64 {
    let (stop, start, limits) = (AtomicBool::new(false), Instant::now(), Limits::tools(10));
    let route = || {
        requests
            .iter()
            .cycle()
            .take_while(|_| !stop.load(Relaxed))
            .map(top_ten(router, &limits))
            .fold(0.0, |routes, _| routes + 1.0)
    };
    let routes: f64 = std::thread::scope(|scope| {
        let routers: Vec<_> = (0..threads).map(|_| scope.spawn(route)).collect();
        let mut recorded = 0;
        for turn in sessions.iter().flat_map(|session| &session.turns).cycle() {
            let session = router.session();
            session.ask(&turn.request);
            for call in &turn.calls {
                recorded += 1;
                std::thread::sleep(Duration::from_millis(recorded).saturating_sub(start.elapsed()));
                session.record(&call.tool, Outcome::Ok).unwrap();
            }
            if recorded >= 1_500 {
                break;
            }
        }
        stop.store(true, Relaxed);
        routers.into_iter().map(|router| router.join().unwrap()).sum()
    });
    routes / start.elapsed().as_secs_f64()
}

/// The same catalogs and requests, for the Python peers.
fn write_workloads(corpus: &Corpus, file: &str) {
    let write = |name: &str, catalog: Catalog, words| {
        let tools: Vec<_> = catalog
            .tools()
            .iter()
            .map(|tool| tool.definition_for(toolcue::Provider::Mcp))
            .collect();
        let requests = requests(corpus, &catalog, words);
        let requests: Vec<_> = requests
            .iter()
            .map(|request| [text(request), &request.turns[0].calls[0].tool])
            .collect();
        let workload = serde_json::json!({"tools": tools, "documents": peers::documents(&catalog), "requests": requests});
        std::fs::write(format!("{file}/{name}.json"), workload.to_string()).unwrap();
    };
    for size in 0..SIZES {
        write(&format!("long{size}"), corpus.catalog(size), LONG);
    }
    write("short", corpus.first_tools(TOOLS_FOR_SHORT), SHORT);
    store_of(corpus, 100_000, &Path::new(file).join("store"));
}
