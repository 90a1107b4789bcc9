//! What a service's clients feel, as opposed to what a task costs.

mod background;
mod callers;
mod overload;
mod pools;
mod tenants;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Overload,
    Background,
    Tenants,
}

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Run only this part
    #[arg(long)]
    only: Option<Part>,
    /// How often each pool is measured beside a cheap request
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let is_wanted = |part| options.only.is_none_or(|only| only == part);
    if is_wanted(Part::Overload) {
        overload::run()?;
    }
    if is_wanted(Part::Background) {
        background::run(options.rounds)?;
    }
    if is_wanted(Part::Tenants) {
        tenants::run()?;
    }
    Ok(())
}
