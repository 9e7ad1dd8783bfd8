"""Trains shapes.prototxt on generated Shapeset examples, and writes shapes.ndict.tar.gz beside it.

    pip install jax optax
    python3 train.py [--tazzina PATH]

It takes a few minutes of one core. No seed here is 2, which would remake the test set.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

Masks = NDArray[np.bool_]
Labels = NDArray[np.int32]
Pixels = NDArray[np.float32]
Weights = dict[str, jax.Array]
Moments = dict[str, tuple[jax.Array, jax.Array]]

SIDE, CLASSES, ELLIPSE = 32, 3, 1
LEVELS = np.round(np.arange(8) / 7, 2).astype(np.float32)
# Outputs, kernel size and stride, as in shapes.prototxt.
CONVOLUTIONS = {"conv1": (8, 5, 2), "conv2": (16, 3, 2), "conv3": (32, 3, 2), "conv4": (32, 3, 1)}
TRAIN_SEED, VALIDATION_SEED = 101, 102
STEPS, BATCH = 8000, 64
EPSILON = 1e-5


def generate(tazzina: str, folder: Path, rows: int, seed: int) -> tuple[Masks, Labels]:
    """Which pixels each shape covers, and its class."""
    path = folder / f"{seed}.amat"
    subprocess.run(
        [tazzina, "shapeset", f"--rows={rows}", f"--seed={seed}", "-o", path], check=True
    )
    table = np.loadtxt(path, dtype=np.float32)
    pixels, (classes, levels) = table[:, : SIDE**2], table[:, SIDE**2 :].T[:2].astype(np.int32)
    return (pixels == LEVELS[levels, None]).reshape(-1, SIDE, SIDE), classes


def roughen(masks: Masks, random: np.random.Generator) -> Masks:
    """Turns and slightly stretches circles as bitmaps, which leaves them ragged like the originals."""
    grid = np.indices((SIDE, SIDE), dtype=np.float32).reshape(2, -1)
    flat = masks.reshape(len(masks), 1, -1)
    centres = (flat * grid).sum(2, keepdims=True) / flat.sum(2, keepdims=True)
    angles = random.uniform(0, 2 * np.pi, len(masks))
    turns = np.array([[np.cos(angles), -np.sin(angles)], [np.sin(angles), np.cos(angles)]])
    maps = turns.transpose(2, 0, 1) * random.uniform(0.93, 1.07, (len(masks), 2, 1))
    sources = maps @ (grid - centres) + centres + random.uniform(-0.5, 0.5, centres.shape)
    x, y = np.clip(np.rint(sources).astype(int) + 1, 0, SIDE + 1).transpose(1, 0, 2)
    framed = np.pad(masks, ((0, 0), (1, 1), (1, 1)))
    rough: Masks = framed[np.arange(len(masks))[:, None], x, y].reshape(masks.shape)
    return rough


def augment(masks: Masks, labels: Labels, random: np.random.Generator) -> Pixels:
    """Pictures of the masks: mirrored or turned, with ragged ellipses, in new levels."""
    masks = np.rot90(masks, int(random.integers(4)), (1, 2))[:, :: random.choice([-1, 1])].copy()
    for chance in (0.8, 0.3):
        chosen = (labels == ELLIPSE) & (random.random(len(masks)) < chance)
        if chosen.any():
            masks[chosen] = roughen(masks[chosen], random)
    background = random.integers(8, size=(len(masks), 1, 1))
    level = (background + random.integers(1, 8, size=background.shape)) % 8
    pixels: Pixels = LEVELS[np.where(masks, level, background)][..., None]
    return pixels


def initial_weights(random: np.random.Generator) -> Weights:
    weights, inputs = {}, 1
    for name, (outputs, size, _) in CONVOLUTIONS.items():
        kernel = random.normal(0, (size * size * inputs) ** -0.5, (size, size, inputs, outputs))
        # Only edges matter, so start with filters that ignore plain grey.
        weights[f"{name}.weight"] = jnp.array(kernel - kernel.mean((0, 1, 2)))
        weights[f"{name}.gain"], weights[f"{name}.bias"] = jnp.ones(outputs), jnp.zeros(outputs)
        inputs = outputs
    weights["scores.weight"] = jnp.array(random.normal(0, inputs**-0.5, (inputs, CLASSES)))
    weights["scores.bias"] = jnp.zeros(CLASSES)
    return weights


def convolve(maps: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """As a matrix product, which trains several times faster on a CPU than lax.conv does."""
    size, side = kernel.shape[0], maps.shape[1]
    padded = jnp.pad(maps, ((0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)))
    taps = [
        padded[:, i : i + side : stride, j : j + side : stride] for i, j in np.ndindex(size, size)
    ]
    return jnp.concatenate(taps, -1) @ kernel.reshape(-1, kernel.shape[-1])


@jax.jit
def forward(weights: Weights, pixels: jax.Array, fixed: Moments) -> tuple[jax.Array, Moments]:
    """The scores, and the moments that normalised each layer: `fixed`, or else the batch's own."""
    maps, moments = pixels, {}
    for name, (_, _, stride) in CONVOLUTIONS.items():
        maps = convolve(maps, weights[f"{name}.weight"], stride)
        mean, variance = moments[name] = fixed.get(
            name, (maps.mean((0, 1, 2)), maps.var((0, 1, 2)))
        )
        gain = weights[f"{name}.gain"] / jnp.sqrt(variance + EPSILON)
        maps = jax.nn.relu((maps - mean) * gain + weights[f"{name}.bias"])
    return maps.mean((1, 2)) @ weights["scores.weight"] + weights["scores.bias"], moments


def train(masks: Masks, labels: Labels, random: np.random.Generator) -> Weights:
    optimiser = optax.adamw(optax.cosine_onecycle_schedule(STEPS, 0.02, 0.1), weight_decay=0.02)

    def loss(weights: Weights, pixels: jax.Array, classes: jax.Array) -> jax.Array:
        scores, _ = forward(weights, pixels, {})
        return -jnp.mean(jax.nn.log_softmax(scores)[jnp.arange(BATCH), classes])

    @jax.jit
    def step(
        weights: Weights, state: optax.OptState, pixels: jax.Array, classes: jax.Array
    ) -> tuple[Weights, optax.OptState, jax.Array]:
        value, gradients = jax.value_and_grad(loss)(weights, pixels, classes)
        updates, state = optimiser.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    weights = initial_weights(random)
    state, losses = optimiser.init(weights), []
    for done in range(1, STEPS + 1):
        batch = random.integers(len(masks), size=BATCH)
        pixels = augment(masks[batch], labels[batch], random)
        weights, state, value = step(weights, state, pixels, labels[batch])
        losses.append(float(value))
        if done % 500 == 0:
            print(f"step {done}: loss {np.mean(losses[-500:]):.4f}", flush=True)
    return weights


def caffe_blobs(weights: Weights, moments: Moments) -> dict[str, Pixels]:
    """The weights in Caffe's axis order, with the normalisation folded in."""
    blobs = {"scores.weight": weights["scores.weight"].T, "scores.bias": weights["scores.bias"]}
    for name, (mean, variance) in moments.items():
        gain = weights[f"{name}.gain"] / jnp.sqrt(variance + EPSILON)
        blobs[f"{name}.weight"] = (weights[f"{name}.weight"] * gain).transpose(3, 2, 0, 1)
        blobs[f"{name}.bias"] = weights[f"{name}.bias"] - mean * gain
    return {key: np.ascontiguousarray(blob, np.float32) for key, blob in blobs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the demo's network.")
    parser.add_argument("--tazzina", default="tazzina", help="the command that draws the examples")
    tazzina = parser.parse_args().tazzina
    random = np.random.default_rng(TRAIN_SEED)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        masks, labels = generate(tazzina, folder, 20_000, TRAIN_SEED)
        weights = train(masks, labels, random)
        _, moments = forward(weights, augment(masks[:4000], labels[:4000], random), {})

        masks, labels = generate(tazzina, folder, 4000, VALIDATION_SEED)
        scores, _ = forward(weights, augment(masks, labels, random), moments)
        print(f"validation accuracy {np.mean(scores.argmax(1) == labels):.2%}")

        np.savez(folder / "shapes.npz", allow_pickle=False, **caffe_blobs(weights, moments))
        output = Path(__file__).with_name("shapes.ndict.tar.gz")
        subprocess.run([tazzina, "convert", folder / "shapes.npz", "-o", output], check=True)


if __name__ == "__main__":
    main()
