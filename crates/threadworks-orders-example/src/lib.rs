//! The service is in `examples/orders`, and the drill in `examples/drill`. `docs/example.md` describes both.
//!
//! This library is empty. It exists so that the Rust blocks of the project's pages run as its doctests.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/services.md")]
struct Services;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/overload.md")]
struct Overload;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/java.md")]
struct Java;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/spawn-blocking.md")]
struct SpawnBlocking;
