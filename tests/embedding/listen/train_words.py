"""Trains words.tflite on features.npz, from `tazzina features prep.toml words -o features.npz`."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow import keras

keras.utils.set_random_seed(1)
features = np.load("features.npz")
x, y = features["x"], features["y"]

model = keras.Sequential(
    [
        keras.Input(x.shape[1:]),
        keras.layers.GaussianNoise(0.9),
        keras.layers.Conv1D(16, 6, strides=2, activation="relu"),
        keras.layers.Conv1D(16, 7, activation="relu"),
        keras.layers.GlobalMaxPooling1D(),
        keras.layers.Dense(y.max() + 1, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy")
model.fit(x, y, batch_size=64, epochs=200, verbose=0)
Path("words.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
