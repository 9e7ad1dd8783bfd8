"""Makes words/ and recording.wav with the speech synthesiser eSpeak NG."""

import subprocess
import tempfile
import wave
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

RATE = 8000
VOICES = [f"en-us+{variant}" for variant in ["m1", "m3", "f2", "m4", "m7", "f4", "m5", "m6"]]
OTHERS = ["left, right, stop, six", "the weather is fine today", "red, up, three, stop, tree"]
random = np.random.default_rng(1)


def say(text: str, voice: str) -> np.ndarray:
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        subprocess.run(["espeak-ng", "-v", voice, "-w", file.name, text], check=True)
        with wave.open(file.name) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 32768
            samples = resample_poly(samples, RATE, sound.getframerate())
    loud = np.flatnonzero(np.abs(samples) > 0.005)
    return samples[loud[0] : loud[-1]]


def centred(samples: np.ndarray, seconds: float) -> np.ndarray:
    gap = max(0, int(seconds * RATE) - len(samples))
    return np.pad(samples, (gap // 2, gap - gap // 2))


def save(path: Path, samples: np.ndarray, width: int) -> None:
    samples = 0.8 * samples + random.normal(0, 0.003, len(samples))
    levels = samples * 127 + 128 if width == 1 else samples * 32767
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, width, RATE, 0, "NONE", ""))
        sound.writeframes(levels.round().astype("u1" if width == 1 else "<i2").tobytes())


here = Path(__file__).parent
for number, voice in enumerate(VOICES):
    for word in ["yes", "no"]:
        save(here / f"words/{word}/{number}.wav", centred(say(word, voice), 0.85), 1)
for number, (text, voice) in enumerate(zip(OTHERS, VOICES, strict=False)):
    save(here / f"words/other/{number}.wav", say(text, voice), 1)
save(here / "words/other/quiet.wav", np.zeros(RATE), 1)

# A voice that the model has not been trained on.
spoken = [centred(say(word, "en-us+m2"), 1.1) for word in ["yes", "stop", "no"]]
save(here / "recording.wav", np.concatenate(spoken), 2)
