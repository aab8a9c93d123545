"""The towers from which learn_portfolio.py chooses. Their ranges come from a wider random search."""

from typing import NamedTuple

RELU = "FIXED_OUTPUT_FULLY_CONNECTED"


class Tower(NamedTuple):
    block: str
    depth: int
    number_embedding: str
    learning_rate: float
    weight_decay: float
    dropout_rate: float
    input_dropout_rate: float = 0.0
    input_scale_rate: float = 0.0
    column_selection: float = 0.0
    optimizer: str = "adam"
    frequency_scale: float = 0.2
    shared_members: int = 1
    weight_averaging: float = 0.15

    def suggestion(self, *, is_brief: bool = False) -> str:
        """Returns its text for a spec. A brief one leaves out the values that have a default here."""
        kinds, lines = {float: "float_value", int: "int64_value", str: "bytes_value"}, []
        for name, value in list(self._asdict().items())[2:]:
            if not (is_brief and self._field_defaults.get(name) == value):
                text = f'"{value}"' if isinstance(value, str) else f"{value:g}"
                lines.append(f'    hparam {{ key: "{name}" value {{ {kinds[type(value)]}: {text} }} }}\n')
        blocks = ", ".join([f'"{self.block}"'] * self.depth)
        return f"user_suggestions {{\n  architecture: [{blocks}]\n  hparams {{\n{''.join(lines)}  }}\n}}\n"


NARROW = [
    Tower("SILU_64", 2, "piecewise", 0.012, 0.1, 0.05),
    Tower("SILU_128", 3, "piecewise", 0.012, 0.1, 0.1),
    Tower(f"{RELU}_128", 3, "periodic", 0.012, 0.1, 0.1),
    Tower("SILU_128", 3, "none", 0.012, 0.02, 0.15),
    Tower(f"{RELU}_128", 3, "piecewise", 0.012, 0.1, 0.05, weight_averaging=0.02),
    Tower("SILU_64", 2, "piecewise", 0.006, 0.1, 0.1, shared_members=4),
    Tower("SILU_128", 3, "piecewise", 0.012, 0.1, 0.1, optimizer="muon"),
    Tower("SILU_64", 3, "both", 0.012, 0.1, 0.1, optimizer="muon"),
    Tower(f"{RELU}_64", 3, "periodic", 0.012, 0.1, 0.05, input_scale_rate=1.0, optimizer="muon"),
    Tower(f"{RELU}_128", 3, "none", 0.012, 0.1, 0.1, optimizer="muon"),
    Tower("SILU_64", 2, "both", 0.024, 0.3, 0.0, input_scale_rate=1.0, optimizer="muon"),
    Tower("RESIDUAL_64", 2, "piecewise", 0.012, 0.1, 0.0, optimizer="muon"),
    Tower("RESIDUAL_64", 2, "both", 0.024, 0.02, 0.1, input_scale_rate=1.0),
    Tower("RESIDUAL_64", 2, "piecewise", 0.012, 0.02, 0.0, input_scale_rate=1.0),
    Tower("RESIDUAL_64", 2, "periodic", 0.012, 0.1, 0.1, frequency_scale=0.5),
    Tower("GATED_RESIDUAL_64", 1, "periodic", 0.012, 0.02, 0.3, 0.1),
    Tower("GATED_RESIDUAL_64", 2, "none", 0.012, 0.1, 0.1, input_scale_rate=1.0),
    Tower("SILU_64", 2, "piecewise", 0.024, 1.0, 0.1, input_scale_rate=1.0),
    Tower(f"{RELU}_64", 2, "piecewise", 0.024, 0.3, 0.1, 0.2, input_scale_rate=1.0),
    Tower(f"{RELU}_128", 2, "piecewise", 0.024, 0.1, 0.1, 0.1, input_scale_rate=1.0),
    Tower(f"{RELU}_64", 3, "both", 0.006, 0.1, 0.0, input_scale_rate=1.0),
    Tower(f"{RELU}_128", 2, "periodic", 0.012, 0.3, 0.1, input_scale_rate=1.0, frequency_scale=0.07),
    Tower("SILU_64", 2, "periodic", 0.006, 0.3, 0.3, 0.1, input_scale_rate=1.0),
    Tower("GATED_SILU_64", 2, "both", 0.012, 0.3, 0.1, 0.05),
    Tower("SILU_64", 3, "piecewise", 0.012, 0.1, 0.1, column_selection=0.5),
    Tower(f"{RELU}_128", 2, "piecewise", 0.012, 0.1, 0.1, column_selection=0.25),
    Tower("IDENTITY", 1, "piecewise", 0.012, 0.3, 0.0, input_scale_rate=1.0),
    Tower("IDENTITY", 1, "none", 0.012, 0.1, 0.0),
]
WIDE = [
    *(
        Tower("IDENTITY", 1, "none", 0.012, 0.3, 0.0, column_selection=power)
        for power in (0.01, 0.5, 1.0, 2.0)
    ),
    Tower("IDENTITY", 1, "none", 0.048, 0.02, 0.0, 0.5, column_selection=0.01),
    Tower("IDENTITY", 1, "none", 0.048, 0.02, 0.0, 0.2, column_selection=1.0),
    Tower("IDENTITY", 1, "piecewise", 0.024, 0.3, 0.0, 0.1, column_selection=2.0),
    *(Tower("SILU_64", 2, "none", 0.006, 0.3, 0.1, column_selection=power) for power in (0.5, 2.0, 4.0)),
    Tower(f"{RELU}_64", 1, "none", 0.006, 0.3, 0.3, 0.3, column_selection=0.01),
    Tower(f"{RELU}_64", 2, "none", 0.006, 0.3, 0.1, 0.2, column_selection=1.0),
    Tower("SILU_64", 2, "piecewise", 0.012, 0.3, 0.1, column_selection=2.0),
    Tower("SILU_64", 1, "none", 0.012, 1.0, 0.1, 0.1, input_scale_rate=1.0),
]
