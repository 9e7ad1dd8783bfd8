"""Live PyTorch models, against their own answers."""

from typing import Any

import numpy as np
import tazzina
import torch
from sandbox import Sandbox
from torch import nn


class Difference(nn.Module):
    def forward(self, a: Any, b: Any) -> Any:
        return a - 2 * b


class Torch(Sandbox):
    def test_a_model_in_training_gives_its_answers_for_inference(self) -> None:
        torch.manual_seed(0)
        body = [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout()]
        model, x = nn.Sequential(*body, nn.Flatten(), nn.Linear(144, 3)), torch.rand(6, 2, 8, 8)
        images = [
            (tazzina.build(model, example=x[:1]), 1e-5),
            (tazzina.build(model, calibrate=x), 0.02),
        ]
        self.assertTrue(model.training)
        for image, tolerance in images:
            [found] = image.run(x).values()
            np.testing.assert_allclose(found, model.eval()(x).detach(), atol=tolerance)

    def test_inputs_have_the_names_of_the_arguments(self) -> None:
        x: dict[str, Any] = {"b": np.array([[1.0, 2.0]]), "a": np.array([[5.0, 3.0]])}
        [found] = tazzina.build(Difference(), example=x).run(x).values()
        np.testing.assert_array_equal(found, [[3, -1]])

    def test_it_asks_for_an_example(self) -> None:
        with self.assertRaisesRegex(tazzina.Error, "example=x"):
            tazzina.build(nn.Linear(2, 2))
