#!/usr/bin/env python3
"""Writes the Caffe cases here, or compares a command with OpenCV on more like them.

Needs numpy and OpenCV 4, whose `dnn` module has the SSD fork's layers.
"""

import cv2
import numpy as np
from oracle import Arrays, Case, main


def source(name: str, shape: tuple[int, ...]) -> str:
    dims = " ".join(f"dim: {length}" for length in shape)
    return f'input: "{name}"\ninput_shape {{ {dims} }}\n'


def layer(name: str, kind: str, bottoms: str, parameters: str) -> str:
    wiring = " ".join(f'bottom: "{bottom}"' for bottom in bottoms.split())
    return f'layer {{\n  name: "{name}" type: "{kind}" top: "{name}" {wiring}\n  {parameters}\n}}\n'


def head(random: np.random.Generator, code: str, is_shared: bool) -> Case:
    classes, room = int(random.integers(2, 5)), int(random.integers(3, 60))
    boxes, background = 3 * 4 * 4 + 2 * 2 * 4, int(random.integers(0, 2))
    top_k = int(random.integers(5, 56))
    inputs: Arrays = {
        "data": np.zeros((1, 1, 12, 16), np.float32),
        "fine": np.zeros((1, 1, 3, 4), np.float32),
        "coarse": np.zeros((1, 1, 2, 2), np.float32),
        "loc": random.uniform(-1, 1, (1, boxes * 4 * (1 if is_shared else classes))),
        "conf": random.random((1, boxes * classes)),
    }
    inputs = {name: values.astype(np.float32) for name, values in inputs.items()}
    usual = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
    text = "".join(source(name, values.shape) for name, values in inputs.items())
    fine = f"min_size: 5 max_size: 8 aspect_ratio: 2 flip: true clip: true {usual} offset: 0.5"
    coarse = "min_size: 7 min_size: 9 aspect_ratio: 3 flip: false clip: false step: 6 offset: 0.25"
    coarse += f" {usual if is_shared else 'variance: 0.15'}"
    text += layer("small", "PriorBox", "fine data", f"prior_box_param {{ {fine} }}")
    text += layer("large", "PriorBox", "coarse data", f"prior_box_param {{ {coarse} }}")
    text += layer("priors", "Concat", "small large", "concat_param { axis: 2 }")
    settings = f"""num_classes: {classes} share_location: {str(is_shared).lower()}
    background_label_id: {background} code_type: {code} keep_top_k: {room}
    confidence_threshold: {random.uniform(0, 0.8):.2f}
    nms_param {{ nms_threshold: {random.uniform(0.2, 0.6):.2f} top_k: {top_k} }}"""
    parameters = f"detection_output_param {{\n    {settings}\n  }}"
    text += layer("found", "DetectionOutput", "loc conf priors", parameters)

    net = cv2.dnn.readNetFromCaffe(np.frombuffer(text.encode(), np.uint8))
    for name, values in inputs.items():
        net.setInput(values, name)
    rows = net.forward().reshape(-1, 7)
    rows = rows[rows[:, 2] > 0]
    # The fork gives the classes in ascending order, and OpenCV in any.
    rows = rows[np.argsort(rows[:, 1], kind="stable")]
    unused = np.tile([0] + [-1] * 6, (min(room, (classes - 1) * top_k) - len(rows), 1))
    expected = {
        "found": np.vstack([rows, unused]).astype(np.float32)[None, None],
        "found_count": np.array([len(rows)], np.float32),
    }
    return Case("model.prototxt", text.encode(), inputs, expected, "OpenCV 4's dnn module")


def usual_head(random: np.random.Generator) -> Case:
    """PriorBox and DetectionOutput as SSD has them."""
    return head(random, "CENTER_SIZE", is_shared=True)


def box_for_each_class(random: np.random.Generator) -> Case:
    """Each class has boxes of its own, and the two PriorBox layers have other variances."""
    return head(random, "CENTER_SIZE", is_shared=False)


def corners(random: np.random.Generator) -> Case:
    """The offsets move the default boxes' corners."""
    return head(random, "CORNER", is_shared=True)


if __name__ == "__main__":
    makers = {"ssd": usual_head, "unshared": box_for_each_class, "corners": corners}
    main(__doc__, {f"caffe-{name}": make for name, make in makers.items()})
