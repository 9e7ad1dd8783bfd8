#!/usr/bin/env python3
"""Writes Keras 3's recurrent layers as the default converter leaves them, with LiteRT's answers.

A model has several layers side by side on one input. Needs numpy and tensorflow.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

STEPS, FEATURES, HIDDEN, RUNS = 6, 3, 5, 4


def cells(x: Any) -> list[Any]:
    return [
        layers.LSTM(HIDDEN, dropout=0.2)(x),
        layers.GRU(HIDDEN, return_sequences=True)(x),
        layers.GRU(HIDDEN, reset_after=False, go_backwards=True)(x),
        layers.SimpleRNN(HIDDEN, activation="relu")(x),
    ]


def stacks(x: Any) -> list[Any]:
    both = layers.Bidirectional(layers.GRU(HIDDEN, return_sequences=True))(x)
    _, *state = layers.LSTM(HIDDEN, return_state=True)(both)
    decoded = layers.LSTM(HIDDEN, return_sequences=True)(x, initial_state=state)
    return [layers.Dense(2)(decoded)]


def other_cells(x: Any) -> list[Any]:
    """No fused kernel has these, so they stay loops."""
    masked = layers.Masking()(x)
    return [
        layers.LSTM(HIDDEN, recurrent_activation="hard_sigmoid")(x),
        layers.GRU(HIDDEN, return_sequences=True)(masked),
    ]


def stateful(x: Any) -> list[Any]:
    return [layers.LSTM(HIDDEN, stateful=True)(x)]


def wide(x: Any) -> list[Any]:
    """The converter narrows only the recurrent matrix, which alone has 1,024 weights."""
    return [layers.LSTM(16)(x)]


@dataclass(frozen=True)
class Case:
    outputs: Callable[[Any], list[Any]]
    keeps_state: bool = False
    is_hybrid: bool = False

    def write(self, folder: Path) -> None:
        keras.utils.set_random_seed(0)
        random = np.random.default_rng(0)
        x = keras.Input((STEPS, FEATURES), batch_size=1, name="x")
        model = keras.Model(x, self.outputs(x))
        for weights in model.trainable_weights:
            weights.assign(random.uniform(-0.6, 0.6, weights.shape))
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if self.is_hybrid else []
        file = converter.convert()

        examples = random.uniform(-2, 2, (RUNS, STEPS, FEATURES)).astype(np.float32)
        # Steps of zeros, for a mask to pass over.
        examples[1, 4:] = examples[2, :2] = 0
        runs, engine = [], None
        for example in examples:
            if engine is None or not self.keeps_state:
                engine = tf.lite.Interpreter(model_content=file)
                engine.allocate_tensors()
            (given,) = engine.get_input_details()
            engine.set_tensor(given["index"], example[None])
            engine.invoke()
            outputs = engine.get_output_details()
            runs.append({it["name"]: engine.get_tensor(it["index"]) for it in outputs})

        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.tflite").write_bytes(file)
        np.savez_compressed(folder / "input.npz", allow_pickle=False, **{given["name"]: examples})
        expected = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
        np.savez_compressed(folder / "expected.npz", allow_pickle=False, **expected)
        # With int8 weights LiteRT rounds each step's inputs to int8 as well, and we do not.
        facts = {"oracle": "LiteRT", "expect": "match", "atol": 5e-3 if self.is_hybrid else 1e-5}
        (folder / "case.json").write_text(json.dumps(facts) + "\n")


CASES = {
    "keras-cells": Case(cells),
    "keras-stacks": Case(stacks),
    "keras-other-cells": Case(other_cells),
    "keras-stateful": Case(stateful, keeps_state=True),
    "keras-hybrid": Case(wide, is_hybrid=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases go")
    folder = parser.parse_args().folder
    for name, case in CASES.items():
        case.write(folder / name)


if __name__ == "__main__":
    main()
