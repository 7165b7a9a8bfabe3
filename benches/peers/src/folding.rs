//! Exact constant folding of `+ - * /` as an egg analysis, on fractions of 64-bit integers.

use egg::{Analysis, DidMerge, EGraph, Id, Language, merge_option};

use crate::language::{Meaning, Node};

/// In lowest terms, with a positive denominator. A number that doesn't fit is just a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fraction(i64, i64);

impl Fraction {
    fn new(numerator: i128, denominator: i128) -> Option<Self> {
        let (mut a, mut b) = (numerator.abs(), denominator.abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        let divisor = a * denominator.signum();
        let part = |whole: i128| whole.checked_div(divisor)?.try_into().ok();
        Some(Self(part(numerator)?, part(denominator)?))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
        Self::new(numerator.parse::<i64>().ok()?.into(), denominator.parse::<i64>().ok()?.into())
    }

    fn apply(self, sign: u8, other: Self) -> Option<Self> {
        let [a, b, c, d] = [self.0, self.1, other.0, other.1].map(i128::from);
        match sign {
            b'+' => Self::new(a * d + c * b, b * d),
            b'-' => Self::new(a * d - c * b, b * d),
            b'*' => Self::new(a * c, b * d),
            _ => Self::new(a * d, b * c),
        }
    }
}

#[derive(Default)]
pub struct Folding {
    has_contradiction: bool,
}

impl Folding {
    /// Ends a run in which two numbers have met, as egcanon does.
    pub fn check(&self) -> Result<(), String> {
        if self.has_contradiction { Err("two numbers met".into()) } else { Ok(()) }
    }
}

impl Analysis<Node> for Folding {
    type Data = Option<Fraction>;

    fn make(graph: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Self::Data {
        match (node.meaning(), node.children()) {
            (Meaning::Number(number), []) => Some(number),
            (Meaning::Arithmetic(sign), &[a, b]) => graph[a].data?.apply(sign, graph[b].data?),
            (Meaning::Arithmetic(b'-'), &[a]) => Fraction(0, 1).apply(b'-', graph[a].data?),
            _ => None,
        }
    }

    fn merge(&mut self, to: &mut Self::Data, from: Self::Data) -> DidMerge {
        merge_option(to, from, |a, b| {
            self.has_contradiction |= *a != b;
            DidMerge(false, false)
        })
    }

    fn modify(graph: &mut EGraph<Node, Self>, class: Id) {
        if let Some(number) = graph[class].data {
            let leaf = graph.add(Node::number(number));
            graph.union(class, leaf);
        }
    }
}
