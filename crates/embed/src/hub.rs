//! Downloads a model's files into Hugging Face's cache.
//!
//! Its own client, hf-hub, needs headers that mirrors leave out. From 1.0 it needs a C library, leaves the file of an
//! interrupted download, and checks no hash.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use indicatif::{ProgressBar, ProgressStyle};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};

use crate::ModelError;
use crate::cache::{self, Cache, variable};
use crate::digest::Digest;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// The timeout applies to each read, so a slow download goes on as long as bytes arrive.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A file that is in the cache costs no request, unless it is damaged.
pub(crate) fn cached_or_downloaded(id: &str, file: &str) -> Result<PathBuf, ModelError> {
    let failure = |reason| ModelError::Download {
        id: id.to_owned(),
        file: file.to_owned(),
        reason,
    };
    let cache = Cache::of(id).ok_or_else(|| failure("there is no home folder; set HF_HOME".to_owned()))?;
    let state = match cache.get(file) {
        Some(path) if cache::is_damaged(&path) => "the cache's copy is damaged",
        Some(path) => return Ok(path),
        None => "it is not in the cache",
    };
    // The blocking client must not run on a thread of the caller's async runtime.
    let outcome = thread::scope(|scope| scope.spawn(|| download(&cache, id, file)).join());
    outcome
        .unwrap_or_else(|_| Err("the download stopped".into()))
        .map_err(|fault| failure(format!("{state}, and {}", with_causes(&*fault))))
}

fn download(cache: &Cache, id: &str, file: &str) -> Result<PathBuf, Fault> {
    if variable("HF_HUB_OFFLINE").is_some_and(|value| !matches!(&*value.to_lowercase(), "0" | "false")) {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds everywhere"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if a provider is installed already.
    _ = provider.install_default();
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned());
    let url = format!("{}/{id}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    let token = cache::token();
    let send = |method, redirects| {
        let client = Client::builder().timeout(TIMEOUT).redirect(redirects).build()?;
        checked(client.request(method, &url), token.as_deref())
    };

    // Only the hub's own reply names the commit, so a redirect to another host is not followed automatically.
    let within_hub = Policy::custom(|attempt| {
        let is_same_host = attempt
            .previous()
            .iter()
            .all(|url| url.host() == attempt.url().host());
        if is_same_host && attempt.previous().len() < MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let head = send(Method::HEAD, within_hub)?;
    let header = |name| head.headers().get(name)?.to_str().ok();
    let commit = header("x-repo-commit")
        .filter(|commit| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .ok_or("the server names no commit; check HF_ENDPOINT")?;
    let tag = header("x-linked-etag").or_else(|| header("etag"));
    let digest = tag.and_then(|tag| Digest::parse(tag.trim_start_matches("W/").trim_matches('"')));

    let mut content = cache.unnamed_file()?;
    let body = send(Method::GET, Policy::limited(MAX_REDIRECTS))?;
    let bar = progress_bar(id, file, body.content_length());
    io::copy(&mut bar.wrap_read(body), &mut content)?;
    bar.finish_and_clear();
    if let Some(digest) = &digest
        && !digest.matches(&content)?
    {
        return Err(
            "the download is damaged: it does not have the hash that the hub gives; try again".into(),
        );
    }
    Ok(cache.put(commit, file, content, digest.as_ref())?)
}

fn checked(mut request: RequestBuilder, token: Option<&str>) -> Result<Response, Fault> {
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let response = request.send()?;
    match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Err(format!(
            "the hub says {}; check the name, and set HF_TOKEN if the model is private",
            response.status()
        )
        .into()),
        _ => Ok(response.error_for_status()?),
    }
}

fn progress_bar(id: &str, file: &str, bytes: Option<u64>) -> ProgressBar {
    const TEMPLATE: &str = "{msg} {wide_bar} {bytes}/{total_bytes}";
    let (Some(bytes), true) = (bytes, io::stderr().is_terminal()) else {
        return ProgressBar::hidden();
    };
    let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(bytes)
        .with_style(style)
        .with_message(format!("{id}/{file}"))
}

fn with_causes(fault: &(dyn std::error::Error + 'static)) -> String {
    let causes: Vec<_> = std::iter::successors(Some(fault), |fault| fault.source())
        .map(ToString::to_string)
        .collect();
    causes.join(": ")
}
