use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use tokenizers::{Tokenizer, TruncationParams};
use toolcue::{EmbedResult, Embedder};
use xxhash_rust::xxh3::Xxh3;

use crate::bert::{Bert, Config};
use crate::files::{CONFIG, POOLING, Source, TOKENIZER, WEIGHTS};
use crate::pipeline::parse_pooling;
use crate::weights::WeightsFile;
use crate::{ModelError, threads};

/// The named models were trained on texts of this length, and attention's cost grows with its square.
const MAX_TOKENS: usize = 128;
/// Enough to keep the matrix kernels busy, and few enough to stay in the processor's cache.
const BATCH_TOKENS: usize = 256;

/// A sentence embedding model, for [`RouterBuilder::embeddings`](toolcue::RouterBuilder::embeddings).
pub struct Model {
    tokenizer: Tokenizer,
    bert: Arc<Bert>,
    /// A hash of its files.
    key: String,
}

impl Model {
    /// Loads `english`, `multilingual`, a folder, or the model of a Hugging Face id such as `OWNER/NAME`.
    ///
    /// What Hugging Face's cache lacks is downloaded into it, with a progress bar on a terminal.
    pub fn load(name: &str) -> Result<Self, ModelError> {
        let source = Source::of(name)?;
        let mut hash = Xxh3::new();
        // The small files come first, so that a model of another kind is refused before its weights are fetched.
        let config = read(&source.path(CONFIG)?, &mut hash, Config::parse)?;
        source.check_steps()?;
        let pooling = read(&source.path(POOLING)?, &mut hash, parse_pooling)?;
        let max_tokens = MAX_TOKENS.min(config.max_position_embeddings);
        let tokenizer = read(&source.path(TOKENIZER)?, &mut hash, |bytes| {
            parse_tokenizer(bytes, max_tokens).map_err(|error| error.to_string())
        })?;
        let path = source.path(WEIGHTS)?;
        let file = WeightsFile::open(&path).map_err(|reason| ModelError::file(&path, reason))?;
        hash.update(file.bytes());
        let bert = Bert::new(file, &config, pooling).map_err(|reason| ModelError::file(&path, reason))?;
        Ok(Self {
            tokenizer,
            bert: Arc::new(bert),
            key: format!("bert-int8-{max_tokens}-{:016x}", hash.digest()),
        })
    }
}

impl Embedder for Model {
    fn embed(&self, texts: &[&str]) -> EmbedResult {
        let (mut batches, mut batch, mut room) = (Vec::new(), Vec::new(), BATCH_TOKENS);
        for &text in texts {
            let tokens = self.tokenizer.encode_fast(text, true)?.get_ids().to_vec();
            if tokens.len() > room {
                batches.push(std::mem::take(&mut batch));
                room = BATCH_TOKENS;
            }
            room -= tokens.len();
            batch.push(tokens);
        }
        if !batch.is_empty() {
            batches.push(batch);
        }
        let jobs = batches.into_iter().map(|batch| {
            let bert = Arc::clone(&self.bert);
            move || bert.encode(&batch)
        });
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in threads::run_all(jobs)? {
            vectors.extend(batch?);
        }
        Ok(vectors)
    }

    fn cache_key(&self) -> Option<&str> {
        Some(&self.key)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}

fn read<T>(
    path: &Path,
    hash: &mut Xxh3,
    parse: impl FnOnce(&[u8]) -> Result<T, String>,
) -> Result<T, ModelError> {
    let bytes = fs::read(path).map_err(|error| ModelError::file(path, error))?;
    hash.update(&bytes);
    parse(&bytes).map_err(|reason| ModelError::file(path, reason))
}

fn parse_tokenizer(bytes: &[u8], max_length: usize) -> tokenizers::Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_bytes(bytes)?;
    tokenizer
        .with_padding(None)
        .with_truncation(Some(TruncationParams {
            max_length,
            ..TruncationParams::default()
        }))?;
    Ok(tokenizer)
}
