//! A set of tools.

use napi::Result;
use napi_derive::napi;
use toolcue::{Provider, Tool};
use toolcue_binding::routing::read_sources;
use toolcue_binding::values;
use toolcue_catalog::internal::original_names;

use crate::work::{Reply, now, run, to_json};

#[napi]
pub struct Catalog {
    pub(crate) inner: toolcue::Catalog,
}

impl From<toolcue::Catalog> for Catalog {
    fn from(inner: toolcue::Catalog) -> Self {
        Self { inner }
    }
}

#[napi]
pub fn catalog_from_json(background: bool, json: String) -> Result<Reply<Catalog>> {
    run(background, move || {
        Ok(toolcue::Catalog::from_value(&values::json(&json, "CatalogError")?)?.into())
    })
}

#[napi]
pub fn catalog_from_sources(
    background: bool,
    sources: Vec<(Option<String>, String)>,
) -> Result<Reply<Catalog>> {
    let sources = sources.into_iter().map(|(server, path)| (server, path.into()));
    run(background, move || Ok(read_sources(sources)?.into()))
}

#[napi]
impl Catalog {
    #[napi]
    pub fn on_server(&self, server: String) -> Catalog {
        let tools = self.inner.tools().iter();
        let renamed: toolcue::Catalog = tools.map(|tool| tool.clone().on_server(&server)).collect();
        renamed.into()
    }

    #[napi]
    pub fn names(&self) -> Vec<&str> {
        self.inner.tools().iter().map(Tool::name).collect()
    }

    #[napi]
    pub fn notices(&self) -> Vec<String> {
        self.inner.notices().iter().map(ToString::to_string).collect()
    }

    #[napi]
    pub fn resolve(&self, name: String) -> Option<&str> {
        self.inner.resolve(&name).map(Tool::name)
    }

    #[napi]
    pub fn definition(&self, name: String) -> Result<String> {
        now(|| to_json(&self.inner.get(&name).map(Tool::definition)))
    }

    #[napi]
    pub fn definitions(&self, provider: String) -> Result<String> {
        now(|| {
            let provider: Provider = provider.parse()?;
            let tools = self.inner.tools().iter();
            to_json(
                &tools
                    .map(|tool| tool.definition_for(provider))
                    .collect::<Vec<_>>(),
            )
        })
    }

    /// For each parameter that the provider knows by another name, that name and the tool's own.
    #[napi]
    pub fn original_names(&self, name: String, provider: String) -> Result<String> {
        now(|| {
            let provider: Provider = provider.parse()?;
            to_json(
                &self
                    .inner
                    .resolve(&name)
                    .map(|tool| original_names(tool, provider)),
            )
        })
    }
}
