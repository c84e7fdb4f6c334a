//! Heap use of each index. It is a program of its own because counting allocations slows them.
#![allow(dead_code, reason = "it shares modules with the speed benchmark")]

mod corpus;
mod peers;

use corpus::{Corpus, SIZES};
use peak_alloc::PeakAlloc;
use toolcue::{Limits, Router};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// The most that `build` held, and what its result still holds, in megabytes.
fn megabytes<T>(build: impl FnOnce() -> T) -> [f64; 2] {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    let _built = build();
    [HEAP.peak_usage(), HEAP.current_usage()].map(|bytes| bytes.saturating_sub(before) as f64 / 1e6)
}

fn main() {
    let corpus = Corpus::from_arguments();
    println!("\nHeap in MB, tool definitions aside: peak / once built\n");
    println!("| Tools | toolcue | tantivy | `bm25` crate | toolcue / tantivy |\n|---|---|---|---|---|");
    for catalog in (0..SIZES).map(|size| corpus.catalog(size)) {
        let documents = peers::documents(&catalog);
        let ours = megabytes(|| {
            let router = Router::builder(catalog.clone()).build().unwrap();
            router.route(&corpus.requests[0], &Limits::new()).unwrap();
            router
        });
        let tantivy = megabytes(|| peers::Tantivy::new(&documents));
        let bm25 = megabytes(|| peers::bm25_crate(&documents));
        let cells = [ours, tantivy, bm25].map(|[peak, kept]| format!("{peak:.1} / {kept:.1}"));
        println!(
            "| {} | {} | {:.2}x / {:.1}x |",
            catalog.len(),
            cells.join(" | "),
            ours[0] / tantivy[0],
            ours[1] / tantivy[1]
        );
    }
}
