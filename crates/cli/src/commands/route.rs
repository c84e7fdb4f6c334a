use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use rayon::prelude::*;
use serde_json::{Value, json};
use toolcue::internal::delivery_of;
use toolcue::{Hit, Limits, Router, Shortlist, Transcript, Turn, Verdict, Weight};
use toolcue_catalog::internal::{first_sentence, printable, without_bom};
use toolcue_traces::internal::json_line;

use super::store::count;
use crate::options::{CatalogOptions, EmbeddingOptions, FadingOptions, LimitOptions, open_store};
use crate::output::{note, print, print_json, stdout, table};

const EXAMPLES: &str = "\
Examples:
  toolcue route --tools tools.json --working-set list \"triage the open bugs and mail me a summary\"
  toolcue route --tools tools.json \"send the report to Dana\"
  toolcue route --tools tools.json --store .toolcue --after search_emails --explain \"catch me up\"
  toolcue route --tools git=git.json --tools api.yaml --budget 2000 --pin git__status \"ship it\"
  echo '{\"turns\":[{\"query\":\"catch me up\",\"calls\":[\"search_emails\"]}]}' |
    toolcue route --tools tools.json --batch";

const MAX_LINE_BYTES: u64 = 64 << 20;
const DESCRIPTION_CHARS: usize = 70;

/// List the tools for a request's next step
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("tools", |tools| tools.required(true)))]
pub(crate) struct Args {
    /// What the user asked
    #[arg(required_unless_present = "batch", conflicts_with = "batch")]
    query: Option<String>,

    #[command(flatten)]
    catalog: CatalogOptions,

    /// The history to blend in. A folder that does not exist is an empty history
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,

    /// auto, or from 0 (text alone) to 1 (only what followed the last tool)
    #[arg(
        long,
        value_name = "W|auto",
        default_value = "auto",
        allow_negative_numbers = true
    )]
    weight: Weight,

    /// A tool that was called in this turn. Repeat in the order of the calls
    #[arg(long, value_name = "TOOL", conflicts_with = "batch")]
    after: Vec<String>,

    /// Print the reply as one line of JSON
    #[arg(long)]
    json: bool,

    /// Read one session so far per line from stdin, and write one JSON reply per line, which for a bad line has only
    /// "error". For a working set, a line adds "shown", the previous list, and "found", what a search has just turned up
    #[arg(long)]
    batch: bool,

    /// Say why each tool is listed. With --explain=TOOL, also say why that tool is not
    #[arg(long, value_name = "TOOL", num_args = 0..=1, require_equals = true)]
    explain: Option<Vec<String>>,

    /// Add each tool's definition to the JSON reply
    #[arg(long)]
    definitions: bool,

    #[command(flatten)]
    embeddings: EmbeddingOptions,

    #[command(flatten)]
    fading: FadingOptions,

    #[command(flatten)]
    limits: LimitOptions,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.limits.filters.settings()?;
    let limits = args.limits.limits(&settings)?;
    let mut builder = Router::builder(args.catalog.load(&settings)?)
        .tracker(open_store(args.fading.tracker(), args.store.as_deref())?)
        .co_occurrence_weight(args.weight);
    if let Some(embedder) = args.embeddings.load()? {
        builder = builder.embeddings(embedder);
    }
    let router = builder.build()?;
    let Some(query) = &args.query else {
        return batch(&router, &limits, &args);
    };
    let shortlist = router.route(
        &Transcript::new([Turn::new(query).with_calls(args.after.clone())]),
        &limits,
    )?;
    if args.json || args.definitions {
        return Ok(print_json(&reply(&shortlist, &args))?);
    }
    if !shortlist.hits().is_empty() {
        print(hit_table(&shortlist, args.explain.is_some()))?;
    }
    remarks(&shortlist).into_iter().for_each(note);
    for (name, reason) in left_out(&shortlist, &args) {
        print(format!(
            "{}\n",
            printable(&format!("{name} is not listed: {reason}."))
        ))?;
    }
    Ok(())
}

/// The tools that were asked about and are not listed, each with the reason.
fn left_out<'a>(shortlist: &Shortlist, args: &'a Args) -> impl Iterator<Item = (&'a String, String)> {
    args.explain
        .iter()
        .flatten()
        .filter_map(|name| Some((name, shortlist.why_not(name)?)))
}

fn reply(shortlist: &Shortlist, args: &Args) -> Value {
    let mut reply = shortlist.to_json(args.explain.is_some());
    for (name, reason) in left_out(shortlist, args) {
        reply["why_not"][name] = reason.into();
    }
    // Only providers with deferred loading have such a form, and a first list needs none.
    let is_addition = (1..shortlist.hits().len()).contains(&shortlist.added().len()) && !shortlist.evicted();
    if args.definitions
        && is_addition
        && let Ok(item) = shortlist.reveal(None)
    {
        reply["working_set"]["reveal"] = item;
    }
    for (at, hit) in shortlist.hits().iter().enumerate().filter(|_| args.definitions) {
        reply["tools"][at]["definition"] = hit.definition();
        let names = hit.original_names();
        if !names.is_empty() {
            reply["tools"][at]["original_names"] = Value::from_iter(names);
        }
    }
    reply
}

/// Answers all the lines that have arrived before waiting for more, so it also serves as a co-process.
fn batch(router: &Router, limits: &Limits, args: &Args) -> anyhow::Result<()> {
    let (mut input, mut out) = (BufReader::with_capacity(1 << 20, io::stdin().lock()), stdout());
    let (mut waiting, mut line, mut faults) = (Vec::new(), Vec::new(), 0);
    let has_lists = delivery_of(limits).is_some();
    for number in 1_u64.. {
        let ended = !read_line(&mut input, &mut line)?;
        waiting.extend(parse(&line, has_lists).transpose().map(|step| (number, step)));
        if ended || !input.buffer().contains(&b'\n') {
            let (numbers, steps): (Vec<_>, Vec<_>) = waiting.drain(..).unzip();
            for (number, outcome) in numbers.into_iter().zip(route_all(router, limits, steps)) {
                let reply = outcome
                    .map(|shortlist| reply(&shortlist, args))
                    .unwrap_or_else(|fault| {
                        let message = format!("stdin, line {number}: {fault:#}");
                        note(&message);
                        faults += 1;
                        json!({"error": message})
                    });
                writeln!(out, "{}", json_line(&reply))?;
            }
            out.flush()?;
        }
        if ended {
            break;
        }
    }
    anyhow::ensure!(faults == 0, "{} could not be routed", count(faults, "line"));
    Ok(())
}

/// Returns whether there was a line. Of one that is too long, it keeps just enough to show that.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', line)?;
    if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
    }
    Ok(!line.is_empty())
}

/// The first line is routed alone, so that one-time work such as counting tokens is not repeated on every core.
fn route_all(
    router: &Router,
    limits: &Limits,
    mut steps: Vec<anyhow::Result<Step>>,
) -> Vec<anyhow::Result<Shortlist>> {
    let route = |step: anyhow::Result<Step>| {
        let (so_far, lists) = step?;
        let (shown, found) = (lists.shown.unwrap_or_default(), lists.found.unwrap_or_default());
        Ok(router.route_from(&so_far, limits, &shown, &found)?)
    };
    let rest = steps.split_off(steps.len().min(1));
    let mut shortlists: Vec<_> = steps.into_iter().map(route).collect();
    shortlists.par_extend(rest.into_par_iter().map(route));
    shortlists
}

/// One line of a batch.
type Step = (Transcript, Lists);

/// The list of the conversation's previous model call, and what a search has just found.
#[derive(Default, serde::Deserialize)]
struct Lists {
    shown: Option<Vec<String>>,
    found: Option<Vec<String>>,
}

/// `None` for a blank line.
fn parse(line: &[u8], has_lists: bool) -> anyhow::Result<Option<Step>> {
    anyhow::ensure!(
        line.len() as u64 <= MAX_LINE_BYTES,
        "longer than the limit of {} MiB",
        MAX_LINE_BYTES >> 20
    );
    let text = str::from_utf8(line).map_err(|_| anyhow!("the text is not UTF-8; send it as that"))?;
    let text = without_bom(text).trim();
    if text.is_empty() {
        return Ok(None);
    }
    let so_far = toolcue_traces::parse_session(text)?;
    super::batch_keys::check(text)?;
    let lists = if has_lists {
        serde_json::from_str(text)
    } else {
        Ok(Lists::default())
    };
    Ok(Some((
        so_far,
        lists.context("\"shown\" and \"found\" must be lists of tool names")?,
    )))
}

fn hit_table(shortlist: &Shortlist, explain: bool) -> String {
    let about = |hit: &Hit| {
        let text = if explain {
            hit.explanation().to_string()
        } else {
            clipped(first_sentence(hit.tool().description()))
        };
        let marks = [
            hit.pinned().then(|| "pinned".to_owned()),
            hit.warning().filter(|_| !explain),
        ];
        marks
            .into_iter()
            .flatten()
            .map(|mark| format!("[{mark}] "))
            .chain([text])
            .collect()
    };
    let row = |hit: &Hit| {
        let cells = [
            Some(hit.name().to_owned()),
            Some(format!("{:.3}", hit.score())),
            hit.tokens().map(|tokens| tokens.to_string()),
        ];
        cells.into_iter().flatten().chain([about(hit)]).collect()
    };
    let headings = [
        Some("tool"),
        Some(">score"),
        shortlist.tokens().map(|_| ">tokens"),
        Some(if explain { "why" } else { "description" }),
    ];
    table(
        &headings.into_iter().flatten().collect::<Vec<_>>(),
        shortlist.hits().iter().map(row),
    )
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(DESCRIPTION_CHARS) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => text.to_owned(),
    }
}

fn remarks(shortlist: &Shortlist) -> Vec<String> {
    let verdict = match shortlist.verdict() {
        Verdict::Good => None,
        _ if shortlist.sends_everything() => None,
        Verdict::Weak => Some("The match is weak: the catalog may lack the right tool."),
        _ => Some("No match: neither the words nor the history point to a tool."),
    };
    let cut = shortlist
        .truncated()
        .then_some("The request is over 16 KiB, so only its start and end were read.");
    let mut remarks: Vec<String> = verdict.into_iter().chain(cut).map(str::to_owned).collect();
    if let (Some(tokens), Some(budget), Some(all)) =
        (shortlist.tokens(), shortlist.budget(), shortlist.catalog_tokens())
    {
        remarks.push(format!(
            "{tokens} of {budget} tokens used; the whole catalog takes {all}."
        ));
    }
    if let (Some(tokens), None, Some(all)) =
        (shortlist.tokens(), shortlist.budget(), shortlist.catalog_tokens())
    {
        remarks.push(if shortlist.sends_everything() {
            format!("Every tool is listed: they take only about {all} tokens, so routing would not pay.")
        } else {
            format!("The working set takes about {tokens} tokens; the whole catalog takes {all}.")
        });
    }
    remarks.extend(shortlist.budget_arithmetic().map(|sum| format!("Budget: {sum}")));
    remarks.extend(
        shortlist
            .near_misses()
            .iter()
            .map(|miss| format!("Left out {}: {}.", miss.name, miss.reason)),
    );
    remarks
}
