"""Reading the program that a platform would run, which needs no such device."""

import math
import re

import jax


def lowered(platform, function, *arguments):
    leaves, structure = jax.tree.flatten(arguments)
    flat = jax.jit(lambda leaves: jax.tree.leaves(function(*structure.unflatten(leaves))))
    return jax.export.export(flat, platforms=[platform])(leaves).mlir_module()


def open_ended_loops(text):
    """The conditions of loops that do not count up to a constant."""
    # JAX 0.12 writes a cumulative sum as a loop up to the fixed length of its array.
    text = re.sub(r"(?s)func\.func private @chlo\.scan\.impl.*?\n  \}", "", text)
    conditions = re.findall(r"stablehlo\.while.*?cond \{(.*?)\} do \{", text, re.DOTALL)
    assert len(conditions) == text.count("stablehlo.while")
    # Integer constants are named %c, %c_0 and so on.
    counting = r"(.*constant.*\n)?.*compare +LT, %iterArg\w*, %c(_\d+)?,.*\n.*stablehlo\.return.*"
    return [each for each in conditions if not re.fullmatch(counting, each.strip())]


def top_k_shapes(text):
    """The rows and columns that each `top_k` is given."""
    shapes = re.findall(r'(?:chlo\.top_k"? |mhlo\.topk\().*?: \(tensor<(\d+)x(\d+)xf32>', text)
    return {(int(rows), int(columns)) for rows, columns in shapes}


def _result_sizes(operation, text):
    lines = [line for line in text.splitlines() if f"stablehlo.{operation}" in line]
    shapes = [re.findall(r"tensor<((?:\d+x)*)\w+>", line)[-1] for line in lines]
    return [math.prod(map(int, shape.split("x")[:-1])) for shape in shapes]


def gathered_elements(text):
    """Those that are gathered or scattered. The program must have no loop, which counts once."""
    updates = re.findall(
        r'(?s)"stablehlo\.scatter".*?\}\) : \(.*?tensor<((?:\d+x)*)\w+>\) ->', text
    )
    scattered = [math.prod(map(int, shape.split("x")[:-1])) for shape in updates]
    return sum(_result_sizes('gather"', text)) + sum(scattered)


def assert_suits_accelerators(text):
    assert "callback" not in text and not open_ended_loops(text)
    products = [line for line in text.splitlines() if "stablehlo.dot_general" in line]
    assert all("[HIGHEST, HIGHEST]" in line for line in products)
