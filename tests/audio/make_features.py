#!/usr/bin/env python3
"""Writes the cases of audio features and of RFFT2D, with their oracles' results.

Usage: make_features.py FOLDER [TRIALS]. With TRIALS it writes that many random settings of the
float features instead. Needs numpy, scipy, tensorflow, librosa and pymicro-features.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import pymicro_features
import scipy.fft
import scipy.io.wavfile
import scipy.signal
import tensorflow as tf
from tensorflow.lite.experimental.microfrontend.python.ops import audio_microfrontend_op

Table = dict[str, Any]

MICRO = {"features": "micro", "rate": 16000, "window": 480, "hop": 160}
MEL = {"features": "log-mel", "rate": 8000, "window": 200, "hop": 120, "bands": 16}
MFCC = MEL | {"features": "mfcc", "coefficients": 7}
CASES: dict[str, Table] = {
    "micro": MICRO,
    "micro-8-khz": MICRO
    | {"rate": 8000, "window": 200, "hop": 120, "bands": 13, "low_hz": 60, "high_hz": 3800}
    | {"scale": 0.25, "offset": -3, "clip": [0, 100]},
    "micro-odd-window": MICRO
    | {"rate": 11025, "window": 275, "hop": 121, "bands": 9, "high_hz": 5000},
    "log-mel-tensorflow": MEL | {"window": 201, "preemphasis": 0.97, "power": 1, "low_hz": 80},
    "log-mel-librosa": MEL | {"like": "librosa", "fft": 240, "window": 175, "log": "db"},
    "mfcc-tensorflow": MFCC | {"taper": "hamming", "hop": 250, "scale": 0.1, "clip": [-2, 2]},
    "mfcc-librosa": MFCC | {"like": "librosa", "periodic": False, "high_hz": 3000, "offset": 1},
}


def recording(length: int, random: np.random.Generator) -> np.ndarray:
    """Silence, then a sweep in noise that grows until it clips."""
    time = np.arange(length) / length
    sound = np.sin(0.9 * length * time**2) + 0.2 * random.normal(size=length)
    loudness = np.where(time < 0.2, 0, 2 ** (17 * time))
    return np.clip(np.round(sound * loudness), -32768, 32767).astype(np.int16)


def usual_micro(samples: np.ndarray) -> np.ndarray:
    """TFLite Micro's own code, which this package runs with one setting only."""
    front_end = pymicro_features.MicroFrontend()
    hops = (samples[at : at + 160].tobytes() for at in range(0, len(samples) - 159, 160))
    frames = (front_end.process_samples(hop).features for hop in hops)
    return np.array([frame for frame in frames if frame])


def micro(samples: np.ndarray, table: Table) -> np.ndarray:
    """TensorFlow's copy of that code. It rounds its tables otherwise, which some settings show."""
    features = audio_microfrontend_op.audio_microfrontend(
        tf.constant(samples),
        sample_rate=table["rate"],
        window_size=round(table["window"] * 1000 / table["rate"]),
        window_step=round(table["hop"] * 1000 / table["rate"]),
        num_channels=table.get("bands", 40),
        lower_band_limit=table.get("low_hz", 125),
        upper_band_limit=table.get("high_hz", 7500),
        enable_pcan=True,
    )
    return np.asarray(features, np.float64)


def like_tensorflow(samples: np.ndarray, table: Table, fft: int) -> np.ndarray:
    def taper(length: int, dtype: tf.DType) -> tf.Tensor:
        make = getattr(tf.signal, table.get("taper", "hann") + "_window")
        return make(length, table.get("periodic", True), dtype)

    rate = table["rate"]
    spectra = tf.abs(tf.signal.stft(samples, table["window"], table["hop"], fft, taper))
    edges = float(table.get("low_hz", 0)), float(table.get("high_hz", rate / 2))
    filters = tf.signal.linear_to_mel_weight_matrix(
        table["bands"], fft // 2 + 1, rate, *edges, tf.float64
    )
    logs = tf.math.log(spectra ** table.get("power", 2) @ filters + 1e-6)
    logs *= 10 / np.log(10) if table.get("log") == "db" else 1
    if table["features"] == "mfcc":
        logs = tf.signal.mfccs_from_log_mel_spectrograms(logs)[:, : table["coefficients"]]
    return np.asarray(logs)


def like_librosa(samples: np.ndarray, table: Table, fft: int) -> np.ndarray:
    bands = librosa.feature.melspectrogram(
        y=samples,
        sr=table["rate"],
        n_fft=fft,
        hop_length=table["hop"],
        win_length=table["window"],
        window=scipy.signal.get_window(
            table.get("taper", "hann"), table["window"], table.get("periodic", True)
        ),
        center=False,
        power=table.get("power", 2),
        n_mels=table["bands"],
        fmin=table.get("low_hz", 0),
        fmax=table.get("high_hz"),
        dtype=np.float64,
    )
    logs = librosa.power_to_db(bands, amin=1e-6, top_db=None)
    logs *= 1 if table.get("log") == "db" else np.log(10) / 10
    if table["features"] == "mfcc":
        logs = librosa.feature.mfcc(S=logs, n_mfcc=table["coefficients"])
    return np.asarray(logs.T)


def features(samples: np.ndarray, table: Table) -> np.ndarray:
    if table == MICRO:
        values = usual_micro(samples)
    elif table["features"] == "micro":
        values = micro(samples, table) * table.get("scale", 0.0390625)
    else:
        reals = scipy.signal.lfilter([1, -table.get("preemphasis", 0)], [1], samples / 32768)
        like = like_librosa if table.get("like") == "librosa" else like_tensorflow
        fft = table.get("fft", 1 << (table["window"] - 1).bit_length())
        values = like(reals, table, fft) * table.get("scale", 1)
    clipped = np.clip(values + table.get("offset", 0), *table.get("clip", [-np.inf, np.inf]))
    return np.ascontiguousarray(clipped, np.float32)


def save(folder: Path, expected: dict[str, np.ndarray], **facts: Any) -> None:
    np.savez_compressed(folder / "expected.npz", allow_pickle=False, **expected)
    (folder / "case.json").write_text(json.dumps({"expect": "match", **facts}, indent=1) + "\n")


def write_features(folder: Path, table: Table, frames: int, random: np.random.Generator) -> None:
    samples = recording(table["window"] + frames * table["hop"] + 7, random)
    folder.mkdir(parents=True, exist_ok=True)
    scipy.io.wavfile.write(folder / "input.wav", table["rate"], samples)
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    (folder / "prep.toml").write_text("[audio]\n" + keys)
    is_exact = table["features"] == "micro"
    oracle = "TensorFlow's audio_microfrontend" if is_exact else table.get("like", "tf.signal")
    oracle = "pymicro-features" if table == MICRO else oracle
    expected = {"features": features(samples, table)}
    save(folder, expected, oracle=oracle, atol=0 if is_exact else 0.002, rtol=0)


def write_rfft2d(folder: Path, random: np.random.Generator) -> None:
    @tf.function(input_signature=[tf.TensorSpec([1, 3, 20], name="x")])
    def spectra(x: tf.Tensor) -> list[tf.Tensor]:
        plane, rows = tf.signal.rfft2d(x, [4, 16]), tf.signal.rfft(x, [32])
        return [tf.math.real(plane), tf.math.imag(plane), tf.abs(rows)]

    functions = [spectra.get_concrete_function()]
    model = tf.lite.TFLiteConverter.from_concrete_functions(functions, spectra).convert()
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    x, [entry] = random.normal(size=(1, 3, 20)).astype(np.float32), interpreter.get_input_details()
    interpreter.set_tensor(entry["index"], x)
    interpreter.invoke()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    np.savez(folder / "input.npz", allow_pickle=False, **{entry["name"]: x})
    outputs = interpreter.get_output_details()
    expected = {it["name"]: interpreter.get_tensor(it["index"]) for it in outputs}
    save(folder, expected, oracle="TensorFlow Lite", atol=1e-5, rtol=1e-5)


def trials(count: int, random: np.random.Generator) -> Iterator[tuple[str, Table]]:
    def one_of(*choices: Any) -> Any:
        return choices[random.integers(len(choices))]

    for trial in range(count):
        rate, milliseconds = one_of(8000, 16000, 32000, 48000), int(random.integers(3, 65))
        table: Table = {"rate": rate, "window": milliseconds * rate // 1000}
        table["hop"] = int(random.integers(1, milliseconds + 1)) * rate // 1000
        table["bands"] = int(random.integers(13, 81))
        table["low_hz"], table["high_hz"] = one_of(0, 20, 125, 333), one_of(0.3, 0.4, 0.475) * rate
        table["fft"] = 2 * scipy.fft.next_fast_len(table["window"] // 2, real=True)
        table["like"], table["taper"] = one_of("tensorflow", "librosa"), one_of("hann", "hamming")
        table["periodic"], table["power"] = one_of(True, False), one_of(1, 2)
        table["log"], table["preemphasis"] = one_of("ln", "db"), one_of(0, 0.97)
        table["window"] -= one_of(0, 1)
        yield (
            f"mel-{trial}",
            table | one_of({"features": "log-mel"}, {"features": "mfcc", "coefficients": 13}),
        )


def main() -> None:
    folder, random = Path(sys.argv[1]), np.random.default_rng(0)
    if len(sys.argv) > 2:
        for name, table in trials(int(sys.argv[2]), random):
            write_features(folder / name, table, 60, random)
        return
    for name, table in CASES.items():
        write_features(folder / name, table, 14, random)
    write_rfft2d(folder / "rfft2d", random)


if __name__ == "__main__":
    main()
