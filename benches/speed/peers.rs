//! The Rust peers, each set up as its own documentation suggests.

use std::cell::RefCell;

use tantivy::collector::TopDocs;
use tantivy::query::BooleanQuery;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::TextAnalyzer;
use tantivy::{Index, Searcher, Term, doc};
use toolcue::Catalog;
use toolcue_bm25::internal::analyzer;
use toolcue_catalog::internal::parameter_text;

/// The same words that toolcue indexes, as one text for each tool.
pub(crate) fn documents(catalog: &Catalog) -> Vec<String> {
    catalog
        .tools()
        .iter()
        .map(|tool| [tool.name(), tool.description(), parameter_text(tool)].join(" "))
        .collect()
}

/// One merged field, toolcue's analyzer, and a term query for each distinct word.
pub(crate) struct Tantivy {
    searcher: Searcher,
    field: Field,
    analyzer: RefCell<TextAnalyzer>,
}

impl Tantivy {
    pub(crate) fn new(documents: &[String]) -> Self {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("tool")
            .set_index_option(IndexRecordOption::WithFreqs);
        let mut schema = Schema::builder();
        let field = schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
        let index = Index::create_in_ram(schema.build());
        index.tokenizers().register("tool", analyzer());
        // One thread, and room for one segment, which is what searches fastest.
        let mut writer = index
            .writer_with_num_threads(1, 15_000_000.max(1_000 * documents.len()))
            .unwrap();
        for text in documents {
            writer.add_document(doc!(field => text.as_str())).unwrap();
        }
        writer.commit().unwrap();
        Self {
            searcher: index.reader().unwrap().searcher(),
            field,
            analyzer: analyzer().into(),
        }
    }

    pub(crate) fn search(&self, request: &str) -> usize {
        let mut terms = Vec::new();
        self.analyzer
            .borrow_mut()
            .token_stream(request)
            .process(&mut |word| terms.push(Term::from_field_text(self.field, &word.text)));
        terms.sort_unstable();
        terms.dedup();
        self.searcher
            .search(
                &BooleanQuery::new_multiterms_query(terms),
                &TopDocs::with_limit(10).order_by_score(),
            )
            .unwrap()
            .len()
    }
}

pub(crate) fn bm25_crate(documents: &[String]) -> bm25::SearchEngine<u32> {
    bm25::SearchEngineBuilder::<u32>::with_corpus(bm25::Language::English, documents.to_vec()).build()
}
