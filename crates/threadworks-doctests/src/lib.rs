//! An empty library, whose doctests are the Rust blocks of the project's pages. Add each page that has one.

#[cfg(doctest)]
mod pages {
    macro_rules! pages {
        ($($name:ident $path:literal)*) => {
            $(
                #[doc = include_str!(concat!("../../../", $path))]
                mod $name {}
            )*
        };
    }

    pages! {
        readme "README.md"
        pool_readme "crates/threadworks/README.md"
        durable_readme "crates/threadworks-durable/README.md"
        ops_readme "crates/threadworks-ops/README.md"
        sizing_readme "crates/threadworks-sizing/README.md"
        alarms "docs/alarms.md"
        durable "docs/durable.md"
        durable_services "docs/durable-services.md"
        fleet "docs/fleet.md"
        guide "docs/guide.md"
        java "docs/java.md"
        operations "docs/operations.md"
        overload "docs/overload.md"
        services "docs/services.md"
        sizing "docs/sizing.md"
        spawn_blocking "docs/spawn-blocking.md"
    }
}
