//! The router, through its public interface.

mod adapter;
mod audit;
mod auto;
mod blend;
mod budget;
mod dialogue;
mod digest;
mod embeddings;
mod filters;
mod golden;
mod live;
mod months;
mod profiles;
mod properties;
mod requests;
mod session;
mod support;
mod weights;
mod why_not;
mod wording;
mod working_set;
