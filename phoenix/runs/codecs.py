"""Converts trials to and from the journal's records. The keys here are the format, and never change."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from phoenix.core.architecture import Architecture, Node
from phoenix.core.candidate import Candidate, Distillation, TrialConfig, TrialKind
from phoenix.core.codecs import Codec, Key, Record, shared
from phoenix.core.decision import Decision, Spread
from phoenix.core.estimate import Bounded, Estimate
from phoenix.core.trial import EncoderCost, TrainedTower, Trial

NODE = Codec(Node, "block inputs", parameters=Key("parameters", dict, lambda stored: tuple(stored.items())))
_CONFIG = Codec(
    TrialConfig,
    "members shares member_stops teachers donors donor_weights input_from repeats synthetic_rows "
    "stop_step train_steps batch_size validate_every shortened_at shortened_from promoted_from",
    distillation=Codec(Distillation, "loss temperature strength").at("lesson"),
)


def _encode_config(config: TrialConfig) -> Record:
    return {key: value for key, value in _CONFIG.encode(config).items() if value}


def _encode_architecture(architecture: Architecture) -> list[Any]:
    """Encodes a chain as a list of names, and any other graph as a list of nodes."""
    return list(architecture if architecture.is_chain else map(NODE.encode, architecture.nodes))


def _decode_architecture(stored: list[Any]) -> Architecture:
    is_graph = stored and isinstance(stored[0], dict)
    return Architecture.from_nodes(map(NODE.decode, stored)) if is_graph else Architecture(stored)


_TOWER = Codec(
    TrainedTower,
    "trial parameters share file prefix embeddings input_parameters flops latency latency_method",
    encoders=Codec(EncoderCost, "input encoder parameters flops").each_at("encoders"),
    architecture=Key("architecture", _encode_architecture, _decode_architecture),
    hparams=Key("hparams", lambda hparams: dict(sorted(hparams.items()))),
)
_DECISIONS = Codec(
    Decision,
    "temperature thresholds class_weights minimizes_cost",
    spread=Codec(Spread, "knots below above scores rows groups").at("spread"),
).each_at("decisions")
BOUNDED = Codec(Bounded, "value low high")
ESTIMATE = Codec(Estimate, "metric value low high note", baseline=BOUNDED.at("baseline"))
# A record of a change may set these fields. `config` is that of the trial's candidate.
_PLAIN_CHANGES = (
    "state reason threads objective metrics test_metrics held_out_objective parameters flops latency "
    "latency_method steps seconds weights checkpoint lost_workers curve scored_at "
    "size_bytes ram_bytes latency_seconds"
)
_CHANGES: Codec[dict[str, Any]] = Codec(
    dict,
    _PLAIN_CHANGES,
    rungs=Key("rungs", decode=tuple),
    config=Key("recipe", _encode_config, _CONFIG.decode),
    ensemble_towers=_TOWER.each_at("towers"),
    test_objective=BOUNDED.at("test_objective"),
    estimate=ESTIMATE.at("estimate"),
    decisions=dataclasses.replace(_DECISIONS, decode=shared(_DECISIONS.decode)),
)
_STORED_AS_THEY_ARE = frozenset(_PLAIN_CHANGES.split())
_NO_CONFIG = TrialConfig()
_shared_architecture, _shared_config = shared(_decode_architecture), shared(_CONFIG.decode)


def encode_start(trial: Trial) -> Record:
    """Returns the keys that say what a trial trains."""
    candidate, config = trial.candidate, _encode_config(trial.candidate.config)
    return {
        "id": trial.id,
        "kind": candidate.kind,
        "architecture": _encode_architecture(candidate.architecture),
        "hparams": dict(sorted(candidate.hparams.items())),
        "parents": list(candidate.parents),
        **({"recipe": config} if config else {}),
        "seed": trial.seed,
        "threads": trial.threads,
    }


def encode_changes(changes: Mapping[str, Any]) -> Record:
    """Encodes new values for some of a trial's fields, or for its candidate's `config`."""
    return _CHANGES.encode_fields(changes)


def encode_trial(trial: Trial) -> Record:
    """Returns one record that holds the whole trial."""
    names = {field.name for field in dataclasses.fields(trial)} - {"id", "candidate", "seed"}
    return encode_start(trial) | {"fields": encode_changes({name: getattr(trial, name) for name in names})}


def decode_candidate(
    kind: TrialKind, architecture: list[Any], recipe: Record | None, hparams: Record, parents: list[int]
) -> Candidate:
    """Rebuilds a candidate from the values of these keys, in the record that started its trial."""
    config = _shared_config(recipe) if recipe else _NO_CONFIG
    return Candidate(_shared_architecture(architecture), hparams, tuple(parents), kind, config)


def decode_trial(start: Record, changes: Record) -> Trial:
    """Rebuilds a trial from the record that started it and the sum of its changes."""
    candidate = decode_candidate(
        start["kind"], start["architecture"], start.get("recipe"), start["hparams"], start["parents"]
    )
    return change_in_place(Trial(start["id"], candidate, start["seed"], start["threads"]), changes)


def change_in_place(trial: Trial, changes: Record) -> Trial:
    """Gives a trial the fields of a record of changes, and returns it. Nothing else may hold it yet."""
    for key, value in changes.items():
        if key in _STORED_AS_THEY_ARE:
            setattr(trial, key, value)
        elif key == "recipe":
            trial.candidate = dataclasses.replace(trial.candidate, config=_shared_config(value))
        else:
            setattr(trial, *_CHANGES.decode_field(key, value))
    return trial
