//! A program's rules, by ruleset.

use std::hash::BuildHasher;
use std::sync::Arc;

use egcanon::saturate::{Rule, RuleSet};
use hashbrown::{DefaultHashBuilder, HashSet, HashTable};

use crate::error::{Error, Result};
use crate::scope::Meaning;
use crate::syntax::{BySymbol, Place, Symbol};

/// A ruleset, by the order of the declarations. The first has no name.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct RulesetId(u32);

/// A rule, with what reports and errors say of it.
pub(crate) struct DeclaredRule {
    pub rule: Rule,
    /// Its `:name`.
    pub name: Option<Arc<str>>,
    /// `=>` or `<=` for a half of a `birewrite`.
    pub direction: &'static str,
    pub ruleset: Arc<str>,
    pub place: Place,
}

impl DeclaredRule {
    /// No two rules of a ruleset may have the same.
    fn identity(&self) -> (&str, &str, &str) {
        (&self.ruleset, self.name.as_deref().unwrap_or_else(|| self.place.text()), self.direction)
    }

    /// Its name, or else how its text begins.
    pub fn title(&self) -> String {
        self.name.as_deref().map_or_else(|| self.place.summary(80), str::to_owned) + self.direction
    }
}

/// The rules that a ruleset runs.
pub(crate) struct Runnable {
    pub name: Arc<str>,
    pub rules: Vec<Arc<DeclaredRule>>,
    pub set: RuleSet,
}

#[derive(Clone, Default)]
struct Ruleset {
    name: Arc<str>,
    rules: Vec<Arc<DeclaredRule>>,
    /// The rulesets that it combines. They may be declared after it.
    parts: Option<Vec<(Symbol, Place)>>,
    /// Kept until a rule is added.
    runnable: Option<Arc<Runnable>>,
}

#[derive(Clone)]
pub(crate) struct Rulesets {
    rulesets: Vec<Ruleset>,
    /// The rules, by their identities.
    known: HashTable<Arc<DeclaredRule>>,
    hasher: DefaultHashBuilder,
}

impl Default for Rulesets {
    fn default() -> Self {
        Self {
            rulesets: vec![Ruleset::default()],
            known: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        }
    }
}

impl Rulesets {
    pub fn declare(&mut self, name: &str, parts: Option<Vec<(Symbol, Place)>>) -> RulesetId {
        self.rulesets.push(Ruleset { name: name.into(), parts, ..Ruleset::default() });
        RulesetId(self.rulesets.len() as u32 - 1)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rulesets[1..].iter().map(|ruleset| &*ruleset.name)
    }

    pub fn name(&self, id: RulesetId) -> &Arc<str> {
        &self.rulesets[id.0 as usize].name
    }

    pub fn rules(&self) -> impl Iterator<Item = &Arc<DeclaredRule>> {
        self.rulesets.iter().flat_map(|ruleset| &ruleset.rules)
    }

    /// Adds the rules of one command. `may_repeat` says whether the same command may come twice.
    pub fn add(
        &mut self,
        id: RulesetId,
        may_repeat: impl Fn() -> bool,
        rules: Vec<DeclaredRule>,
    ) -> Result<()> {
        let ruleset = &mut self.rulesets[id.0 as usize];
        let refuse = |message: String| Err(Error::input(message).catchable());
        if ruleset.parts.is_some() {
            let name = &ruleset.name;
            return refuse(format!(
                "`{name}` combines other rulesets: add the rule to one of them"
            ));
        }
        let hash = |rule: &DeclaredRule| self.hasher.hash_one(rule.identity());
        let is_same = |known: &Arc<DeclaredRule>| known.identity() == rules[0].identity();
        if self.known.find(hash(&rules[0]), is_same).is_some() && !may_repeat() {
            return refuse(match &rules[0].name {
                Some(name) => format!("this ruleset already has a rule named `{name}`"),
                None => "this ruleset already has this very rule".into(),
            });
        }
        for rule in rules.into_iter().map(Arc::new) {
            self.known.insert_unique(hash(&rule), rule.clone(), |known| hash(known));
            ruleset.rules.push(rule);
        }
        ruleset.runnable = None;
        for combined in self.rulesets.iter_mut().filter(|ruleset| ruleset.parts.is_some()) {
            combined.runnable = None;
        }
        Ok(())
    }

    /// The rules of a ruleset and of all that it combines, each once.
    pub fn runnable(
        &mut self,
        id: RulesetId,
        meanings: &BySymbol<Meaning>,
    ) -> Result<Arc<Runnable>> {
        if let Some(runnable) = &self.rulesets[id.0 as usize].runnable {
            return Ok(runnable.clone());
        }
        let (mut rules, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![id]);
        while let Some(next) = pending.pop() {
            if !seen.insert(next) {
                continue;
            }
            let ruleset = &self.rulesets[next.0 as usize];
            rules.extend_from_slice(&ruleset.rules);
            for (symbol, place) in ruleset.parts.iter().flatten().rev() {
                let Meaning::Ruleset(part) = meanings.get(*symbol) else {
                    let message =
                        crate::advice::unknown("ruleset", &place.summary(80), self.names());
                    return Err(place.blame(Error::input(message)));
                };
                pending.push(part);
            }
        }
        let set = RuleSet::new(rules.iter().map(|declared| declared.rule.clone()).collect());
        let runnable = Arc::new(Runnable { name: self.name(id).clone(), rules, set });
        self.rulesets[id.0 as usize].runnable = Some(runnable.clone());
        Ok(runnable)
    }
}
