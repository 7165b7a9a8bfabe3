"""The rule set. Each rule holds over the real numbers, at every value of a symbolic size."""

from . import layout, products, takes

TENSOR_RULES = (*layout.RULES, *takes.RULES, *products.RULES)
FAST_MATH_RULES = tuple(products.FAST_MATH_RULES)
