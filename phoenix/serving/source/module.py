"""Puts model.py together, and saves the weights of the model that it builds."""

import ast
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras

from phoenix.blocks.registry import get_block
from phoenix.core.architecture import Node
from phoenix.core.arrays import Array, NamedArrays, Tensor
from phoenix.core.errors import UserError
from phoenix.core.wiring import schema_for
from phoenix.models.mixers import by_mixer
from phoenix.models.saved import SavedTower
from phoenix.models.stacked_folds import NotStackable, StackedFolds
from phoenix.models.towers import Tower, build_tower, keras_inputs
from phoenix.models.variables import Variables
from phoenix.serving.interface import Interface
from phoenix.serving.runtimes import SOURCE_FILE, WEIGHTS_FILE
from phoenix.serving.source import code
from phoenix.serving.source.code import INDENT, Code, Unwritable, call, literal, unused_name
from phoenix.serving.source.docstring import docstring
from phoenix.serving.source.functions import RESERVED, Constants, Function, Stage
from phoenix.serving.source.steps import Steps, variables_of

_OWN_NAMES = (
    *RESERVED,
    "build",
    "ensemble",
    "logits",
    "mix",
    "model",
    "outputs",
    "postprocess",
    "tower",
    "weights",
)
# Separate layers for each fold are easier to read and to change, but more than these are slow to build.
_MOST_SEPARATE_NETWORKS = 16
_ANY_PREPROCESSING = "Encodes raw values in the way that the training data was."
_PREPROCESSING = {
    "table": "Scales and clips the numbers, fills in missing ones, and encodes the rest.",
    "series": "Scales the values, and sets the padding and any missing ones to 0.",
    "audio": "Scales the frames, and sets the padding to 0.",
}
_IMPORTS = {"keras": "import keras", "np": "import numpy as np"}


def write_source(served: keras.Model, interface: Interface, folder: Path) -> None:
    """Writes a folder with the served model's source and weights, or raises a UserError that says why not."""
    try:
        if interface.predictor.pipeline.encoders:
            raise Unwritable("it has a pretrained encoder")
        module = _Module(served, interface)
        text = module.text()
    except Unwritable as error:
        trial = interface.predictor.trial.id
        raise UserError(f"Trial {trial} cannot be written as source: {error}. Use --format keras.") from None
    folder.mkdir()
    (folder / SOURCE_FILE).write_text(text, "utf-8")
    module.trained(text).save_weights(folder / WEIGHTS_FILE)


class _Module:
    """Holds a function for each input's preprocessing, for each tower, for any mixer and for the outputs."""

    def __init__(self, served: keras.Model, interface: Interface) -> None:
        self._predictor, self._saved = interface.predictor, interface.predictor.saved
        self._constants, self._definitions = Constants(), list[list[str]]()
        self._weights: dict[str, list[list[Array]]] = {}  # for each call of each function
        self._docstring = docstring(interface, self._saved.folds, self._constants)
        self._towers = list(map(self._built, self._saved.towers))
        self._stacks = self._stacked_towers()
        self._repeats = 1 if self._stacks else self._saved.folds  # how often `build` makes the towers
        self._taken = set(_OWN_NAMES)
        self._raw = {self._new_name(x.name): x for x in served.inputs}
        self._features: dict[str, str] = {}  # the variable for each input, once it is encoded
        bag = self._predictor.model._inbound_nodes[-1]  # its call in the served model
        body = [*self._inputs(interface, bag.input_tensors), *self._logits()]
        given = code.listed(map(Code, self._raw)) if len(self._raw) > 1 else Code(next(iter(self._raw)))
        model = call("keras.Model", given, self._postprocess(served, interface, bag.outputs[0]))
        self._decisions(interface)
        self._definitions.append(
            [
                "def build(weights=WEIGHTS):",
                f'{INDENT}"""Returns the trained model, or an untrained one if `weights` is None."""',
                *body,
                *model.after("model = ").lines(INDENT),
                f"{INDENT}if weights is not None:",
                f"{INDENT * 2}model.load_weights(weights)",
                f"{INDENT}return model",
            ]
        )

    def text(self) -> str:
        """Returns the content of model.py."""
        constants = [f'WEIGHTS = Path(__file__).with_name("{WEIGHTS_FILE}")']
        constants += [f"FOLDS = {self._repeats}"] * (self._repeats > 1)
        values = [
            value.after(f"{name} = ").lines(packed=True) for name, value in self._constants.by_name.items()
        ]
        constants += [lines[0] for lines in values if len(lines) == 1]
        if tables := [line for lines in values if len(lines) > 1 for line in lines]:
            constants += ["", "# fmt: off", *tables, "# fmt: on"]  # A formatter would give each value a line.
        body = "\n\n\n".join("\n".join(lines) for lines in (constants, *self._definitions))
        used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
        imports = [line for name, line in _IMPORTS.items() if name in used]
        imports.append(f"from keras import {', '.join(sorted(used & {'layers', 'ops'}))}")
        return "\n".join([*self._docstring, "", "from pathlib import Path", "", *imports, "", body, ""])

    def trained(self, text: str) -> keras.Model:
        """Builds the model from its source, and gives each function's new layers their weights."""
        names: dict[str, Any] = {"__file__": SOURCE_FILE}
        exec(text, names)
        for name, weights in self._weights.items():
            names[name] = _assigning(names[name], iter(weights))
        return names["build"](weights=None)

    def _new_name(self, wanted: str) -> str:
        self._taken.add(name := unused_name(wanted, {*self._taken, *self._constants.by_name, "x", "y", "z"}))
        return name

    def _define(
        self,
        name: str,
        summary: str,
        inputs: Mapping[str, Tensor],
        stages: Sequence[Stage],
        saved: tuple[Variables, NamedArrays] | None = None,
        layer_names: Sequence[str] = (),
    ) -> Code:
        """Adds a function, and returns its call. Each fold calls one that has `saved` weights once."""
        function = Function(name, summary, inputs, stages, self._constants)
        self._definitions.append(function.lines(layer_names))
        if saved:
            values = {id(variable): saved[1][key] for key, variable in saved[0].items()}
            folds = range(self._saved.folds)
            self._weights[name] = [[values[id(one)][fold] for one in function.variables] for fold in folds]
        else:
            self._weights[name] = [list(map(keras.ops.convert_to_numpy, function.variables))]
        return call(name, *function.parameters)

    def _inputs(self, interface: Interface, tensors: Sequence[Tensor]) -> Iterator[str]:
        """Yields the lines of `build` that make the inputs, and encode them into these tensors."""
        for name, x in self._raw.items():
            yield from _input(x).after(f"{name} = ").lines(INDENT)
        encoded = dict(zip((x.name for x in self._predictor.model.inputs), tensors, strict=True))
        for transform in (one.transform for one in interface.inputs):
            name, x = transform.name, encoded[transform.name]
            if unchanged := next((variable for variable, raw in self._raw.items() if raw is x), None):
                self._features[name] = unchanged
                continue
            suffix = f"_{name}" * (len(encoded) > 1)
            self._features[name] = self._new_name(f"encoded{suffix}" if suffix else "features")
            summary = _PREPROCESSING.get(transform.kind, _ANY_PREPROCESSING)
            made = self._define(self._new_name(f"preprocess{suffix}"), summary, self._raw, [Stage("", x)])
            yield from made.after(f"{self._features[name]} = ").lines(INDENT)

    def _postprocess(self, served: keras.Model, interface: Interface, logits: Tensor) -> Code:
        """Defines the function from the logits to the model's outputs, and returns its call."""
        names = [output.graph_name for output in interface.outputs_with_bounds]
        stages = [Stage("", served.outputs[0])]
        if interface.names_outputs:
            stages = [Stage("", served.output[name], self._new_name(name)) for name in names]
            stages.append(Stage("", served.output))
        inputs, summary = {"logits": logits, **self._raw}, "Turns logits into predictions."
        if any(one.offsets for one in interface.inputs):
            summary += " An input that was not converted may give NaN."
        return self._define("postprocess", summary, inputs, stages, layer_names=names)

    def _decisions(self, interface: Interface) -> None:
        """Defines a function from the probabilities to the prediction, for each task that has a rule."""
        for output in (one for one in interface.outputs if one.decision_name):
            target, steps = output.target, [None] * self._predictor.schema.per_step
            given = keras.Input((*steps, target.outputs))
            result = (
                "1 for each predicted tag, and else 0"
                if target.is_multilabel
                else "the predicted class's index"
            )
            stages = [Stage("", target.decision_graph(given))]
            name = self._new_name(f"{output.prefix}decide")
            self._define(name, f"Returns {result}.", {"probabilities": given}, stages)

    def _logits(self) -> list[str]:
        """Defines the towers, and returns the lines of `build` that average them over the folds."""
        saved = self._saved
        numbered = (self._new_name(f"tower_{number}") for number in itertools.count(1))
        names = numbered if len(saved.towers) > 1 else ["tower"]
        towers = list(map(self._tower, names, range(len(saved.towers))))
        network = towers[0] if len(towers) == 1 and not saved.mixer else self._ensemble(towers)
        if self._repeats == 1:
            return network.after("logits = ").lines(INDENT)
        return [
            *code.comment("Each fold of the cross-validation trained weights of its own."),
            f"{INDENT}logits = []",
            f"{INDENT}for _ in range(FOLDS):",
            *call("logits.append", network).lines(2 * INDENT),
            f"{INDENT}logits = layers.Average()(logits)",
        ]

    def _built(self, saved: SavedTower) -> tuple[dict[str, Tensor], Tower]:
        inputs = keras_inputs(schema_for([saved.candidate], self._predictor.schema))
        return inputs, build_tower(inputs, saved.candidate, self._predictor.schema)

    def _stacked_towers(self) -> list[StackedFolds]:
        """Stacks the folds of every tower of a large bag, or else of none."""
        model, stacks = self._saved, []
        if model.mixer or model.folds == 1 or model.folds * len(model.towers) <= _MOST_SEPARATE_NETWORKS:
            return []
        for (inputs, tower), saved in zip(self._towers, model.towers, strict=True):
            weights = [(variable, saved.weights[name]) for name, variable in tower.variables.items()]
            try:
                stacks.append(StackedFolds(inputs.values(), tower.logits, weights))
            except NotStackable:
                return []
        return stacks

    def _tower(self, name: str, number: int) -> Code:
        saved, (inputs, tower) = self._saved.towers[number], self._towers[number]
        named = {self._features[key]: x for key, x in inputs.items()}
        stages = list(self._stages(tower, saved.candidate.architecture.nodes))
        if not self._stacks:
            summary = "Makes new layers, and returns their logits."
            return self._define(name, summary, named, stages, (tower.variables, saved.weights))
        stack = self._stacks[number]
        stages = [replace(stage, tensor=stack.counterpart(stage.tensor)) for stage in stages]
        summary = (
            f"Makes new layers, with an axis f for the {self._saved.folds} folds, and returns their logits."
        )
        return self._define(name, summary, named, [*stages, Stage("The folds' mean", stack.mean_logits)])

    def _stages(self, tower: Tower, nodes: Sequence[Node]) -> Iterator[Stage]:
        """Yields a stage for each input's first layers, for each block, and for the logits."""
        for source, output in tower.outputs.items():
            if isinstance(source, str):
                features, prefix = self._features[source], f"{source}_" * (len(self._features) > 1)
                if output.mask is not None:
                    mask = unused_name(f"{prefix}mask", self._taken)
                    yield Stage("The mask is 1 at real steps, and 0 in the padding.", output.mask, mask)
                yield Stage(f"The input layers{f' for {features}' * bool(prefix)}", output.x)
                continue
            node = nodes[source]
            parameters = ", ".join(f"{key} {value}" for key, value in node.parameters)
            title = f"{node.block}{f' ({parameters})' * bool(parameters)}"
            summary = get_block(node.block).summary
            yield Stage(
                f"{title}: {summary}" if summary else title, output.x, subject=f'its block "{node.block}"'
            )
        yield Stage("The output layers", tower.logits)

    def _ensemble(self, towers: list[Code]) -> Code:
        """Defines the function that merges the towers' logits in one fold, and returns its call."""
        saved, schema = self._saved, self._predictor.schema
        if saved.mixer:
            shape = *[None] * schema.per_step, schema.outputs
            logits = {f"logits_{number}": keras.Input(shape) for number in range(1, len(towers) + 1)}
            mixed, variables = by_mixer(list(logits.values()), schema)
            summary = "Merges the towers' logits by a linear layer."
            self._define("mix", summary, logits, [Stage("", mixed)], (variables, saved.mixer))
            body = call("mix", *towers).after("return ").lines(INDENT)
        else:
            body = []
            for share, tower in zip(saved.shares, towers, strict=True):
                body += tower.after(f"logits {'+=' if body else '='} {share:.7g} * ").lines(INDENT)
            body.append(f"{INDENT}return logits")
        header = call("ensemble", *self._features.values())
        summary = f'{INDENT}"""Makes new towers, and returns their merged logits."""'
        self._definitions.append([*header.after("def ").lines(end=":"), summary, *body])
        return header


def _input(tensor: Tensor) -> Code:
    dtype = {} if tensor.dtype == "float32" else {"dtype": literal(tensor.dtype)}
    return call("keras.Input", literal(tuple(tensor.shape[1:])), **dtype, name=literal(tensor.name))


def _assigning(function: Callable[..., Any], weights: Iterator[list[Array]]) -> Callable[..., Any]:
    """Returns the function in a form that gives the layers which each call makes the next of the weights."""

    def assigning(*inputs: Tensor) -> Any:
        outputs = function(*inputs)
        for variable, values in zip(variables_of(Steps(inputs).to(outputs)), next(weights), strict=True):
            variable.assign(values)
        return outputs

    return assigning
