"""Writes layers.tflite: an int8 network with one layer of each common kind, and seeded weights.

It needs tensorflow.
"""

from pathlib import Path
from typing import Any

import numpy
import tensorflow as tf
from tensorflow import keras

SHAPE = (1, 24, 24, 3)


def network() -> Any:
    layers = keras.layers
    picture = keras.Input(batch_shape=SHAPE)
    x = layers.Conv2D(8, 3, padding="same", activation="relu")(picture)
    x = layers.MaxPool2D(2)(x)
    skip = layers.Conv2D(16, 3, padding="same", activation="relu")(x)
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu6")(skip)
    skip = layers.Add()([skip, layers.Conv2D(16, 1)(x)])

    x = layers.DepthwiseConv2D(5, 2, padding="same", activation="hard_swish")(skip)
    gate = layers.Conv2D(16, 1, activation="sigmoid")(layers.GlobalAvgPool2D(keepdims=True)(x))
    x = layers.Add()([layers.Multiply()([x, gate]), gate])

    wider = [layers.UpSampling2D()(x), layers.Conv2DTranspose(8, 2, 2)(x), skip]
    x = layers.Conv2D(2, 1)(layers.Concatenate()(wider))
    x = layers.Reshape((72,))(layers.AvgPool2D(2)(x))
    x = layers.Dense(32, activation="relu")(x)
    return keras.Model(picture, layers.Dense(10, activation="softmax")(x))


def main() -> None:
    keras.utils.set_random_seed(1)
    pictures = numpy.random.default_rng(1).uniform(-1, 1, (16, *SHAPE)).astype(numpy.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(network())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([picture] for picture in pictures)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path(__file__).with_name("layers.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
