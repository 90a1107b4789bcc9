//! The body of a request to change a pool.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::patch::Patch;
use crate::spelling::{expected, quoted};

const LONGEST_REASON: usize = 500;

#[derive(Debug, Default)]
pub struct ChangeRequest {
    pub patch: Patch,
    /// The values that the sender saw.
    pub expect: Patch,
    pub reason: String,
}

/// Why a body is refused.
#[derive(Debug)]
pub enum BadRequest {
    NotJson(String),
    Invalid(String),
}

impl ChangeRequest {
    pub fn parse(body: &[u8]) -> Result<Self, BadRequest> {
        Self::from_members(Members::parse(body)?)
    }

    /// An empty body asks for nothing.
    pub fn parse_if_any(body: &[u8]) -> Result<Self, BadRequest> {
        if body.trim_ascii().is_empty() { Ok(Self::default()) } else { Self::parse(body) }
    }

    pub fn parse_revert(body: &[u8]) -> Result<Self, BadRequest> {
        let request = Self::parse_if_any(body)?;
        if !request.patch.is_empty() {
            return Err(BadRequest::Invalid("a revert takes only reason and expect".to_owned()));
        }
        Ok(request)
    }

    pub fn from_members(Members { values, expect }: Members) -> Result<Self, BadRequest> {
        let mut request = Self::default();
        for (name, value) in values {
            request.set(&name, value).map_err(BadRequest::Invalid)?;
        }
        for (name, value) in expect {
            let outcome = request.expect.set_named(&name, &value);
            outcome.map_err(|problem| BadRequest::Invalid(format!("expect: {problem}")))?;
        }
        Ok(request)
    }

    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        match (name, value) {
            ("reason", Value::String(text)) if text.chars().count() <= LONGEST_REASON => self.reason = text,
            ("reason", other) => {
                let wanted = format!("text of at most {LONGEST_REASON} characters");
                return Err(format!("reason: {}", expected(&wanted, &other)));
            }
            (name, value) => self.patch.set_named(name, &value)?,
        }
        Ok(())
    }
}

/// An object's members. Unlike a map, it refuses a name that is repeated.
#[derive(Default)]
pub struct Members {
    pub values: Vec<(String, Value)>,
    /// The members of its member `expect`.
    pub expect: Vec<(String, Value)>,
}

impl Members {
    pub fn parse(body: &[u8]) -> Result<Self, BadRequest> {
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(body);
        if malformed {
            return Err(BadRequest::NotJson(format!("the body is not valid {} text", encoding.name())));
        }
        serde_json::from_str(&text).map_err(|error| {
            if error.is_data() {
                BadRequest::Invalid(format!("the body cannot be used: {error}"))
            } else {
                BadRequest::NotJson(format!("the body is not a JSON object: {error}"))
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
