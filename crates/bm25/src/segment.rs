//! Indexes tools with tantivy, and reads its postings back out as each tool's term counts.

use std::ops::Range;
use std::sync::Arc;

use tantivy::directory::RamDirectory;
use tantivy::postings::Postings;
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{
    Language, Stemmer, StopWordFilter, TextAnalyzer, Token, TokenStream, Tokenizer, TokenizerManager,
};
use tantivy::{DocSet, IndexSettings, SegmentReader, TERMINATED, TantivyDocument};
use toolcue_catalog::Tool;
use toolcue_catalog::internal::{keywords, parameter_text, without_mcp};

use crate::covered::mark_own_name;
use crate::disclaimers::without_disclaimers;
use crate::impacts::{FIELDS, Occurrence};
use crate::lexicon::Lexicon;
use crate::tokenizer::{for_each_word, normalized};
use crate::wordlists::STOP_WORDS;

const ANALYZER: &str = "tool";

/// Each tool's terms, sorted by term. Words new to `lexicon` are added to it.
pub(crate) fn occurrences(tools: &[Tool], lexicon: &mut Lexicon) -> Vec<Arc<[Occurrence]>> {
    let mut rows = vec![Vec::new(); tools.len()];
    if !tools.is_empty() {
        // tantivy indexes the words unstemmed, so that each distinct word is stemmed only once, below.
        let documents = tools.iter().map(field_texts);
        index_in_memory(TextAnalyzer::from(Words::default()), documents)
            .and_then(|index| read_postings(&index, lexicon, &mut rows))
            .expect("an index in memory with a fixed schema has no way to fail");
    }
    let finish = |(mut row, tool)| {
        merge_same_terms(&mut row);
        mark_own_name(tool, lexicon, &mut row);
        Arc::from(row)
    };
    rows.into_iter().zip(tools).map(finish).collect()
}

fn field_texts(tool: &Tool) -> [String; FIELDS] {
    let name = without_mcp(tool.name());
    // Aliases and tags stay out of the name's field, because they would dilute the words of the name.
    let description = without_disclaimers(tool.description());
    let about = [&*description, keywords(tool)]
        .into_iter()
        .chain(tool.aliases().iter().chain(tool.tags()).map(|s| &**s));
    [
        name.to_owned(),
        about.collect::<Vec<_>>().join("\n"),
        parameter_text(tool).to_owned(),
    ]
}

/// Indexes with tantivy's single-segment writer, which unlike its usual writer starts no threads.
pub(crate) fn index_in_memory(
    analyzer: TextAnalyzer,
    documents: impl ExactSizeIterator<Item = [String; FIELDS]>,
) -> tantivy::Result<tantivy::Index> {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(ANALYZER)
        .set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    let fields = ["name", "description", "parameters"].map(|name| {
        schema.add_text_field(
            name,
            TextOptions::default().set_indexing_options(indexing.clone()),
        )
    });
    let tokenizers = TokenizerManager::new();
    tokenizers.register(ANALYZER, analyzer);
    // The budget only sets the first size of a table that grows as needed.
    let budget = (documents.len() * 300).clamp(100_000, 4_000_000);
    let mut writer = tantivy::Index::builder()
        .schema(schema.build())
        .settings(IndexSettings {
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        })
        .tokenizers(tokenizers)
        .single_segment_index_writer(RamDirectory::create(), budget)?;
    for texts in documents {
        let mut document = TantivyDocument::new();
        fields
            .iter()
            .zip(texts)
            .for_each(|(&field, text)| document.add_text(field, text));
        writer.add_document(document)?;
    }
    writer.finalize()
}

fn read_postings(
    index: &tantivy::Index,
    lexicon: &mut Lexicon,
    rows: &mut [Vec<Occurrence>],
) -> tantivy::Result<()> {
    for segment in index.searchable_segments()? {
        let reader = SegmentReader::open(&segment)?;
        for field in 0..FIELDS {
            let inverted = reader.inverted_index(Field::from_field_id(field as u32))?;
            let mut words = inverted.terms().stream()?;
            while let Some((word, info)) = words.next() {
                let Some(term) = lexicon.add(&String::from_utf8_lossy(word)) else {
                    continue;
                };
                let mut postings =
                    inverted.read_postings_from_terminfo(info, IndexRecordOption::WithFreqs)?;
                while postings.doc() != TERMINATED {
                    let mut counts = [0; FIELDS];
                    counts[field] = u8::try_from(postings.term_freq()).unwrap_or(u8::MAX);
                    rows[postings.doc() as usize].push(Occurrence {
                        term,
                        counts,
                        own_name: false,
                    });
                    postings.advance();
                }
            }
        }
    }
    Ok(())
}

fn merge_same_terms(row: &mut Vec<Occurrence>) {
    row.sort_unstable_by_key(|occurrence| occurrence.term);
    row.dedup_by(|later, first| {
        if later.term == first.term {
            first.counts =
                std::array::from_fn(|field| first.counts[field].saturating_add(later.counts[field]));
        }
        later.term == first.term
    });
}

/// The whole English analysis as one tantivy analyzer, for comparisons with plain tantivy.
pub fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(Words::default())
        .filter(StopWordFilter::remove(
            STOP_WORDS.split_whitespace().map(str::to_owned),
        ))
        .filter(Stemmer::new(Language::English))
        .build()
}

/// [`for_each_word`] as a tantivy tokenizer.
#[derive(Clone, Default)]
struct Words {
    letters: String,
    words: Vec<Range<usize>>,
    token: Token,
}

impl Tokenizer for Words {
    type TokenStream<'a> = WordStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream<'a> {
        self.letters.clear();
        self.words.clear();
        self.token.reset();
        for_each_word(&normalized(text), |word, _| {
            self.words
                .push(self.letters.len()..self.letters.len() + word.len());
            self.letters.push_str(word);
        });
        WordStream {
            letters: &self.letters,
            words: self.words.iter(),
            token: &mut self.token,
        }
    }
}

struct WordStream<'a> {
    letters: &'a str,
    words: std::slice::Iter<'a, Range<usize>>,
    token: &'a mut Token,
}

impl TokenStream for WordStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(word) = self.words.next() else {
            return false;
        };
        self.letters[word.clone()].clone_into(&mut self.token.text);
        self.token.position = self.token.position.wrapping_add(1);
        true
    }

    fn token(&self) -> &Token {
        self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        self.token
    }
}
