"""Converts trials to and from the journal's records. The keys here are the format, and never change."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from phoenix.core.architecture import Architecture, Node
from phoenix.core.candidate import Candidate, Distillation, TrialConfig
from phoenix.core.codecs import Codec, Key, Record
from phoenix.core.decision import Decision, Spread
from phoenix.core.estimate import Bounded, Estimate
from phoenix.core.trial import EncoderCost, TrainedTower, Trial

NODE = Codec(Node, "block inputs", parameters=Key("parameters", dict, lambda stored: tuple(stored.items())))
_CONFIG = Codec(
    TrialConfig,
    "members shares member_stops teachers donors donor_weights input_from repeats synthetic_rows "
    "stop_step train_steps batch_size validate_every shortened_at shortened_from",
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
_DECISION = Codec(
    Decision,
    "temperature thresholds class_weights minimizes_cost",
    spread=Codec(Spread, "knots below above scores rows groups").at("spread"),
)
BOUNDED = Codec(Bounded, "value low high")
ESTIMATE = Codec(Estimate, "metric value low high note", baseline=BOUNDED.at("baseline"))
# A record of a change may set these fields. `config` is that of the trial's candidate.
_CHANGES: Codec[dict[str, Any]] = Codec(
    dict,
    "state reason threads objective metrics test_metrics held_out_objective parameters flops latency "
    "latency_method steps seconds weights checkpoint rungs lost_workers curve scored_at "
    "size_bytes ram_bytes latency_seconds",
    config=Key("recipe", _encode_config, _CONFIG.decode),
    ensemble_towers=_TOWER.each_at("towers"),
    test_objective=BOUNDED.at("test_objective"),
    estimate=ESTIMATE.at("estimate"),
    decisions=_DECISION.each_at("decisions"),
)
_NO_CONFIG = TrialConfig()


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


def decode_trial(start: Record, changes: Record) -> Trial:
    """Rebuilds a trial from the record that started it and the sum of its changes."""
    architecture, parents = _decode_architecture(start["architecture"]), tuple(start["parents"])
    config = _CONFIG.decode(start["recipe"]) if start.get("recipe") else _NO_CONFIG
    candidate = Candidate(architecture, start["hparams"], parents, start["kind"], config)
    fields = {"candidate": candidate, "seed": start["seed"], "threads": start["threads"]}
    return Trial(start["id"], **fields | _decode_changes(changes, candidate))


def apply_changes(trial: Trial, changes: Record) -> Trial:
    """Returns the trial with the fields of a record of changes."""
    return dataclasses.replace(trial, **_decode_changes(changes, trial.candidate))


def _decode_changes(changes: Record, candidate: Candidate) -> dict[str, Any]:
    fields = _CHANGES.decode_fields(changes)
    if "config" in fields:
        fields["candidate"] = dataclasses.replace(candidate, config=fields.pop("config"))
    return fields
