//! "Would it help me?", answered in a few sentences and one table.

use toolcue_eval::{Policy, TaskCosts, WholeTasks};

use crate::output::table;

/// A working set is advised only if it saves a tenth, because the assumed prices could be wrong by that much.
pub(in crate::commands) const WORTHWHILE_BILL: f64 = 0.9;

/// Each is a dataset or a history, with its name.
pub(super) fn text(all: &[(&str, &WholeTasks)]) -> String {
    let mut text = String::new();
    for (name, tasks) in all {
        let label = if all.len() > 1 {
            format!("{name}: ")
        } else {
            String::new()
        };
        text += &format!("{label}{}\n\n", answer(tasks).join("\n"));
    }
    text + &policies(all) + "\n" + &assumptions(all)
}

/// One sentence to a line.
fn answer(tasks: &WholeTasks) -> Vec<String> {
    let (Some(ours), Some(search), 1..) = (
        tasks.policy(Policy::WorkingSetInline),
        tasks.policy(Policy::SearchAlone),
        tasks.tasks,
    ) else {
        return vec![
            "No session calls an allowed tool of the catalog, so there is nothing to measure.".to_owned(),
        ];
    };
    let mut sentences = vec![
        format!(
            "With a working set, {} would have cost {:.0}% of what sending every tool costs, by the rules of {}.",
            if tasks.tasks == 1 {
                "this task".to_owned()
            } else {
                format!("these {} tasks", tasks.tasks)
            },
            100.0 * ours.bill,
            tasks.model
        ),
        format!(
            "The model would search for a missing tool {:.2} times a task, and {:.0}% of tasks need no search.",
            ours.searches,
            100.0 * ours.without_search
        ),
        format!(
            "With search alone and no router, they would cost {:.0}%, with {:.2} searches a task.",
            100.0 * search.bill,
            search.searches
        ),
    ];
    if let Some(new) = tasks
        .new_tasks
        .iter()
        .flatten()
        .find(|costs| costs.policy == Policy::WorkingSetInline)
    {
        sentences.push(format!(
            "{} of the tasks repeat an earlier one. Without those it is {:.0}% and {:.2} searches, and {:.0}% need none.",
            tasks.repeats,
            100.0 * new.bill,
            new.searches,
            100.0 * new.without_search
        ));
    }
    sentences.push(advice(tasks, ours));
    sentences
}

fn advice(tasks: &WholeTasks, ours: &TaskCosts) -> String {
    if ours.bill <= WORTHWHILE_BILL {
        return "An adapter does this with no options. A higher prices.miss buys fewer searches with more tokens.".to_owned();
    }
    format!(
        "Routing would save little: the tools take only {} tokens.",
        tasks.catalog_tokens
    )
}

fn policies(all: &[(&str, &WholeTasks)]) -> String {
    let mut rows = Vec::new();
    let single = all.chunks(1).map(|one| (one[0].0, one));
    for (name, group) in single.chain((all.len() > 1).then_some(("mean", all))) {
        for (at, costs) in group[0].1.policies.iter().enumerate() {
            let mean_of = |traffic: fn(&WholeTasks) -> &[TaskCosts], figure: fn(&TaskCosts) -> f64| {
                group
                    .iter()
                    .map(|(_, tasks)| figure(&traffic(tasks)[at]))
                    .sum::<f64>()
                    / group.len() as f64
            };
            let mean = |figure| mean_of(|tasks| &tasks.policies, figure);
            rows.push(vec![
                if at == 0 { name.to_owned() } else { String::new() },
                label(costs.policy).to_owned(),
                format!("{:.2}", mean(|costs| costs.bill)),
                format!("{:.2}", mean(|costs| costs.searches)),
                format!("{:.0}%", 100.0 * mean(|costs| costs.without_search)),
                format!("{:.0}", mean(|costs| costs.tool_tokens)),
                format!("{:.2}", mean_of(|tasks| &tasks.quiet, |costs| costs.bill)),
                format!("{:.2}", mean_of(|tasks| &tasks.quiet, |costs| costs.searches)),
            ]);
        }
    }
    table(
        &[
            "",
            "policy",
            ">bill",
            ">searches",
            ">no search",
            ">tool tokens",
            ">quiet: bill",
            ">searches",
        ],
        rows,
    )
}

fn label(policy: Policy) -> &'static str {
    match policy {
        Policy::EveryTool => "every tool",
        Policy::SearchAlone => "search alone",
        Policy::PerStep => "per step",
        Policy::WorkingSetList => "working set, list",
        Policy::WorkingSetInline => "working set (default)",
        _ => "other",
    }
}

fn assumptions(all: &[(&str, &WholeTasks)]) -> String {
    let WholeTasks {
        prices, rules, model, ..
    } = all[0].1;
    let steps = match all[0].1.measured_step_tokens {
        Some(median) => format!("Steps have the sizes that the log gives, with a median of {median} tokens."),
        None => format!("A step adds {} tokens.", prices.step_tokens),
    };
    format!(
        "In busy traffic, tasks share the cache. In quiet traffic, it has expired before each.\n\
         The rules are those of {model} (--model): a cached token costs {} and a fresh one {}. The system text has {} tokens.\n\
         {steps} Searches always find their tool. The model is a script.\n",
        rules.cached, rules.fresh, prices.system_tokens
    )
}
