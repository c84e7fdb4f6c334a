//! Reports as text.

use toolcue_eval::{Estimate, Report, Scores, Shown, Slice};

use crate::output::{percent, table};

pub(super) fn text(reports: &[Report]) -> String {
    let mut parts = vec![ranking(reports), lists(reports)];
    if reports[0].rankers[0].verdict_errors.is_some() {
        parts.push(verdicts(reports));
    }
    if let [report] = reports {
        parts.extend(
            [
                repeats(report),
                curve(report),
                calibration(report),
                misses(report),
            ]
            .into_iter()
            .flatten(),
        );
    }
    parts.join("\n")
}

/// One ranker's figure, with every dataset weighing the same.
pub(super) fn mean(reports: &[Report], ranker: usize, figure: impl Fn(&Scores) -> f64) -> f64 {
    reports
        .iter()
        .map(|report| figure(&report.rankers[ranker]))
        .sum::<f64>()
        / reports.len() as f64
}

/// A row for each ranker on each dataset, then on all of them. `cells` gets the reports of its row.
fn rows(reports: &[Report], cells: impl Fn(&[Report], usize) -> Vec<String>) -> Vec<Vec<String>> {
    let single = reports
        .chunks(1)
        .map(|one| (format!("{} ({} calls)", one[0].name, one[0].calls), one));
    let mut rows = Vec::new();
    for (name, reports) in single.chain((reports.len() > 1).then(|| ("mean".to_owned(), reports))) {
        for (at, scores) in reports[0].rankers.iter().enumerate() {
            let label = [
                if at == 0 { name.clone() } else { String::new() },
                scores.ranker.clone(),
            ];
            rows.extend(
                Some(cells(reports, at))
                    .filter(|cells| !cells.is_empty())
                    .map(|cells| [label.to_vec(), cells].concat()),
            );
        }
    }
    rows
}

fn ranking(reports: &[Report]) -> String {
    let cells = |reports: &[Report], at: usize| {
        let rate = |estimate: fn(&Scores) -> Estimate| match reports {
            [one] => {
                let Estimate { value, low, high, .. } = estimate(&one.rankers[at]);
                format!("{:>5} ({:.0}-{:.0})", percent(value), 100.0 * low, 100.0 * high)
            }
            _ => format!(
                "{:>5}",
                percent(mean(reports, at, |scores| estimate(scores).value))
            ),
        };
        let slice = |slice: fn(&Scores) -> Slice| match reports {
            [one] if slice(&one.rankers[at]).calls > 0 => {
                let Slice { calls, hit_at_5, .. } = slice(&one.rankers[at]);
                format!("{} of {calls}", percent(hit_at_5))
            }
            _ => "-".to_owned(),
        };
        vec![
            rate(|scores| scores.hit_at_1),
            rate(|scores| scores.hit_at_5),
            rate(|scores| scores.hit_at_10),
            format!("{:.3}", mean(reports, at, |scores| scores.mrr)),
            format!("{:.3}", mean(reports, at, |scores| scores.ndcg_at_10)),
            slice(|scores| scores.first_uses),
            slice(|scores| scores.later_uses),
            slice(|scores| scores.seen),
            slice(|scores| scores.unseen),
        ]
    };
    let headings = [
        "",
        "weight",
        "hit@1",
        "hit@5",
        "hit@10",
        ">MRR",
        ">nDCG@10",
        ">first uses @5",
        ">later uses @5",
        ">seen @5",
        ">unseen @5",
    ];
    format!(
        "Ranking, in percent, with 95% intervals\n{}",
        table(&headings, rows(reports, cells))
    )
}

fn lists(reports: &[Report]) -> String {
    let cells = |reports: &[Report], at: usize| {
        let of_lists = |figure: fn(Shown) -> f64| mean(reports, at, |scores| figure(scores.shown));
        vec![
            percent(of_lists(|shown| shown.hit_rate)),
            percent(of_lists(|shown| shown.whole_turns)),
            format!("{:.0}", of_lists(|shown| shown.tokens)),
            percent(of_lists(|shown| shown.prefix_changes)),
        ]
    };
    let headings = [
        "",
        "weight",
        ">calls shown",
        ">whole turns",
        ">tokens",
        ">list changed",
    ];
    format!(
        "What the model would be shown\n{}",
        table(&headings, rows(reports, cells))
    )
}

fn verdicts(reports: &[Report]) -> String {
    let cells = |reports: &[Report], at: usize| match reports[0].rankers[at].verdict_errors {
        Some(_) => vec![
            percent(mean(reports, at, |scores| {
                scores.verdict_errors.map_or(0.0, |errors| errors.false_weak)
            })),
            percent(mean(reports, at, |scores| {
                scores.verdict_errors.map_or(0.0, |errors| errors.false_good)
            })),
        ],
        None => Vec::new(),
    };
    let headings = ["", "weight", ">not good, tool listed", ">good, tool removed"];
    format!(
        "Wrong verdicts, in percent\n{}",
        table(&headings, rows(reports, cells))
    )
}

fn repeats(report: &Report) -> Option<String> {
    let scores = report
        .rankers
        .iter()
        .rev()
        .nth(1)
        .filter(|scores| scores.new_tasks.calls < report.calls)?;
    Some(format!(
        "{} of the calls are in sessions that repeat an earlier task. Without those, weight {} has a hit@5 of {}.\n",
        report.calls - scores.new_tasks.calls,
        scores.ranker,
        percent(scores.new_tasks.hit_at_5)
    ))
}

fn curve(report: &Report) -> Option<String> {
    let points = Some(&report.rankers[0].curve).filter(|points| points.len() > 1)?;
    let names: Vec<_> = report
        .rankers
        .iter()
        .map(|scores| format!(">{}", scores.ranker))
        .collect();
    let headings: Vec<_> = [">up to call"]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .collect();
    let row = |at: usize| {
        let rates = report
            .rankers
            .iter()
            .map(|scores| percent(scores.curve[at].hit_at_5));
        [points[at].calls.to_string()].into_iter().chain(rates).collect()
    };
    Some(format!(
        "Learning curve: hit@5\n{}",
        table(&headings, (0..points.len()).map(row))
    ))
}

fn calibration(report: &Report) -> Option<String> {
    let bins = Some(&report.ranker("auto")?.calibration).filter(|bins| !bins.is_empty())?;
    let rows = bins.iter().map(|bin| {
        vec![
            percent(bin.predicted),
            percent(bin.observed),
            bin.count.to_string(),
        ]
    });
    Some(format!(
        "Calibration of auto\n{}",
        table(&[">mean score", ">called", ">tools listed"], rows)
    ))
}

fn misses(report: &Report) -> Option<String> {
    let scores = report
        .rankers
        .iter()
        .rev()
        .nth(1)
        .filter(|scores| !scores.worst_misses.is_empty())?;
    let rows = scores.worst_misses.iter().map(|miss| {
        vec![
            miss.tool.clone(),
            format!("{} of {}", miss.missed, miss.calls),
            miss.request.clone(),
        ]
    });
    Some(format!(
        "Worst misses of weight {}\n{}",
        scores.ranker,
        table(&["tool", ">missed", "for example"], rows)
    ))
}
