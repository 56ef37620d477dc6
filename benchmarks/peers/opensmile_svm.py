"""openSMILE's eGeMAPS functionals under an SVM, in two processes.

python opensmile_svm.py fit MODEL CORPUS...
python opensmile_svm.py predict MODEL FOLDER
"""

import functools
import multiprocessing
import pickle
import sys
from pathlib import Path

import numpy as np
import opensmile
import soundfile


@functools.cache
def smile() -> opensmile.Smile:
    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)


def read(path: Path) -> tuple[np.ndarray, int]:
    """(channels, samples) at the file's own rate. openSMILE takes the first channel."""
    if path.suffix != ".m4a":
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return samples.T, rate
    import av  # libsndfile has no AAC.

    with av.open(path) as file:
        return np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)]), file.streams.audio[0].rate


def features(path: Path) -> np.ndarray:
    return np.nan_to_num(smile()(*read(path)).ravel())


def extract(paths: list[Path]) -> np.ndarray:
    with multiprocessing.Pool(2) as pool:
        return np.array(pool.map(features, paths, 16))


def fit(model: Path, corpora: list[str]) -> None:
    from sklearn import pipeline, preprocessing, svm

    from vocaps.corpus import load_corpus

    clips = [clip for clip in load_corpus(corpora).clips if clip.emotion != "boredom"]
    classifier = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(class_weight="balanced"))
    classifier.fit(extract([clip.path for clip in clips]), [clip.emotion for clip in clips])
    model.write_bytes(pickle.dumps(classifier))


def predict(model: Path, folder: Path) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".flac", ".mp3", ".m4a", ".opus"))
    extracted = extract(paths)
    for path, emotion in zip(paths, pickle.loads(model.read_bytes()).predict(extracted), strict=True):
        print(f"{path},{emotion}")


if __name__ == "__main__":
    command, model, *folders = sys.argv[1:]
    fit(Path(model), folders) if command == "fit" else predict(Path(model), Path(folders[0]))
