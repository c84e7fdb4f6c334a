//! The one way into the library: on the caller's thread, or on libuv's pool.

use std::panic::{AssertUnwindSafe, catch_unwind};

use napi::bindgen_prelude::{AsyncTask, Either, ToNapiValue};
use napi::{Env, Result, ScopedTask, Unknown};
use serde::Serialize;
use serde_json::json;
use toolcue_binding::Failure;

/// A value, or a promise of it.
pub type Reply<T> = Either<T, AsyncTask<Work<T>>>;

/// Never return it, or any other alias, from a `#[napi]` function: that throws only for the name `Result`.
pub(crate) type Fallible<T> = std::result::Result<T, Failure>;

pub struct Work<T>(Option<Box<dyn FnOnce() -> Fallible<T> + Send>>);

impl<'env, T: ToNapiValue + Send + 'static> ScopedTask<'env> for Work<T> {
    type Output = T;
    type JsValue = Unknown<'env>;

    fn compute(&mut self) -> Result<T> {
        now(self.0.take().expect("a task is computed once"))
    }

    fn resolve(&mut self, env: &'env Env, output: T) -> Result<Unknown<'env>> {
        output.into_unknown(env)
    }
}

/// Runs `work` at once, or in the `background` for a promise.
pub(crate) fn run<T: ToNapiValue + Send + 'static>(
    background: bool,
    work: impl FnOnce() -> Fallible<T> + Send + 'static,
) -> Result<Reply<T>> {
    if background {
        Ok(Either::B(AsyncTask::new(Work(Some(Box::new(work))))))
    } else {
        now(work).map(Either::A)
    }
}

/// Runs `work` at once. A panic becomes an error, since it would otherwise end the process.
pub(crate) fn now<T>(work: impl FnOnce() -> Fallible<T>) -> Result<T> {
    let panicked = |_| {
        Err(Failure::new(
            "ToolcueError",
            "toolcue panicked; please report this",
        ))
    };
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(panicked)
        .map_err(|failure| {
            // A rejected promise carries only a message, so `errors.ts` reads the class from that.
            let fields = json!({"class": failure.class, "message": failure.message, "errno": failure.errno});
            napi::Error::from_reason(fields.to_string())
        })
}

pub(crate) fn to_json(value: &impl Serialize) -> Fallible<String> {
    serde_json::to_string(value).map_err(|error| Failure::new("ToolcueError", error))
}
