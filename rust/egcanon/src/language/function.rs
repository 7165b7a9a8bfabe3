//! Functions of values, and a cache of their results.

use std::sync::{Arc, RwLock};

use hashbrown::HashMap;

use super::Value;
use crate::Result;

/// A pure function of values: a fold, or one that an expression calls. Closures are functions.
pub trait Function: std::any::Any + Send + Sync {
    /// `None` is no value: the fold is skipped, or the match is turned down.
    fn call(&self, arguments: &[Value]) -> Result<Option<Value>>;
}

impl<F: Fn(&[Value]) -> Result<Option<Value>> + Send + Sync + 'static> Function for F {
    fn call(&self, arguments: &[Value]) -> Result<Option<Value>> {
        self(arguments)
    }
}

type Results = HashMap<Box<[Value]>, Option<Value>>;

/// Calls a function once for each distinct list of arguments. Errors aren't kept.
///
/// When it holds [`Cached::MAX_RESULTS`] results, it drops them all and starts again.
pub struct Cached {
    function: Arc<dyn Function>,
    results: RwLock<Results>,
}

impl Cached {
    /// The most results that are kept.
    pub const MAX_RESULTS: usize = 1 << 20;

    /// An empty cache around `function`.
    pub fn new(function: Arc<dyn Function>) -> Self {
        Self { function, results: RwLock::default() }
    }

    /// The function that it calls.
    pub fn function(&self) -> &Arc<dyn Function> {
        &self.function
    }

    /// The result for these arguments, if it is kept. This never calls the function.
    pub fn known(&self, arguments: &[Value]) -> Option<Option<Value>> {
        self.results.try_read().ok()?.get(arguments).cloned()
    }

    /// Visits each argument and result that is kept, for Python's garbage collector. That may run
    /// in the midst of an insertion, and then nothing is visited.
    #[doc(hidden)]
    pub fn visit_values(&self, visit: &mut dyn FnMut(&Value)) {
        if let Ok(results) = self.results.try_read() {
            results.iter().flat_map(|(key, result)| key.iter().chain(result)).for_each(visit);
        }
    }
}

impl Function for Cached {
    fn call(&self, arguments: &[Value]) -> Result<Option<Value>> {
        if let Some(result) = self.known(arguments) {
            return Ok(result);
        }
        let result = self.function.call(arguments)?;
        // Comparing two objects may run Python under the lock. A thread that waited for the lock
        // while it held Python's own could then wait for ever, so a busy cache is passed by.
        let mut dropped = Results::new();
        if let Ok(mut results) = self.results.try_write() {
            if results.len() >= Self::MAX_RESULTS || results.try_reserve(1).is_err() {
                dropped = std::mem::take(&mut *results);
            }
            results.insert(arguments.into(), result.clone());
        }
        drop(dropped);
        Ok(result)
    }
}
