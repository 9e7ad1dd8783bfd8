"""Checks what `tazzina convert` writes with BVLC Caffe 1.0. It is run by hand, in Caffe's own Python:

    micromamba create -y -p DIR -c conda-forge python=3.6 caffe=1.0
    micromamba install -y -p DIR -c conda-forge --no-deps libopencv=4.2.0=py36_2 py-opencv=4.2.0=py36h5ca1d4c_2
    DIR/bin/python tests/caffe/check_with_caffe.py target/debug/tazzina tests/caffe/cases tests/onnx/cases

Each case that has expected outputs is converted, and Caffe must give those outputs and no others.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from multiprocessing import Process
from pathlib import Path

import numpy as np

MODELS = ("model.prototxt", "model.onnx", "model.tflite")
WEIGHTS = ("model.caffemodel", "weights.ndict.tar.gz")


def convert(tazzina: Path, folder: Path, prototxt: Path) -> str:
    """Writes a case's model as Caffe. Returns why stock Caffe cannot have it, or nothing."""
    case = json.loads((folder / "case.json").read_text())
    model = next(folder / name for name in MODELS if (folder / name).exists())
    call = [str(tazzina), "convert", str(model), "-o", str(prototxt)]
    call += [f"--weights={folder / name}" for name in WEIGHTS if (folder / name).exists()]
    call += [f"--bind={layer}={','.join(keys)}" for layer, keys in case.get("bindings", {}).items()]
    for name, shape in case.get("input_shapes", {}).items():
        call.append(f"--input-shape={name}={'x'.join(map(str, shape))}")
    child = subprocess.Popen(call, stderr=subprocess.PIPE)
    said = " ".join(child.communicate()[1].decode().split())
    if child.returncode not in (0, 1):
        sys.exit(f"{folder}: {said}")
    return said if child.returncode or "SegNet" in said else ""


def part(array: np.ndarray, run: int, runs: int) -> np.ndarray:
    return np.split(array, runs)[run] if runs > 1 else array


def compare(folder: Path, prototxt: Path) -> None:
    """Runs in a process of its own, because Caffe aborts on a net that it dislikes."""
    os.environ["GLOG_minloglevel"] = "2"
    caffe = importlib.import_module("caffe")
    net = caffe.Net(str(prototxt), caffe.TEST, weights=str(prototxt.with_suffix(".caffemodel")))
    case = json.loads((folder / "case.json").read_text())
    inputs, expected = (dict(np.load(str(folder / name))) for name in ("input.npz", "expected.npz"))
    if len(inputs) == 1:
        inputs = dict(zip(net.inputs, inputs.values()))  # noqa: B905
    if case.get("outputs_by_position"):
        expected = dict(zip(sorted(net.outputs, key=list(net.blobs).index), expected.values()))  # noqa: B905
    assert sorted(net.outputs) == sorted(expected), net.outputs

    # An input that is several times as long as declared is several runs.
    runs = inputs[net.inputs[0]].size // net.blobs[net.inputs[0]].count
    for run in range(runs):
        for name, array in inputs.items():
            net.blobs[name].data[...] = part(array, run, runs)
        net.forward()
        for name, array in expected.items():
            found, wanted = net.blobs[name].data, part(array, run, runs)
            assert found.shape == wanted.shape, (name, found.shape, wanted.shape)
            np.testing.assert_allclose(
                found, wanted, case.get("rtol", 1e-4), case.get("atol", 1e-4)
            )


def check(tazzina: Path, folder: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        prototxt = Path(scratch) / "net.prototxt"
        obstacle = convert(tazzina, folder, prototxt)
        if obstacle:
            print(obstacle)
            return "not stock Caffe"
        process = Process(target=compare, args=(folder, prototxt))
        process.start()
        process.join()
        return "failed" if process.exitcode else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tazzina", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    args = parser.parse_args()
    verdicts = []
    for folder in sorted(path.parent for top in args.folders for path in top.rglob("expected.npz")):
        verdicts.append(check(args.tazzina, folder))
        if verdicts[-1] != "passed":
            print(f"{folder}: {verdicts[-1]}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).items()))
    return int("failed" in verdicts or not verdicts)


if __name__ == "__main__":
    sys.exit(main())
