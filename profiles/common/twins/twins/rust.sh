#!/bin/bash
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"

topic the configuration
rustc --print=cfg --print=sysroot --print=target-libdir
topic the objects and links
cat >corpus.rs <<'END'
pub fn half(x: f64, letter: std::ffi::c_char) -> f64 {
    x / 2.0 + 0.1 * letter as f64
}

pub fn main() {
    std::process::exit(half(std::env::args().len() as f64, 1) as i32)
}
END
rustc -g --crate-type=rlib --emit=link,metadata corpus.rs
rustc -g corpus.rs
files corpus libcorpus.rlib libcorpus.rmeta
