//! Holds the flat arrays against tantivy's own scorer on one field, and against the BM25F formula on all three.

use tantivy::Term;
use tantivy::collector::TopDocs;
use tantivy::query::BooleanQuery;
use tantivy::schema::Field;
use toolcue_catalog::internal::parameter_text;
use toolcue_catalog::{Catalog, Tool};

use crate::impacts::Bm25Params;
use crate::query::{Query, Word};
use crate::segment::{analyzer, index_in_memory};
use crate::snapshot::IndexSnapshot;

const TANTIVYS: Bm25Params = Bm25Params {
    k1: 1.2,
    b: 0.75,
    field_weights: [0.0, 1.0, 0.0],
    max_from_parameters: 0.0,
    name_share: 0.0,
    name_idf_floor: 0.0,
};
const WORDS: &str = "send sends sending mail the a file files folder sendMail of invoice invoices refund \
    calendar event events weather city delete deleted ticket branch merge merging commit";

/// The oracles know no synonyms.
fn plain_words(request: &str, index: &IndexSnapshot) -> Vec<Word> {
    let plain = |word: Word| Word {
        scored_by: word.term,
        ..word
    };
    Query::words_of(request, index)
        .words
        .into_iter()
        .map(plain)
        .collect()
}

fn text(random: &mut fastrand::Rng, max_words: usize) -> String {
    let words: Vec<&str> = WORDS.split_whitespace().collect();
    // Skewed, so that both rare and common terms occur.
    let word =
        |random: &mut fastrand::Rng| words[random.usize(..words.len()).min(random.usize(..words.len()))];
    (0..random.usize(1..max_words))
        .map(|_| word(random))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn scores_equal_tantivys_at_equal_parameters() {
    let mut random = fastrand::Rng::with_seed(7);
    // tantivy rounds lengths above 40 words, which the flat arrays do not.
    let catalog: Catalog = (1000..1400)
        .map(|n| Tool::new(&n.to_string(), &text(&mut random, 13)))
        .collect();
    let ours = IndexSnapshot::with_formula(catalog.clone(), TANTIVYS);
    let documents = catalog
        .tools()
        .iter()
        .map(|tool| [String::new(), tool.description().into(), String::new()]);
    let searcher = index_in_memory(analyzer(), documents)
        .unwrap()
        .reader()
        .unwrap()
        .searcher();

    let mut compared = 0;
    for _ in 0..100 {
        let request = text(&mut random, 8);
        let mut terms = Vec::new();
        analyzer().token_stream(&request).process(&mut |token| {
            terms.push(Term::from_field_text(Field::from_field_id(1), &token.text));
        });
        terms.sort();
        terms.dedup();
        let all = TopDocs::with_limit(catalog.len()).order_by_score();
        let mut expected = vec![0.0; catalog.len()];
        for (score, address) in searcher
            .search(&BooleanQuery::new_multiterms_query(terms), &all)
            .unwrap()
        {
            expected[address.doc_id as usize] = score;
            compared += 1;
        }
        let mut scores = vec![0.0; ours.catalog().len()];
        ours.add_scores(&plain_words(&request, &ours), &mut scores);
        for (ours, theirs) in scores.iter().zip(expected) {
            assert!(
                (ours - theirs).abs() < 1e-4,
                "{request:?}: {ours} against {theirs}"
            );
        }
    }
    assert!(compared > 10_000);
}

/// BM25F as the textbook has it, with no precomputed impacts: each field's count is normalised by that
/// field's length and weighted, and only their sum saturates.
fn textbook_score(request: &[String], tool: usize, tools: &[[Vec<String>; 3]], params: Bm25Params) -> f32 {
    let count = tools.len() as f32;
    let mean_length =
        |field: usize| tools.iter().map(|fields| fields[field].len()).sum::<usize>() as f32 / count;
    let mut score = 0.0;
    for term in request {
        let with_term = tools
            .iter()
            .filter(|fields| fields.iter().any(|field| field.contains(term)))
            .count() as f32;
        let idf_of = |with_term: f32| (1.0 + (count - with_term + 0.5) / (with_term + 0.5)).ln();
        let mut idf = idf_of(with_term);
        let mut frequency = 0.0;
        for (at, field) in tools[tool].iter().enumerate() {
            let times = field.iter().filter(|word| *word == term).count() as f32;
            let weighted = params.field_weights[at] * times
                / (1.0 - params.b + params.b * field.len() as f32 / mean_length(at));
            frequency += weighted.min([f32::MAX, f32::MAX, params.max_from_parameters][at]);
        }
        let name = &tools[tool][0];
        let name_bonus = if name.contains(term) {
            let names = tools.iter().filter(|fields| fields[0].contains(term)).count();
            idf = idf.max(params.name_idf_floor * idf_of(names as f32));
            params.name_share / name.len() as f32
        } else {
            0.0
        };
        score += idf * (frequency * (params.k1 + 1.0) / (frequency + params.k1) + name_bonus);
    }
    score
}

#[test]
fn scores_equal_the_textbooks_over_name_description_and_parameters() {
    let mut random = fastrand::Rng::with_seed(8);
    let terms = |text: &str| {
        let mut terms = Vec::new();
        analyzer()
            .token_stream(text)
            .process(&mut |token| terms.push(token.text.clone()));
        terms
    };
    let tool = |number| {
        let (name, description) = (
            format!("{} {number}", text(&mut random, 4)),
            text(&mut random, 60),
        );
        let schema = serde_json::json!({"properties": {"zone": {"description": text(&mut random, 20)}}});
        Tool::with_schema(&name, &description, schema)
    };
    let catalog: Catalog = (1000..1120).map(tool).collect();
    let fields = |tool: &Tool| [tool.name(), tool.description(), parameter_text(tool)].map(terms);
    let (tools, ours) = (
        catalog.tools().iter().map(fields).collect::<Vec<_>>(),
        IndexSnapshot::new(catalog.clone()),
    );
    assert!(
        tools
            .iter()
            .filter(|fields| fields.iter().all(|field| !field.is_empty()))
            .count()
            > 100
    );

    for _ in 0..12 {
        let request = text(&mut random, 8) + " zone";
        let mut distinct = terms(&request);
        distinct.sort();
        distinct.dedup();
        let mut scores = vec![0.0; tools.len()];
        ours.add_scores(&plain_words(&request, &ours), &mut scores);
        for (tool, ours) in scores.into_iter().enumerate() {
            let wanted = textbook_score(&distinct, tool, &tools, Bm25Params::TUNED);
            assert!(
                (ours - wanted).abs() < 1e-4,
                "{request:?}: {ours} against {wanted}"
            );
        }
    }
}
