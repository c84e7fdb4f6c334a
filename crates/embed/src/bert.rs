//! The forward pass of a BERT encoder (Devlin et al., 2018), on rten's matrix and vector kernels.
//!
//! The tokens of several texts stand one after another, with no padding. Only attention looks at where a
//! text ends.

use std::ops::Range;

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use serde::Deserialize;

use crate::linear::{Linear, Quantized};
use crate::weights::{Table, WeightsFile};

pub(crate) type Fault = Box<dyn std::error::Error + Send + Sync>;

/// What `config.json` says.
#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    pub(crate) max_position_embeddings: usize,
    type_vocab_size: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

impl Config {
    pub(crate) fn parse(text: &[u8]) -> Result<Self, String> {
        let json: serde_json::Value = serde_json::from_slice(text).map_err(|error| error.to_string())?;
        let wanted = [
            ("model_type", "bert"),
            ("hidden_act", "gelu"),
            ("position_embedding_type", "absolute"),
        ];
        for (key, wanted) in wanted {
            if let Some(other) = json[key].as_str().filter(|&value| value != wanted) {
                return Err(format!("its {key} is {other:?}, not {wanted:?}"));
            }
        }
        let config = Self::deserialize(json).map_err(|error| error.to_string())?;
        if config.hidden_size == 0
            || config.intermediate_size == 0
            || !config.hidden_size.is_multiple_of(config.num_attention_heads)
        {
            return Err("its sizes do not fit together".to_owned());
        }
        Ok(config)
    }
}

/// How a text's vector is made from those of its tokens.
#[derive(Clone, Copy)]
pub(crate) enum Pooling {
    Mean,
    FirstToken,
}

pub(crate) struct Bert {
    file: WeightsFile,
    words: Table,
    positions: Table,
    segments: Table,
    input_norm: LayerNorm,
    layers: Vec<Layer>,
    width: usize,
    heads: usize,
    pooling: Pooling,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_out: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    output_norm: LayerNorm,
}

struct LayerNorm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Bert {
    pub(crate) fn new(file: WeightsFile, config: &Config, pooling: Pooling) -> Result<Self, String> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let norm = |name: &str| -> Result<_, String> {
            Ok(LayerNorm {
                scale: file.tensor(&format!("{name}.LayerNorm.weight"), &[width])?,
                bias: file.tensor(&format!("{name}.LayerNorm.bias"), &[width])?,
                epsilon: config.layer_norm_eps,
            })
        };
        let layer = |number: usize| -> Result<_, String> {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            let linear = |part, inputs, outputs| Linear::new(&file, &name(part), inputs, outputs);
            Ok(Layer {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                attention_out: linear("attention.output.dense", width, width)?,
                attention_norm: norm(&name("attention.output"))?,
                up: linear("intermediate.dense", width, inner)?,
                down: linear("output.dense", inner, width)?,
                output_norm: norm(&name("output"))?,
            })
        };
        let table = |name, rows| file.table(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        Ok(Self {
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", config.type_vocab_size)?,
            input_norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_, _>>()?,
            width,
            heads: config.num_attention_heads,
            pooling,
            file,
        })
    }

    /// A vector for each text, given as its tokens.
    pub(crate) fn encode(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>, Fault> {
        let gemm = &GemmExecutor::default();
        let (mut hidden, spans) = self
            .look_up(texts)
            .ok_or("the tokenizer does not fit the model")?;
        self.input_norm.apply(&mut hidden);
        let [mut queries, mut keys, mut values, mut attended, mut inner] = Default::default();
        let tokens = hidden.len() / self.width;
        for layer in &self.layers {
            let input = Quantized::new(&hidden, tokens);
            layer.query.apply(&input, &mut queries)?;
            layer.key.apply(&input, &mut keys)?;
            layer.value.apply(&input, &mut values)?;
            attended.clear();
            for span in &spans {
                let text = [&queries, &keys, &values].map(|all| &all[span.clone()]);
                self.attend(gemm, text, &mut attended)?;
            }
            layer
                .attention_out
                .add_to(&Quantized::new(&attended, tokens), &mut hidden)?;
            layer.attention_norm.apply(&mut hidden);

            layer.up.apply(&Quantized::new(&hidden, tokens), &mut inner)?;
            Gelu {}.map_mut(&mut inner);
            layer.down.add_to(&Quantized::new(&inner, tokens), &mut hidden)?;
            layer.output_norm.apply(&mut hidden);
        }
        Ok(spans.into_iter().map(|span| self.pool(&hidden[span])).collect())
    }

    /// The input vectors of all tokens, and where each text's stand.
    fn look_up(&self, texts: &[Vec<u32>]) -> Option<(Vec<f32>, Vec<Range<usize>>)> {
        let (mut hidden, mut spans) = (Vec::new(), Vec::new());
        for tokens in texts {
            let start = hidden.len();
            for (position, &token) in tokens.iter().enumerate() {
                let word = self.file.row(&self.words, token as usize)?;
                let position = self.file.row(&self.positions, position)?;
                let segment = self.file.row(&self.segments, 0)?;
                hidden.extend(word.zip(position).zip(segment).map(|((a, b), c)| a + b + c));
            }
            spans.push(start..hidden.len());
        }
        spans
            .iter()
            .all(|span| !span.is_empty())
            .then_some((hidden, spans))
    }

    /// Scaled dot-product attention within one text: `softmax(Q Kᵀ / sqrt(size)) V` for each head.
    fn attend(
        &self,
        gemm: &GemmExecutor,
        [queries, keys, values]: [&[f32]; 3],
        attended: &mut Vec<f32>,
    ) -> Result<(), Fault> {
        let (tokens, size) = (queries.len() / self.width, self.width / self.heads);
        let (mut scores, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * size]);
        let start = attended.len();
        attended.resize(start + queries.len(), 0.0);
        for first in (0..self.width).step_by(size) {
            let queries =
                Matrix::from_slice_with_strides([tokens, size], &queries[first..], [self.width, 1])?;
            let keys = Matrix::from_slice_with_strides([size, tokens], &keys[first..], [1, self.width])?;
            let values = Matrix::from_slice_with_strides([tokens, size], &values[first..], [self.width, 1])?;
            let scaled = GemmOptions {
                alpha: (size as f32).sqrt().recip(),
                ..GemmOptions::default()
            };
            gemm.gemm(
                &mut scores,
                GemmInputA::Unpacked(queries),
                GemmInputB::Unpacked(keys),
                scaled,
            )?;
            for row in scores.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let weights = GemmInputA::Unpacked(Matrix::from_data([tokens, tokens], &scores[..]));
            gemm.gemm(
                &mut mixed,
                weights,
                GemmInputB::Unpacked(values),
                GemmOptions::default(),
            )?;
            for (token, mixed) in attended[start..]
                .chunks_exact_mut(self.width)
                .zip(mixed.chunks_exact(size))
            {
                token[first..first + size].copy_from_slice(mixed);
            }
        }
        Ok(())
    }

    fn pool(&self, tokens: &[f32]) -> Vec<f32> {
        if let Pooling::FirstToken = self.pooling {
            return tokens[..self.width].to_vec();
        }
        let (mut mean, share) = (vec![0.0; self.width], self.width as f32 / tokens.len() as f32);
        for token in tokens.chunks_exact(self.width) {
            for (mean, value) in mean.iter_mut().zip(token) {
                *mean += share * value;
            }
        }
        mean
    }
}

impl LayerNorm {
    fn apply(&self, tokens: &mut [f32]) {
        let width = self.scale.len();
        for token in tokens.chunks_exact_mut(width) {
            let mean = Sum::new(token).dispatch() / width as f32;
            let variance = SumSquareSub::new(token, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                element_bias: Some(&self.bias),
                ..NormalizeOptions::default()
            };
            Normalize::new_mut(token, options).dispatch();
        }
    }
}
