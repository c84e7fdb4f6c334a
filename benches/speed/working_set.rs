//! What each kind of step of a working set costs, beside a route by `auto`.

use std::collections::HashMap;

use toolcue::{CoOccurrenceTracker, Delivery, Limits, Transcript, Turn};

use crate::corpus::Corpus;
use crate::timing::latencies;
use crate::{LONG, requests, router, text, top_ten};

const NONE: &[&str] = &[];

pub(crate) fn steps(corpus: &Corpus, history: &CoOccurrenceTracker) {
    println!("\nA working set's p50, over that of a top-10 route by `auto`\n");
    println!(
        "| Tools | `auto`, microseconds | The first list | A later step, `list` | `inline`, in the same server | `inline`, at a new server |"
    );
    println!("|---|---|---|---|---|---|");
    for catalog in (1..3).map(|size| corpus.catalog(size)) {
        let (router, requests) = (
            router(&catalog, history, "auto"),
            requests(corpus, &catalog, LONG),
        );
        let [list, inline] =
            [Delivery::List, Delivery::Inline].map(|delivery| Limits::new().working_set(delivery));
        let first_list = |request: &Transcript| {
            router
                .route(&Transcript::new([Turn::new(text(request))]), &list)
                .unwrap()
        };
        let shown: HashMap<&str, Vec<String>> = requests
            .iter()
            .map(|request| {
                (
                    text(request),
                    first_list(request)
                        .names()
                        .into_iter()
                        .map(str::to_owned)
                        .collect(),
                )
            })
            .collect();
        let later = |request: &Transcript, limits| {
            router
                .route_from(request, limits, &shown[text(request)], NONE)
                .unwrap()
        };
        let after_second_call: HashMap<&str, Transcript> = requests
            .iter()
            .map(|request| {
                let turn = request.turns[0].clone().with_calls(request.calls().cloned());
                (text(request), Transcript::new([turn]))
            })
            .collect();
        let [auto, first, kept, kept_inline, weighed] = latencies(
            &requests,
            [
                &top_ten(&router, &Limits::tools(10)),
                &|request| first_list(request).hits().len(),
                &|request| later(request, &list).hits().len(),
                &|request| later(&after_second_call[text(request)], &inline).hits().len(),
                &|request| later(request, &inline).hits().len(),
            ],
        );
        let ratios = [first, kept, kept_inline, weighed].map(|[p50, _]| format!("{:.2}x", p50 / auto[0]));
        println!("| {} | {:.0} | {} |", catalog.len(), auto[0], ratios.join(" | "));
    }
}
