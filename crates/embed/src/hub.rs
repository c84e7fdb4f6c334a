//! Hugging Face's cache, which its other clients share, and downloads into it.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io, thread};

use hf_hub::{Cache, CacheRepo};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};

use crate::ModelError;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
/// The timeout applies to each read, so a slow download goes on as long as bytes arrive.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// A file that is in the cache costs no request.
pub(crate) fn cached_or_downloaded(id: &str, file: &str) -> Result<PathBuf, ModelError> {
    let cache = cache().map_err(|fault| failure(id, file, &*fault))?;
    let repo = cache.model(id.to_owned());
    if let Some(path) = repo.get(file) {
        return Ok(path);
    }
    // The blocking client must not run on a thread of the caller's async runtime.
    let outcome = thread::scope(|scope| scope.spawn(|| download(&cache, &repo, id, file)).join());
    outcome
        .unwrap_or_else(|_| Err("the download stopped".into()))
        .map_err(|fault| failure(id, file, &*fault))
}

fn cache() -> Result<Cache, Fault> {
    if let Some(folder) = env::var_os("HF_HUB_CACHE") {
        return Ok(Cache::new(folder.into()));
    }
    if env::var("HF_HOME").is_err() && env::home_dir().is_none() {
        return Err("there is no home folder; set HF_HOME".into());
    }
    Ok(Cache::from_env())
}

fn download(cache: &Cache, repo: &CacheRepo, id: &str, file: &str) -> Result<PathBuf, Fault> {
    if env::var("HF_HUB_OFFLINE").is_ok_and(|value| !matches!(&*value.to_lowercase(), "" | "0" | "false")) {
        return Err("it is not in the cache, and HF_HUB_OFFLINE is set".into());
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds everywhere"
    )]
    let provider = rustls::crypto::ring::default_provider();
    // Fails only if a provider is installed already.
    _ = provider.install_default();
    let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| DEFAULT_ENDPOINT.to_owned());
    let url = format!("{}/{id}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    let token = env::var("HF_TOKEN").ok().or_else(|| cache.token());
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
    let commit = head
        .headers()
        .get("x-repo-commit")
        .and_then(|value| value.to_str().ok())
        .filter(|commit| !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .ok_or("the server names no commit; check HF_ENDPOINT")?;

    let path = repo.pointer_path(commit).join(file);
    let folder = path.parent().ok_or("the cache has no folder")?;
    fs::create_dir_all(folder)?;
    let body = send(Method::GET, Policy::limited(MAX_REDIRECTS))?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    let bar = progress_bar(id, file, body.content_length());
    io::copy(&mut bar.wrap_read(body), &mut partial)?;
    bar.finish_and_clear();
    partial.as_file().sync_all()?;
    partial.persist(&path)?;
    repo.create_ref(commit)?;
    Ok(path)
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

fn failure(id: &str, file: &str, fault: &(dyn std::error::Error + 'static)) -> ModelError {
    let causes: Vec<_> = std::iter::successors(Some(fault), |fault| fault.source())
        .map(ToString::to_string)
        .collect();
    ModelError::Download {
        id: id.to_owned(),
        file: file.to_owned(),
        reason: causes.join(": "),
    }
}
