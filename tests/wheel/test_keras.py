"""Live Keras models, against their own answers."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tazzina
from keras import layers
from sandbox import Sandbox


class Keras(Sandbox):
    def setUp(self) -> None:
        super().setUp()
        keras.utils.set_random_seed(0)

    def noise(self, *shape: int) -> Any:
        return np.random.uniform(size=(6, *shape)).astype(np.float32)

    def assert_agree(self, image: tazzina.Image, model: Any, x: Any, atol: float = 1e-5) -> None:
        [found] = image.run(x).values()
        np.testing.assert_allclose(found, model.predict(x, verbose=0), atol=atol)

    def test_a_model_and_its_file_give_its_answers(self) -> None:
        body = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.Dropout(0.5)]
        head = [layers.Flatten(), layers.Dense(3, activation="softmax")]
        model, x = keras.Sequential([keras.Input((8, 8, 2)), *body, *head]), self.noise(8, 8, 2)
        self.assert_agree(tazzina.build(model), model, x)
        self.assert_agree(tazzina.build(model, calibrate=x), model, x, atol=0.02)
        model.save("net.keras")
        self.assert_agree(tazzina.build("net.keras"), model, x)
        self.call("tazzina build net.keras -o net.bin")
        self.assert_agree(tazzina.load("net.bin"), model, x)

    def test_recurrent_layers_need_no_settings(self) -> None:
        model = keras.Sequential([keras.Input((5, 3)), layers.LSTM(4), layers.Dense(2)])
        self.assert_agree(tazzina.build(model), model, self.noise(5, 3))

    def test_inputs_and_outputs_keep_their_names_and_order(self) -> None:
        b, a = keras.Input((3,), name="b"), keras.Input((3,), name="a")
        model = keras.Model([b, a], [layers.Dense(2)(a - 2 * b) for _ in range(3)])
        image, x = tazzina.build(model), {"b": self.noise(3), "a": self.noise(3)}
        self.assertEqual([port["name"] for port in image.info["inputs"]], ["b", "a"])
        found = image.run(x)
        self.assertEqual(list(found), ["output_0", "output_1", "output_2"])
        expected = model.predict(list(x.values()), verbose=0)
        np.testing.assert_allclose(list(found.values()), expected, atol=1e-5)

    def test_a_damaged_file_is_named(self) -> None:
        Path("bad.keras").write_text("no model")
        error = self.call("tazzina build bad.keras -o bad.bin", status=1)
        self.assertIn("error: bad.keras: Keras cannot load it", error)
