//! The body of a request to change a pool.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::not_done::NotDone;
use crate::settings::{Key, Patch};
use crate::spelling::{expected, quoted, read_duration};

const LONGEST_REASON: usize = 500;
const SHORTEST_LIFE: Duration = Duration::from_secs(1);
const LONGEST_LIFE: Duration = Duration::from_secs(366 * 24 * 60 * 60);

#[derive(Debug, Default)]
pub struct Request {
    /// `null` gives a key back to the lower layers.
    pub values: BTreeMap<Key, Value>,
    pub instances: Option<BTreeSet<String>>,
    pub expires_in: Option<Duration>,
    /// The values that the sender saw.
    pub expect: Patch,
    /// Those that it saw in their place on some replicas.
    expect_on: BTreeMap<String, Patch>,
    /// Of the preview that the sender saw.
    pub confirm: Option<String>,
    pub reason: String,
}

impl Request {
    /// An empty body asks for nothing.
    pub fn parse(body: &[u8]) -> Result<Self, NotDone> {
        let Members { values, expect } = Members::parse(body)?;
        let expect = read_expected(expect).map_err(|problem| NotDone::invalid("expect", &problem))?;
        let (mut request, mut patch) = (Self { expect, ..Self::default() }, Patch::default());
        for (name, value) in values {
            if let Some(outcome) = request.read_member(&name, &value) {
                outcome.map_err(|problem| NotDone::invalid(&name, &problem))?;
                continue;
            }
            let keys = Key::meant_by(&name).map_err(NotDone::refused)?;
            if !value.is_null() {
                let fields = vec![name.clone()];
                patch.set_named(&name, &value).map_err(|message| NotDone::Refused { message, fields })?;
            }
            for key in keys {
                let value = if value.is_null() { Value::Null } else { patch.write(key) };
                if request.values.insert(key, value).is_some() {
                    return Err(NotDone::invalid(key.name(), "it is given twice"));
                }
            }
        }
        Ok(request)
    }

    /// Reads a member, unless it is a setting.
    fn read_member(&mut self, name: &str, value: &Value) -> Option<Result<(), String>> {
        Some(match name {
            "reason" | "confirm" | "instances" | "expires_in" | "expect_on" if value.is_null() => Ok(()),
            "reason" => read_text(value).map(|reason| self.reason = reason),
            "confirm" => read_text(value).map(|confirm| self.confirm = Some(confirm)),
            "instances" => read_instances(value).map(|names| self.instances = Some(names)),
            "expires_in" => read_life(value).map(|life| self.expires_in = life),
            "expect_on" => read_expected_on(value).map(|values| self.expect_on = values),
            _ => return None,
        })
    }

    /// Whether it says what to set, for whom or for how long.
    pub fn assigns(&self) -> bool {
        !self.values.is_empty() || self.instances.is_some() || self.expires_in.is_some()
    }

    pub fn has_conditions(&self) -> bool {
        self.confirm.is_some() || !self.expect_on.is_empty() || self.expect.keys().next().is_some()
    }

    pub fn expected_on(&self, instance: &str) -> Patch {
        self.expect_on.get(instance).map_or_else(|| self.expect.clone(), |own| own.over(&self.expect))
    }

    /// Whether it is made on a condition about this key.
    pub fn depends_on(&self, key: &str) -> bool {
        let mut expected = self.expect_on.values().chain([&self.expect]).flat_map(Patch::keys);
        self.confirm.is_some() || expected.any(|expected| expected.name() == key)
    }
}

fn read_text(value: &Value) -> Result<String, String> {
    let text = value.as_str().filter(|text| text.chars().count() <= LONGEST_REASON);
    text.map(str::to_owned).ok_or_else(|| expected(&format!("text of at most {LONGEST_REASON} characters"), value))
}

fn read_instances(value: &Value) -> Result<BTreeSet<String>, String> {
    match BTreeSet::deserialize(value) {
        Err(_) => Err(expected(r#"a list of names such as ["pod-7"]"#, value)),
        Ok(names) if names.is_empty() => Err("the list is empty; leave it out to change every replica".to_owned()),
        Ok(names) => Ok(names),
    }
}

fn read_life(value: &Value) -> Result<Option<Duration>, String> {
    match read_duration(value)? {
        Duration::MAX => Ok(None),
        life if (SHORTEST_LIFE..=LONGEST_LIFE).contains(&life) => Ok(Some(life)),
        _ => Err(expected("from 1 s to 366 days, or \"never\"", value)),
    }
}

fn read_expected(members: impl IntoIterator<Item = (String, Value)>) -> Result<Patch, String> {
    let mut patch = Patch::default();
    members.into_iter().try_for_each(|(name, value)| patch.set_named(&name, &value))?;
    Ok(patch)
}

fn read_expected_on(value: &Value) -> Result<BTreeMap<String, Patch>, String> {
    let replicas = BTreeMap::<String, BTreeMap<String, Value>>::deserialize(value);
    let replicas =
        replicas.map_err(|_| expected(r#"settings by replica, such as {"pod-7": {"max_threads": 8}}"#, value))?;
    replicas.into_iter().map(|(name, values)| Ok((name, read_expected(values)?))).collect()
}

/// An object's members. Unlike a map, it refuses a name that is repeated.
#[derive(Default)]
struct Members {
    values: Vec<(String, Value)>,
    /// The members of its member `expect`.
    expect: Vec<(String, Value)>,
}

impl Members {
    fn parse(body: &[u8]) -> Result<Self, NotDone> {
        if body.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(body);
        if malformed {
            return Err(NotDone::Malformed(format!("the body is not valid {} text", encoding.name())));
        }
        serde_json::from_str(&text).map_err(|error| {
            if error.is_data() {
                NotDone::refused(format!("the body cannot be used: {error}"))
            } else {
                NotDone::Malformed(format!("the body is not a JSON object: {error}"))
            }
        })
    }
}

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a JSON object such as {"max_threads": 32}"#)
    }

    /// The default error would repeat the whole text.
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Err(E::invalid_type(Unexpected::Other(&quoted(text)), &self))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(name) = map.next_key::<String>()? {
            if !seen.insert(name.clone()) {
                return Err(de::Error::custom(format_args!("{} is given twice", quoted(&name))));
            }
            if name != "expect" {
                self.values.push((name, map.next_value()?));
                continue;
            }
            let inner: Self = map.next_value()?;
            if !inner.expect.is_empty() {
                return Err(de::Error::custom("expect holds settings, and not another expect"));
            }
            self.expect = inner.values;
        }
        Ok(self)
    }
}
