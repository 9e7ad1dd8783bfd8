"""The Python functions."""

import html
import wave
from pathlib import Path
from typing import Any

import numpy as np
import tazzina
from sandbox import CASES, CONVOLUTIONS, TESTS, Sandbox, arrays
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPRegressor

FLOATS = CASES / "float32-classifier"


def as_input(stored: Any, port: dict[str, Any]) -> Any:
    """Some frozen inputs are kept as plain bytes, and some hold several runs."""
    name, shape = port["dtype"], port["shape"]
    dtype = name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}"
    return np.frombuffer(stored.tobytes(), dtype).reshape([-1, *shape[1:]] if shape else [])


class Images(Sandbox):
    def test_run_gives_tflite_micros_bytes(self) -> None:
        [x] = arrays(CONVOLUTIONS / "input.npz").values()
        image = tazzina.build(CONVOLUTIONS / "model.tflite")
        for given, board in [(x, None), (np.asfortranarray(x), None), (x, "mps2-an386")]:
            self.assert_same(image.run(given, qemu=board), arrays(CONVOLUTIONS / "expected.npz"))

    def test_every_kernel_gives_the_hosts_answers_in_firmware(self) -> None:
        models = [it for it in (TESTS / "frozen/images").glob("*.npz") if "input/0" in arrays(it)]
        self.assertGreater(len(models), 40)
        for path in models:
            image, stored = tazzina.load(path.with_suffix(".bin")), arrays(path)
            ports = enumerate(image.info["inputs"])
            x = {port["name"]: as_input(stored[f"input/{at}"], port) for at, port in ports}
            with self.subTest(path.name):
                self.assert_same(image.run(x, qemu="mps2-an386"), image.run(x))

    def test_several_inputs_go_by_name(self) -> None:
        case = CASES / "broadcast-two-inputs"
        found = tazzina.build(case / "model.tflite").run(arrays(case / "input.npz"))
        self.assert_same(found, arrays(case / "expected.npz"))

    def test_keywords_are_the_commands_flags(self) -> None:
        x = np.random.default_rng(1).integers(0, 256, (20, 16, 15, 3), np.uint8)
        y = np.arange(20) % 10
        np.save("x.npy", x)
        np.savez("xy.npz", x=x, y=y)
        Path("labels.txt").write_text("\n".join("abcdéfghij"), encoding="utf-8")
        flags = (
            "--board mps2-an386 --input-type u8 --mean=-1,2,3 --std 50,60,70 --calibrate x.npy"
            " --max-loss 100 --keep-dead-channels --labels labels.txt --data test=xy.npz"
            " --tensors xy.npz --name=-a"
        )
        summary = self.call(f"tazzina build {flags} -o command.bin", FLOATS / "model.tflite")
        image = tazzina.build(
            FLOATS / "model.tflite",
            board="mps2-an386",
            input_type="u8",
            mean=(-1, 2, 3),
            std=np.array([50.0, 60.0, 70.0]),
            calibrate=x,
            max_loss=100,
            keep_dead_channels=True,
            labels=list("abcdéfghij"),
            data={"test": (x, y)},
            tensors={"x": x, "y": y},
            name="-a",
            sign=None,
        )
        self.assertEqual(bytes(image), Path("command.bin").read_bytes())
        self.assertEqual(str(image), summary.rstrip())

    def test_errors_have_the_commands_text(self) -> None:
        model = CASES / "refuse-flex-op/model.tflite"
        with self.assertRaises(tazzina.Error) as raised:
            tazzina.build(model)
        self.assertEqual(
            f"error: {raised.exception}\n", self.call("tazzina build -o a.bin", model, status=1)
        )
        with self.assertRaisesRegex(tazzina.Error, "(?s)'--bord'.*'--board'"):
            tazzina.build(model, bord="microbit")
        with self.assertRaisesRegex(tazzina.Error, "^input.npy: .*takes the shape"):
            tazzina.build(CONVOLUTIONS / "model.tflite").run(np.zeros(3))
        with self.assertRaisesRegex(tazzina.Error, "a dict is not a model"):
            tazzina.build({})
        with self.assertRaisesRegex(tazzina.Error, "not a flash image"):
            tazzina.load(CONVOLUTIONS / "model.tflite")

    def test_an_image_is_saved_loaded_measured_and_exported(self) -> None:
        built = tazzina.build(CONVOLUTIONS / "model.tflite")
        built.save("kept.bin")
        image = tazzina.load("kept.bin")
        self.assertEqual(bytes(image), bytes(built))
        self.assertEqual(image.bench(qemu="mps2-an386")["arena_bytes"], image.info["arena_bytes"])

        image.save("python.hex", board="mps2-an386")
        self.call("tazzina build --board mps2-an386 -o command.hex", CONVOLUTIONS / "model.tflite")
        self.assertEqual(Path("python.hex").read_text(), Path("command.hex").read_text())

        image.export("out", core="cortex-m4")
        self.assertIn("tazzina_kept_image", Path("out/tazzina.h").read_text())

    def test_a_notebook_shows_the_report(self) -> None:
        image = tazzina.build(CONVOLUTIONS / "model.tflite", name='"><b>')
        before, page, after = image._repr_html_().split('"', 2)
        self.assertEqual(html.unescape(page), image.report())
        self.assertNotIn("<b>", before + after)

    def test_features_are_the_oracles(self) -> None:
        case = TESTS / "audio/cases/micro"
        with wave.open(str(case / "input.wav")) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16)
        found = {"features": tazzina.features(case / "prep.toml", samples)}
        self.assert_same(found, arrays(case / "expected.npz"))
        batch = tazzina.features(case / "prep.toml", np.stack([0 * samples, samples]))
        np.testing.assert_array_equal(batch[1], found["features"], strict=True)


class ScikitLearn(Sandbox):
    x = np.random.default_rng(2).normal(size=(200, 5)).astype(np.float32)

    def test_a_classifier_scores_as_it_does_itself(self) -> None:
        y = np.array(["low", "mid", "high"])[np.digitize(self.x.sum(axis=1), [-1, 1])]
        model = RandomForestClassifier(5, max_depth=3, random_state=0).fit(self.x, y)
        image = tazzina.build(model)
        _, scores = image.run(self.x).values()
        np.testing.assert_allclose(scores, model.predict_proba(self.x), atol=1e-6)
        self.assertAlmostEqual(image.evaluate(self.x, y)["accuracy"], model.score(self.x, y))
        self.assertEqual(bytes(image), bytes(tazzina.build(model)))
        with self.assertRaisesRegex(tazzina.Error, "accuracy"):
            image.evaluate(self.x, y, min_accuracy=100)

    def test_a_regression_scores_as_it_does_itself(self) -> None:
        y = self.x[:, 0] - self.x[:, 1]
        model = MLPRegressor(hidden_layer_sizes=[8], tol=1, random_state=0).fit(self.x, y)
        self.assertAlmostEqual(
            tazzina.build(model).evaluate(self.x, y)["r2"], model.score(self.x, y), 4
        )

    def test_an_unfitted_model_is_refused(self) -> None:
        with self.assertRaisesRegex(tazzina.Error, "not fitted"):
            tazzina.build(RandomForestClassifier())
