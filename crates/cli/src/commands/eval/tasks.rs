//! "Would it help me?", answered in a few sentences and one table.

use toolcue_eval::{Policy, TaskCosts, WholeTasks};

use crate::output::table;

/// A working set is advised only if it saves a tenth, because the assumed prices could be wrong by that much.
const WORTHWHILE_BILL: f64 = 0.9;
/// `inline` needs a provider's support, so it is only mentioned where it saves this much more.
const WORTHWHILE_INLINE: f64 = 0.02;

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
pub(in crate::commands) fn answer(tasks: &WholeTasks) -> Vec<String> {
    let (Some(list), Some(inline), 1..) = (
        tasks.policy(Policy::WorkingSetList),
        tasks.policy(Policy::WorkingSetInline),
        tasks.tasks,
    ) else {
        return vec![
            "No session calls an allowed tool of the catalog, so there is nothing to measure.".to_owned(),
        ];
    };
    let mut sentences = vec![
        format!(
            "With a working set, {} would have cost {:.0}% of what sending every tool costs.",
            if tasks.tasks == 1 {
                "this task".to_owned()
            } else {
                format!("these {} tasks", tasks.tasks)
            },
            100.0 * list.bill
        ),
        format!(
            "The model would search for a missing tool {:.2} times a task, and {:.0}% of tasks need no search.",
            list.searches,
            100.0 * list.without_search
        ),
    ];
    if let Some(new) = tasks
        .new_tasks
        .iter()
        .flatten()
        .find(|costs| costs.policy == Policy::WorkingSetList)
    {
        sentences.push(format!(
            "{} of the tasks repeat an earlier one. Without those it is {:.0}% and {:.2} searches, and {:.0}% need none.",
            tasks.repeats,
            100.0 * new.bill,
            new.searches,
            100.0 * new.without_search
        ));
    }
    sentences.push(advice(tasks, list, inline));
    sentences
}

fn advice(tasks: &WholeTasks, list: &TaskCosts, inline: &TaskCosts) -> String {
    let mut advice = if list.bill <= WORTHWHILE_BILL {
        "Use working_set=\"list\".".to_owned()
    } else {
        format!(
            "Routing would not pay: the tools take only {} tokens, so send them all.",
            tasks.catalog_tokens
        )
    };
    if inline.bill <= WORTHWHILE_BILL && inline.bill <= list.bill - WORTHWHILE_INLINE {
        advice += &format!(
            " With deferred loading, working_set=\"inline\" would cost {:.0}%.",
            100.0 * inline.bill
        );
    }
    advice
}

fn policies(all: &[(&str, &WholeTasks)]) -> String {
    let mut rows = Vec::new();
    let single = all.chunks(1).map(|one| (one[0].0, one));
    for (name, group) in single.chain((all.len() > 1).then_some(("mean", all))) {
        for (at, costs) in group[0].1.policies.iter().enumerate() {
            let mean = |figure: fn(&TaskCosts) -> f64| {
                group
                    .iter()
                    .map(|(_, tasks)| figure(&tasks.policies[at]))
                    .sum::<f64>()
                    / group.len() as f64
            };
            rows.push(vec![
                if at == 0 { name.to_owned() } else { String::new() },
                label(costs.policy).to_owned(),
                format!("{:.2}", mean(|costs| costs.bill)),
                format!("{:.2}", mean(|costs| costs.searches)),
                format!("{:.0}%", 100.0 * mean(|costs| costs.without_search)),
                format!("{:.1}", mean(|costs| costs.list_changes)),
                format!("{:.0}", mean(|costs| costs.tool_tokens)),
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
            ">list changes",
            ">tool tokens",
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
        Policy::WorkingSetInline => "working set, inline",
        _ => "other",
    }
}

fn assumptions(all: &[(&str, &WholeTasks)]) -> String {
    let prices = all[0].1.prices;
    let steps = match all[0].1.measured_step_tokens {
        Some(median) => format!("Steps have the sizes that the log gives, with a median of {median} tokens."),
        None => format!("A step adds {} tokens.", prices.step_tokens),
    };
    format!(
        "Assumed prices: a cached token costs {} and a fresh one {}. The system text has {} tokens.\n\
         {steps} Searches always find their tool. [prices] in toolcue.toml changes these.\n",
        prices.cached, prices.fresh, prices.system_tokens
    )
}
