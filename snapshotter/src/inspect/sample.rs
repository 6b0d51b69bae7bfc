//! Choosing a few rooms at random, in one pass over all of them.

/// A fair random sample of a stream, by reservoir sampling.
pub(super) struct Sample<T> {
    items: Vec<T>,
    size: usize,
    seen: usize,
}

impl<T> Sample<T> {
    pub fn new(size: usize) -> Self {
        Self {
            items: Vec::new(),
            size,
            seen: 0,
        }
    }

    pub fn offer(&mut self, item: T) {
        self.seen += 1;
        if self.items.len() < self.size {
            self.items.push(item);
            return;
        }

        let slot = rand::random_range(0..self.seen);
        if slot < self.size {
            self.items[slot] = item;
        }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }
}
