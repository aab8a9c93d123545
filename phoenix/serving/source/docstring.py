"""Writes the top of model.py: what goes into the model and what comes out.

Users' texts, such as labels and the names of columns, stand only in quoted constants, never in the docstring.
"""

from collections.abc import Iterator

from phoenix.features.exporting.signatures import TensorSpec
from phoenix.serving.interface import Input, Interface, Output
from phoenix.serving.source.code import INDENT, literal, wrapped
from phoenix.serving.source.functions import Constants

_DESCRIPTION = "the JSON file that was exported beside this folder"
_CONTENT = {
    "image": "The pixels of an image, stretched to that size.",
    "audio": f"A sound's log-mel frames, made with the settings in {_DESCRIPTION}.",
    "text": f"Token ids from the vocabularies in {_DESCRIPTION}, padded at the end with 0.",
    "ngrams": f"The ids of a text's n-grams, from the vocabulary in {_DESCRIPTION}.",
}


def docstring(interface: Interface, folds: int, constants: Constants) -> list[str]:
    """Returns the module's docstring, and adds the columns and classes that it names to `constants`."""
    trial, names = interface.predictor.trial, [tensor.name for tensor in interface.signature]
    model = f"an ensemble of {len(trial.towers)} towers" if len(trial.towers) > 1 else "one tower"
    model += f", averaged over {folds} folds" if folds > 1 else ""
    results = interface.outputs[0].graph_name if not interface.names_outputs else "outputs"
    usage = f"{results} = build().predict({names[0] if len(names) == 1 else 'inputs'})"
    lines = [f'"""Defines the trained model of trial {trial.id}: {model}.', "", INDENT + usage, ""]
    lines.append("Input:" if len(names) == 1 else "Inputs, as a list in this order:")
    for one in interface.inputs:
        for tensor, content in zip(one.signature, _contents(one, interface, constants), strict=False):
            lines += _entry(tensor, content)
    lines += ["", "Outputs, as a dict:" if interface.names_outputs else "Output:"]
    for output in interface.outputs_with_bounds:
        shape = (*[None] * interface.predictor.schema.per_step, output.target.outputs)
        lines += _entry(TensorSpec(output.graph_name, "float32", shape), _meaning(output, constants))
    return [*lines, "", "Dropout and augmentation, which only act in training, are left out.", '"""']


def _entry(tensor: TensorSpec, content: str) -> list[str]:
    shape = ", ".join(["rows", *("steps" if size is None else str(size) for size in tensor.shape)])
    shape += "," * (not tensor.shape)
    return [
        f"{INDENT}{tensor.name}: {tensor.dtype}, of shape ({shape})",
        *wrapped(content, *[2 * INDENT] * 2),
    ]


def _contents(one: Input, interface: Interface, constants: Constants) -> Iterator[str]:
    """Yields what each of an input's tensors holds."""
    transform = one.transform
    prefix = f"{transform.name.upper()}_" if interface.joins_inputs and transform.kind != "table" else ""
    columns = transform.description(one.offsets, one.has_float64).get("columns", [])
    sentences = [_CONTENT.get(transform.kind, "Raw values, with NaN for a missing one.")]
    if columns:
        names = constants.name(f"{prefix}COLUMNS", literal([column["name"] for column in columns]))
        sentences.append(f"{names} lists them in order.")
    if categories := {column["name"]: column["categories"] for column in columns if "categories" in column}:
        name = constants.name(f"{prefix}CATEGORIES", literal(categories))
        sentences.append(f"A category is its index in {name}, or -1 if it is not listed.")
    if unused := [column["name"] for column in columns if column["kind"] == "unused"]:
        sentences.append(
            f"Those in {constants.name(f'{prefix}UNUSED_COLUMNS', literal(unused))} may hold anything."
        )
    if origins := {column["name"]: column["origin"] for column in columns if column["kind"] == "date"}:
        sentences.append(
            f"A date is the days since its origin in {constants.name(f'{prefix}ORIGINS', literal(origins))}."
        )
    if one.offsets:
        sentences.append(
            f"Some values would lose digits in float32, and must be converted as {_DESCRIPTION} says."
        )
    if interface.allows_missing and transform.kind in ("image", "audio", "series"):
        sentences.append("A row that lacks it has zeros.")
    yield " ".join(sentences)
    yield "The number of real steps in each row. The padding after them may hold anything."


def _meaning(output: Output, constants: Constants) -> str:
    target, prefix = output.target, output.prefix.upper()
    if target.choices:
        choices = constants.name(prefix + target.kind.upper(), literal(list(target.choices)))
        rule = " Predict by the function below that takes these, and not by the largest."
        return f"The probability of each of {choices}.{rule if output.decision_name else ''}"
    label = constants.name(f"{prefix}TARGET", literal(target.name))
    if output.bound and target.interval:
        label += f"'s {output.bound} bound at the level {target.interval.level:g}"
    if offset := target.offset:
        return (
            f"The value of {label} is {float(offset.origin)!r} + {float(offset.unit)!r} * this, in float64."
        )
    return f"The value of {label}, in its own units."
