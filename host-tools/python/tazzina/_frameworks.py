"""Live models and .keras files, turned into TFLite or ONNX by their framework's own exporter."""

import contextlib
import importlib
import inspect
import io
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ._command import Error, numbers


def readable(path: str, folder: Path) -> str:
    """`path`, unless it is a .keras file: then a file in `folder` with the same model."""
    if Path(path).suffix.lower() != ".keras":
        return path
    if not Path(path).is_file():
        raise Error(f"{path}: there is no such file")
    keras = _module("keras", "tensorflow")
    with _reporting(f"{path}: Keras cannot load it", "load it yourself, and give the live model"):
        model = keras.saving.load_model(path, compile=False)
    return export(model, None, None, folder)


def export(model: Any, example: Any, calibration: Any, folder: Path) -> str:
    """The path of a file in `folder` that `build` can read."""
    next_step = "export it yourself as TFLite or ONNX, and give that file"
    with _reporting(f"the {type(model).__name__} could not be exported", next_step):
        # Keras comes first, since on PyTorch its models are PyTorch's too.
        if _is_instance(model, "keras", "Model"):
            return str(_of_keras(model, folder))
        if _is_instance(model, "torch.nn", "Module"):
            return str(_of_torch(model, example, calibration, folder))
        if _is_instance(model, "sklearn.base", "BaseEstimator"):
            return str(_of_sklearn(model, folder))
    raise Error(
        f"a {type(model).__name__} is not a model that tazzina knows\n"
        "help: give a Keras, PyTorch or scikit-learn model, or the path of a model's file"
    )


def _of_keras(model: Any, folder: Path) -> Path:
    keras = sys.modules["keras"]
    if not hasattr(model, "inputs"):
        raise Error(
            "the Keras model does not declare its inputs\n"
            "help: give keras.Model(x, model(x)), where x is a keras.Input"
        )

    # With an open batch size, recurrent layers need operators that only TensorFlow has.
    def with_one_example(x: Any) -> Any:
        return keras.InputSpec(shape=(x.shape[0] or 1, *x.shape[1:]), dtype=x.dtype, name=x.name)

    inputs = model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    signature = [keras.tree.map_structure(with_one_example, inputs)]
    is_tensorflow = keras.backend.backend() == "tensorflow"
    path, kind = ("model.tflite", "litert") if is_tensorflow else ("model.onnx", "onnx")
    model.export(folder / path, format=kind, input_signature=signature, verbose=False)
    if is_tensorflow:
        _name_ports(folder / path, [x.name for x in model.inputs])
    return folder / path


def _name_ports(path: Path, input_order: list[str]) -> None:
    """Gives the inputs and outputs of a TFLite file the names and the order that Keras has.

    The converter shuffles them, and keeps their names only in the signature.
    """
    flatbuffers = importlib.import_module("tensorflow.lite.tools.flatbuffer_utils")
    model = flatbuffers.read_model(str(path))
    [signature] = model.signatureDefs
    graph = model.subgraphs[signature.subgraphIndex]
    positions = {name.encode(): at for at, name in enumerate(input_order)}
    inputs = sorted(signature.inputs, key=lambda port: positions.get(port.name, 0))
    # Shorter first, so that output_10 follows output_9.
    outputs = sorted(signature.outputs, key=lambda port: (len(port.name), port.name))
    for port in inputs + outputs:
        graph.tensors[port.tensorIndex].name = port.name
    graph.inputs = [port.tensorIndex for port in inputs]
    graph.outputs = [port.tensorIndex for port in outputs]
    flatbuffers.write_model(model, str(path))


def _of_torch(model: Any, example: Any, calibration: Any, folder: Path) -> Path:
    torch, path = sys.modules["torch"], folder / "model.onnx"
    _module("onnxscript", "onnxscript")
    example = _first_of(calibration) if example is None else example
    if isinstance(example, Mapping):
        names = inspect.signature(model.forward).parameters
        example = tuple(example[name] for name in names if name in example)
    weights = next(model.parameters(), torch.empty(0))

    def tensor(data: Any) -> Any:
        x = torch.tensor(numbers(data, "example"), device=weights.device)
        return x.to(weights.dtype) if x.is_floating_point() else x

    inputs = tuple(map(tensor, example if isinstance(example, tuple) else [example]))
    modes = [(module, module.training) for module in model.modules()]
    try:
        torch.onnx.export(model.eval(), inputs, path, dynamo=True, verbose=False)
    finally:
        for module, was_training in modes:
            module.training = was_training
    return path


def _first_of(examples: Any) -> Any:
    """A batch of one, in float, since bytes are as a rule pixels that the image will scale."""
    x = examples[0] if isinstance(examples, tuple) else examples
    if isinstance(x, Mapping):
        return {name: _first_of(array) for name, array in x.items()}
    if not hasattr(x, "shape"):
        raise Error(
            "PyTorch's exporter needs an input to trace the model with\n"
            "help: give example=x, with a batch of one; for several inputs, a tuple of them"
        )
    first = numbers(x[:1], "calibrate")
    return first.astype(np.float32) if first.dtype == np.uint8 else first


def _of_sklearn(model: Any, folder: Path) -> Path:
    skl2onnx, path = _module("skl2onnx", "skl2onnx"), folder / "model.onnx"
    if not hasattr(model, "n_features_in_"):
        raise Error(f"the {type(model).__name__} is not fitted\nhelp: call its `fit` first")
    example = np.zeros((1, model.n_features_in_), np.float32)
    # Without a name the graph gets a random one, and the same model would give other bytes.
    path.write_bytes(skl2onnx.to_onnx(model, example, name="model").SerializeToString())
    return path


def _is_instance(model: Any, module: str, name: str) -> bool:
    """Imports nothing: whoever has such a model has imported its framework."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _module(name: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Error(f"this model needs {name}: {error}\nhelp: pip install {package}") from error


@contextlib.contextmanager
def _reporting(what: str, next_step: str) -> Iterator[None]:
    """Makes a framework's exception an `Error`, and keeps its chatter out of the results."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"{what}: {error}\nhelp: {next_step}") from error
