//! An array of a script's state.

use imbl::Vector;

use super::Value;

/// Up to this many items are copied whole, and take no more memory than they need.
const FEW: usize = 64;

#[derive(Clone)]
pub(crate) enum Array {
    Few(Vec<Value>),
    /// A copy shares these, and either end is cheap to change.
    Many(Vector<Value>),
}

impl Array {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(items) => items.len(),
            Self::Many(items) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        match self {
            Self::Few(items) => items.get(index),
            Self::Many(items) => items.get(index),
        }
    }

    pub fn get_mut(&mut self, index: usize) -> Option<&mut Value> {
        match self {
            Self::Few(items) => items.get_mut(index),
            Self::Many(items) => items.get_mut(index),
        }
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = &Value> + '_> {
        match self {
            Self::Few(items) => Box::new(items.iter()),
            Self::Many(items) => Box::new(items.iter()),
        }
    }

    /// Removes `removed` items at `start`, and puts `added` nulls there. Returns the number of items
    /// that it had to move besides.
    pub fn splice(&mut self, start: usize, removed: usize, added: usize) -> usize {
        let length = self.len();
        let nulls = std::iter::repeat_n(Value::Null, added);
        match self {
            Self::Few(items) => {
                items.splice(start..start + removed, nulls);
                if items.len() > FEW {
                    *self = Self::Many(items.drain(..).collect());
                }
            }
            Self::Many(items) if start + removed == length => {
                for _ in 0..removed {
                    items.pop_back();
                }
                items.extend(nulls);
            }
            Self::Many(items) if start == 0 => {
                for _ in 0..removed {
                    items.pop_front();
                }
                nulls.for_each(|null| items.push_front(null));
            }
            Self::Many(items) => {
                let before = items.iter().take(start).cloned();
                let after = items.iter().skip(start + removed).cloned();
                *self = before.chain(nulls).chain(after).collect();
                return length;
            }
        }
        0
    }
}

impl FromIterator<Value> for Array {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        let items = Vec::from_iter(items);
        if items.len() > FEW {
            Self::Many(items.into())
        } else {
            Self::Few(items)
        }
    }
}
