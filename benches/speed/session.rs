//! What a later step of a turn costs a session, beside the turn's first.

use toolcue::{CoOccurrenceTracker, Delivery, Limits, Outcome, Router, Transcript};

use crate::corpus::Corpus;
use crate::timing::{quantile, seconds};
use crate::{LONG, requests, router, text};

pub(crate) fn steps(corpus: &Corpus, history: &CoOccurrenceTracker) {
    println!("\nA session's p50 in microseconds, before a turn's first call and after it\n");
    println!("| Tools | List | First step | Later step | Later / first |\n|---|---|---|---|---|");
    let lists = [
        ("Top 10 by `auto`", Limits::tools(10)),
        ("Working set", Limits::new().working_set(Delivery::List)),
    ];
    for catalog in (1..3).map(|size| corpus.catalog(size)) {
        let requests = requests(corpus, &catalog, LONG);
        for (list, limits) in &lists {
            let router = router(&catalog, history, "auto");
            let times: Vec<_> = requests
                .iter()
                .map(|request| two_steps(&router, request, limits))
                .collect();
            let [first, later] =
                [0, 1].map(|at| 1e6 * quantile(times.iter().map(|both| both[at]).collect(), 0.5));
            println!(
                "| {} | {list} | {first:.0} | {later:.0} | {:.2}x |",
                catalog.len(),
                later / first
            );
        }
    }
}

/// The seconds of each. The later one includes whatever the router does to take the recorded call in.
fn two_steps(router: &Router, request: &Transcript, limits: &Limits) -> [f64; 2] {
    let session = router.session();
    session.ask(text(request));
    let first = seconds(|| session.route(limits).unwrap().hits().len()).0;
    for call in request.calls() {
        session.record(&call.tool, Outcome::Ok).unwrap();
    }
    [first, seconds(|| session.route(limits).unwrap().hits().len()).0]
}
