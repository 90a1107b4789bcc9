//! The metrics in a `prometheus-client` registry.

use std::fmt;
use std::sync::Weak;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use super::page::{BUCKETS, Value};
use crate::status::Status;

#[derive(Debug)]
pub struct OpsCollector(pub Weak<Status>);

impl Collector for OpsCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let page = self.0.upgrade().map(|status| super::read(&status)).unwrap_or_default();
        for family in &page.families {
            // The crate has no summaries, so the sum and the count of one become a gauge each.
            let (kind, suffixes): (_, &[&str]) = match family.samples[0].1 {
                Value::Gauge(_) => (MetricType::Gauge, &[""]),
                Value::Counter(_) => (MetricType::Counter, &[""]),
                Value::Summary { .. } => (MetricType::Gauge, &["_sum", "_count"]),
                Value::Histogram { .. } => (MetricType::Histogram, &[""]),
            };
            for suffix in suffixes {
                let name = format!("{}{suffix}", family.open_metrics_name());
                let mut encoder = encoder.encode_descriptor(&name, family.help, None, kind)?;
                for (part, value) in &family.samples {
                    let labels = Vec::from_iter(family.labels(part));
                    encode_value(encoder.encode_family(&labels)?, suffix, value)?;
                }
            }
        }
        Ok(())
    }
}

fn encode_value(mut encoder: MetricEncoder, suffix: &str, value: &Value) -> fmt::Result {
    match value {
        Value::Gauge(value) => encoder.encode_gauge(value),
        Value::Counter(count) => encoder.encode_counter::<NoLabelSet, _, u64>(count, None),
        Value::Summary { sum, .. } if suffix == "_sum" => encoder.encode_gauge(sum),
        Value::Summary { count, .. } => encoder.encode_gauge(count),
        Value::Histogram { sum, count, up_to } => {
            // The encoder takes each bucket's own count, and adds them up itself.
            let bounds = BUCKETS.iter().map(|&(bound, _)| bound).chain([f64::INFINITY]);
            let counts = up_to.iter().chain([count]).zip([&0].into_iter().chain(up_to));
            let buckets: Vec<_> = bounds.zip(counts.map(|(up_to, below)| up_to - below)).collect();
            encoder.encode_histogram::<NoLabelSet>(*sum, *count, &buckets, None)
        }
    }
}
