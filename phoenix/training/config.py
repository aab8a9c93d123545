"""Describes what is compiled into a program. Every other number that a search varies is a tensor."""

from dataclasses import dataclass

from phoenix.blocks.registry import Block, get_block
from phoenix.core.architecture import Architecture
from phoenix.core.candidate import Candidate, StudentLoss
from phoenix.core.hyperparameters import AUGMENTATIONS, ENCODINGS, Value
from phoenix.core.schema import Schema
from phoenix.training.jobs import Job
from phoenix.training.synthetic import is_a_table

_READ_BY_THE_LOOP = (
    *AUGMENTATIONS,
    "gradient_max_norm",
    "l2_regularization",
    "weight_decay",
    "encoder_learning_rate_scale",
    "input_scale_rate",
    "label_smoothing",
    "weight_averaging",
    "distillation_temperature",
    "distillation_strength",
)


@dataclass(frozen=True)
class TowerConfig:
    """Holds an architecture, and the hyperparameters that change its layers."""

    architecture: Architecture
    block_hparams: tuple[tuple[str, Value], ...]
    averages_flips: bool = False  # Its `candidate` does not, since a training step sees each image once.

    @classmethod
    def of(cls, candidate: Candidate, schema: Schema) -> "TowerConfig":
        names = {parameter.name for block in _blocks(candidate, schema) for parameter in block.parameters}
        names |= {
            "number_embedding",
            "shared_members",
            "input_scale_rate",
            "column_selection",
            "tuned_blocks",
            *ENCODINGS,
        }
        hparams = tuple(sorted(pair for pair in candidate.hparams.items() if pair[0] in names))
        return cls(candidate.architecture, hparams, schema.options.mirrors(candidate.hparams))

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.architecture, dict(self.block_hparams))


@dataclass(frozen=True)
class ProgramConfig:
    """Holds everything about a job that is compiled in. Jobs with equal configs share a program."""

    schema: Schema
    own: TowerConfig | None
    optimizer: str
    numbers: tuple[str, ...]  # the numeric hyperparameters that it reads at run time, even if they are 0
    imported: tuple[TowerConfig, ...]  # the trained towers of an ensemble, which go on training
    frozen_towers: int  # Frozen towers are not built. Their logits are an input of the model.
    weighted: bool
    residual: bool
    shares_input: bool
    frozen_input: bool
    student_loss: StudentLoss | None
    has_synthetic_rows: bool = False

    @classmethod
    def of(cls, job: Job, schema: Schema) -> "ProgramConfig":
        candidate, ensemble, distillation = job.candidate, job.ensemble, job.candidate.config.distillation
        named = [name for name in job.numbers if name in _READ_BY_THE_LOOP or name.endswith("dropout_rate")]
        frozen_input = candidate.config.input_from is not None
        return cls(
            schema,
            own=TowerConfig.of(candidate, schema) if candidate.has_own_tower else None,
            optimizer=str(candidate.hparams["optimizer"]),
            numbers=tuple(sorted(named)),
            imported=tuple(TowerConfig.of(tower.candidate, schema) for tower in job.imported),
            frozen_towers=len(ensemble.model.towers) if ensemble and ensemble.frozen else 0,
            weighted=bool(ensemble and ensemble.weighted),
            residual=bool(ensemble and ensemble.residual),
            shares_input=frozen_input or bool(ensemble and ensemble.shares_input),
            frozen_input=frozen_input,
            student_loss=distillation.loss if distillation else None,
            has_synthetic_rows=candidate.config.synthetic_rows > 0 and is_a_table(schema),
        )

    @property
    def towers(self) -> list[TowerConfig]:
        """The towers that train."""
        return [tower for tower in (self.own, *self.imported) if tower]

    @property
    def depth(self) -> int:
        return max(len(tower.architecture) for tower in self.towers)

    @property
    def has_users_block(self) -> bool:
        return any(b.group == "user" for tower in self.towers for b in _blocks(tower.candidate, self.schema))

    @property
    def augmentations(self) -> list[str]:
        return [name for name in AUGMENTATIONS if name in self.numbers]

    @property
    def noise_rates(self) -> list[str]:
        """The names of the dropout rates and augmentation strengths, which the model takes as inputs."""
        return [name for name in self.numbers if name.endswith("dropout_rate") or name in AUGMENTATIONS]

    @property
    def frozen_logits_width(self) -> int:
        """The number of logits for each row that come from a teacher, or from frozen towers.

        If some rows are synthetic, one more value follows, which is 1 for a real row.
        """
        models = 1 if self.student_loss else self.frozen_towers
        return self.schema.outputs * models + self.has_synthetic_rows

    @property
    def turns(self) -> int:
        """The number of tasks that take turns, each with its own optimiser state."""
        return len(self.schema.targets) if self.schema.options.alternates else 1


def _blocks(candidate: Candidate, schema: Schema) -> list[Block]:
    """Lists the blocks of a candidate's tower and of the tasks' heads."""
    heads = (name for head in schema.options.task_heads for name in head.blocks)
    return [get_block(name) for name in (*candidate.architecture, *heads)]
