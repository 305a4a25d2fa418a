//! The YAML values that a function carries without interpreting them.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Yaml {
    /// `quoted` scalars are printed in quotes again.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Yaml>),
    Map(Mapping),
}

impl Yaml {
    pub fn plain(text: impl ToString) -> Self {
        Self::Scalar {
            text: text.to_string(),
            quoted: false,
        }
    }

    pub fn quoted(text: impl ToString) -> Self {
        Self::Scalar {
            text: text.to_string(),
            quoted: true,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Yaml]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Mapping> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// Calls `visit` on every scalar, however deep.
    pub fn for_each_text<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match self {
            Self::Scalar { text, .. } => visit(text),
            Self::List(items) => items.iter().for_each(|item| item.for_each_text(visit)),
            Self::Map(map) => map
                .0
                .iter()
                .for_each(|(_, value)| value.for_each_text(visit)),
        }
    }

    pub fn for_each_text_mut(&mut self, visit: &mut impl FnMut(&mut String)) {
        match self {
            Self::Scalar { text, .. } => visit(text),
            Self::List(items) => items
                .iter_mut()
                .for_each(|item| item.for_each_text_mut(visit)),
            Self::Map(map) => map
                .0
                .iter_mut()
                .for_each(|(_, value)| value.for_each_text_mut(visit)),
        }
    }
}

/// Keys and values in the order of the file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mapping(pub Vec<(String, Yaml)>);

impl Mapping {
    pub fn get(&self, key: &str) -> Option<&Yaml> {
        self.0
            .iter()
            .find(|(known, _)| known == key)
            .map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Yaml> {
        self.0
            .iter_mut()
            .find(|(known, _)| known == key)
            .map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text()
    }

    pub fn map(&self, key: &str) -> Option<&Mapping> {
        self.get(key)?.as_map()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.parse().ok()
    }

    pub fn set(&mut self, key: &str, value: Yaml) {
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => self.0.push((key.to_owned(), value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Yaml> {
        let position = self.0.iter().position(|(known, _)| known == key)?;
        Some(self.0.remove(position).1)
    }
}
