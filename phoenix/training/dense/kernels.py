"""Holds the loops that a CPU runs between matrix products. Numba compiles them once, and keeps them on disk.

Activations have a row for each unit and a column for each example, so the innermost loop runs over the
examples, eight or more at a time. No size is compiled in, so these loops serve every architecture.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import float32 as f32

from phoenix.core.arrays import Array
from phoenix.training.dense.network import LAYER_NORM_EPSILON
from phoenix.training.noise import MULTIPLIERS

LINEAR, RELU, SILU = range(3)
# Sums may be reordered, but a NaN must survive, since it shows that a network has diverged.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}
_NEGLIGIBLE = f32(1e-20)  # Smaller numbers would decay into subnormal ones, which are very slow.
_MULTIPLIER_1, _MULTIPLIER_2 = MULTIPLIERS  # Numba's cache notices a change only to this file.


def _kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # No folder is writable, as in some containers.
        return numba.njit(function, **_OPTIONS)


def _inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    return numba.njit(function, inline="always", **_OPTIONS)


@_inlined
def _exp(x: f32) -> f32:
    """Returns e to the `x`, clipped to ±20. The C library's function would stop a loop being vectorised."""
    t = min(max(x, f32(-20)), f32(20)) * f32(1 / 32)
    y = f32(1 / 24) + t * (f32(1 / 120) + t * (f32(1 / 720) + t * f32(1 / 5040)))
    y = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * y)))
    for _ in range(5):
        y *= y
    return y


@_kernel
def activate(z: Array, bias: Array, activation: int, slopes: Array) -> None:
    """Adds the bias to `z` and applies the activation, in place. Writes its derivative to `slopes`."""
    for unit in range(z.shape[0]):
        values, slope, shift = z[unit], slopes[unit], bias[unit]
        if activation == SILU:
            for n in range(len(values)):
                x = values[n] + shift
                sigmoid = f32(1) / (f32(1) + _exp(-x))
                values[n], slope[n] = x * sigmoid, sigmoid * (f32(1) + x * (f32(1) - sigmoid))
        else:
            floor = f32(0 if activation == RELU else -np.inf)
            for n in range(len(values)):
                x = values[n] + shift
                values[n], slope[n] = (f32(0), f32(0)) if x <= floor else (x, f32(1))


@_kernel
def activate_backward(gradient: Array, slopes: Array, of_bias: Array) -> None:
    """Overwrites `slopes` with the gradient of `z`."""
    for unit in range(gradient.shape[0]):
        values, slope, total = gradient[unit], slopes[unit], f32(0)
        for n in range(len(values)):
            slope[n] = product = values[n] * slope[n]
            total += product
        of_bias[unit] = total


@_kernel
def drop(x: Array, noise: Array, salts: Array, rate: float) -> None:
    """Applies dropout in place, with the hash of training/dropout.py. The same call serves its gradient."""
    threshold, scale = np.int32(min((rate - 0.5) * 2.0**32, 2.0**31 - 1)), f32(1 / (1 - rate))
    for unit in range(x.shape[0]):
        values, salt = x[unit], salts[unit]
        for n in range(len(values)):
            word = np.int32(np.int32(noise[n] ^ salt) * _MULTIPLIER_1)
            word = np.int32(np.int32(word ^ (word >> 15)) * _MULTIPLIER_2)
            values[n] *= scale if word >= threshold else f32(0)


@_kernel
def normalize(x: Array, gamma: Array, beta: Array, standard: Array, factors: Array, y: Array) -> None:
    """Writes the layer norm to `y`, with the `standard` scores and the `factors` that gave them."""
    units, count = x.shape
    means, share = np.zeros_like(factors), f32(1 / units)
    factors[:] = LAYER_NORM_EPSILON
    for unit in range(units):
        for n in range(count):
            means[n] += share * x[unit, n]
    for unit in range(units):
        for n in range(count):
            factors[n] += share * (x[unit, n] - means[n]) * (x[unit, n] - means[n])
    for n in range(count):
        factors[n] = f32(1) / np.sqrt(factors[n])
    for unit in range(units):
        scale, shift = gamma[unit], beta[unit]
        for n in range(count):
            standard[unit, n] = score = (x[unit, n] - means[n]) * factors[n]
            y[unit, n] = scale * score + shift


@_kernel
def normalize_backward(
    gradient: Array, gamma: Array, standard: Array, factors: Array, of_gamma: Array, of_beta: Array
) -> None:
    """Overwrites the gradient of the layer norm's output with that of its input."""
    units, count = gradient.shape
    means, slopes = np.zeros_like(factors), np.zeros_like(factors)
    for unit in range(units):
        share, total, weighted = gamma[unit] / f32(units), f32(0), f32(0)
        for n in range(count):
            value, product = gradient[unit, n], gradient[unit, n] * standard[unit, n]
            total, weighted = total + value, weighted + product
            means[n] += share * value
            slopes[n] += share * product
        of_beta[unit], of_gamma[unit] = total, weighted
    for unit in range(units):
        scale = gamma[unit]
        for n in range(count):
            gradient[unit, n] = factors[n] * (
                scale * gradient[unit, n] - means[n] - standard[unit, n] * slopes[n]
            )


@_kernel
def ramps(numbers: Array, slopes: Array, offsets: Array, mix: Array, places: Array, y: Array) -> None:
    """Writes the piecewise-linear embedding to `y`, and how many bins lie below each number to `places`.

    All ramps but one are at their bottom or their top, so their weighted sum interpolates a running total.
    """
    columns, bins, width = mix.shape
    totals = np.empty(bins, f32)
    for column in range(columns):
        x, place, used = numbers[column], places[column], 0
        place[:] = 0
        while used < bins and slopes[column, used] != 0:
            slope, offset = slopes[column, used], offsets[column, used] + f32(0.5)
            for n in range(len(x)):
                place[n] += min(max(slope * x[n] + offset, f32(0)), f32(1))
            used += 1
        for value in range(width):
            weights, out, total = mix[column, :, value], y[column * width + value], f32(0)
            for k in range(bins):
                totals[k] = total
                total += weights[k] if k < used else f32(0)
            for n in range(len(x)):
                at = min(np.uint32(place[n]), np.uint32(bins - 1))
                out[n] = totals[at] + (place[n] - f32(at)) * weights[at] - f32(0.5) * total


@_kernel
def ramps_backward(gradient: Array, slopes: Array, places: Array, of_mix: Array) -> None:
    columns, bins, width = of_mix.shape
    sums = np.empty((bins, width), f32)
    for column in range(columns):
        place, own, first = places[column], of_mix[column], column * width
        sums[:], own[:] = 0, 0
        for n in range(len(place)):
            at = min(np.uint32(place[n]), np.uint32(bins - 1))
            risen = place[n] - f32(at)
            for value in range(width):
                sums[at, value] += gradient[first + value, n]
                own[at, value] += risen * gradient[first + value, n]
        for value in range(width):
            above = f32(0)
            for k in range(bins):
                above += f32(0.5) * sums[k, value]
            for k in range(bins):
                above -= sums[k, value]
                own[k, value] = own[k, value] + above if slopes[column, k] != 0 else f32(0)


@_inlined
def _phase(turns: f32) -> f32:
    return turns - np.floor(turns + f32(0.5))


@_kernel
def waves(numbers: Array, frequencies: Array, offsets: Array, mix: Array, y: Array) -> None:
    """Writes the periodic embedding to `y`."""
    columns, count, width = mix.shape
    wave = np.empty(numbers.shape[1], f32)
    y[:] = 0
    for column in range(columns):
        x = numbers[column]
        for k in range(count):
            frequency, offset = frequencies[column, k], offsets[column, k]
            for n in range(len(x)):
                phase = _phase(frequency * x[n] + offset)
                wave[n] = f32(16) * phase * (f32(0.5) - abs(phase))
            for value in range(width):
                out, weight = y[column * width + value], mix[column, k, value]
                for n in range(len(x)):
                    out[n] += weight * wave[n]


@_kernel
def waves_backward(
    gradient: Array,
    numbers: Array,
    frequencies: Array,
    offsets: Array,
    mix: Array,
    of_frequencies: Array,
    of_offsets: Array,
    of_mix: Array,
) -> None:
    columns, count, width = mix.shape
    wave, slope = np.empty(numbers.shape[1], f32), np.empty(numbers.shape[1], f32)
    for column in range(columns):
        x = numbers[column]
        for k in range(count):
            frequency, offset = frequencies[column, k], offsets[column, k]
            for n in range(len(x)):
                phase = _phase(frequency * x[n] + offset)
                wave[n], slope[n] = f32(16) * phase * (f32(0.5) - abs(phase)), f32(8) - f32(32) * abs(phase)
            of_frequencies[column, k] = of_offsets[column, k] = 0
            for value in range(width):
                own, by_wave, by_turns, by_frequency = (
                    gradient[column * width + value],
                    f32(0),
                    f32(0),
                    f32(0),
                )
                for n in range(len(x)):
                    by_wave += own[n] * wave[n]
                    by_turns += own[n] * slope[n]
                    by_frequency += own[n] * slope[n] * x[n]
                of_mix[column, k, value] = by_wave
                of_offsets[column, k] += mix[column, k, value] * by_turns
                of_frequencies[column, k] += mix[column, k, value] * by_frequency


@_kernel
def cross_entropy_backward(logits: Array, labels: Array, weights: Array, smoothing: float) -> None:
    """Overwrites the logits with the gradient of the weighted cross-entropy of their softmax."""
    classes, count = logits.shape
    highest, totals = logits[0].copy(), np.zeros(count, f32)
    for k in range(classes):
        for n in range(count):
            highest[n] = max(highest[n], logits[k, n])
    for k in range(classes):
        for n in range(count):
            logits[k, n] = power = _exp(logits[k, n] - highest[n])
            totals[n] += power
    spread, kept = f32(smoothing / classes), f32(1 - smoothing)
    for k in range(classes):
        for n in range(count):
            wanted = spread + (kept if labels[n] == k else f32(0))
            logits[k, n] = weights[n] * (logits[k, n] / totals[n] - wanted)


@_kernel
def update(
    state: Array, start: int, stop: int, rule: Array, step: Array, rate_scale: float, decays: bool
) -> None:
    """Takes a step for the weights from `start` to `stop`, by the rule of training/dense/updates.py."""
    weights, means, squares = state[0][start:stop], state[1][start:stop], state[2][start:stop]
    averages, gradients = state[3][start:stop], state[4][start:stop]
    momentum, memory, novelty, inner, outer = rule[0], rule[1], rule[2], rule[3], rule[4]
    gain, size, newest = step[0], step[1] * f32(rate_scale), step[3]
    kept = f32(1) - f32(rate_scale * decays) * (f32(1) - step[2])
    for n in range(len(weights)):
        gradient = gradients[n]
        mean = momentum * means[n] + gain * gradient
        means[n] = mean = f32(0) if abs(mean) < _NEGLIGIBLE else mean
        squares[n] = square = max(memory * squares[n] + novelty * gradient * gradient, _NEGLIGIBLE)
        weight = kept * weights[n] - size * mean / (np.sqrt(square + inner) + outer)
        weights[n] = f32(0) if abs(weight) < _NEGLIGIBLE else weight
    if newest:
        for n in range(len(weights)):
            averages[n] += newest * (weights[n] - averages[n])
