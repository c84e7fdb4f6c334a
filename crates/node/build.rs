//! Lets a plain `cargo build` link on macOS, where Node's symbols are found only at load time.

fn main() {
    napi_build::setup();
}
