//! The one way into the library: on the caller's thread, or on another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use napi::bindgen_prelude::{Either, ToNapiValue};
use napi::{Env, JsValue, Result, sys};
use serde::Serialize;
use serde_json::json;
use toolcue_binding::Failure;

/// A value, or a promise of it.
pub type Reply<T> = Either<T, Work<T>>;

/// Never return it, or any other alias, from a `#[napi]` function: that throws only for the name `Result`.
pub(crate) type Fallible<T> = std::result::Result<T, Failure>;

/// A value that can take long to make. The first work that needs it makes it, which is usually in the background.
pub(crate) type Lazy<T> = Arc<LazyLock<T, Box<dyn FnOnce() -> T + Send>>>;

pub(crate) fn lazy<T>(make: impl FnOnce() -> T + Send + 'static) -> Lazy<T> {
    Arc::new(LazyLock::new(Box::new(make)))
}

/// It starts when it is returned to JavaScript, which gets a promise.
pub struct Work<T>(Box<dyn FnOnce() -> Fallible<T> + Send>);

/// Work may wait for a fit or a lock. On libuv's pool, four such waits would stop all of `fs` and `dns`, so it runs on
/// a pool that grows as needed.
#[allow(unsafe_code, reason = "the trait's method is unsafe, though nothing in it is")]
impl<T: ToNapiValue + Send + 'static> ToNapiValue for Work<T> {
    unsafe fn to_napi_value(env: sys::napi_env, work: Self) -> Result<sys::napi_value> {
        let env = Env::from_raw(env);
        let (deferred, promise) = env.create_deferred()?;
        blocking::unblock(move || match now(work.0) {
            Ok(value) => deferred.resolve(|_| Ok(value)),
            Err(error) => deferred.reject(error),
        })
        .detach();
        Ok(promise.raw())
    }
}

/// Runs `work` at once, or in the `background` for a promise.
pub(crate) fn run<T: ToNapiValue + Send + 'static>(
    background: bool,
    work: impl FnOnce() -> Fallible<T> + Send + 'static,
) -> Result<Reply<T>> {
    if background {
        Ok(Either::B(Work(Box::new(work))))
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
