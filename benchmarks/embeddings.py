"""A linear probe on `model.embed`, beside one on openSMILE's eGeMAPS, for docs/python.md.

python benchmarks/embeddings.py CORPORA [CORPUS...]
"""

import argparse
from pathlib import Path

import numpy as np
import opensmile
from common import check_clips, interval, print_table
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vocaps
from vocaps.audio import SAMPLE_RATE
from vocaps.corpus import Clip
from vocaps.evaluation.metrics import Scorer
from vocaps.evaluation.scoring import Answer, Outcome


def probe(features: np.ndarray, clips: list[Clip]) -> str:
    """UAR over five folds of unseen speakers. Each fold chooses its penalty on its own training speakers."""
    emotions, speakers = np.array([(clip.emotion, clip.speaker_id) for clip in clips]).T
    classifier, outcomes = (
        make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)),
        [],
    )
    for train, test in GroupKFold(5).split(features, groups=speakers):
        search = GridSearchCV(
            classifier, {"logisticregression__alpha": [100, 10, 1]}, scoring="recall_macro", cv=GroupKFold(3)
        )
        found = search.fit(features[train], emotions[train], groups=speakers[train]).predict(features[test]).tolist()
        outcomes += [
            Outcome(clips[at], 1, Answer(one, 1.0, {one: 1.0}, {})) for at, one in zip(test, found, strict=True)
        ]
    return interval(Scorer(outcomes).summary())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("names", nargs="*", default=["ravdess", "emotale"])
    arguments, model, columns = parser.parse_args(), vocaps.load(), {}
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    for name in arguments.names:
        clips = check_clips(arguments.corpora, name)
        ours = np.array([model.embed(clip.path) for clip in clips])
        theirs = np.nan_to_num([smile(clip.read(), SAMPLE_RATE).ravel() for clip in clips])
        columns[name] = {"`model.embed`": probe(ours, clips), "eGeMAPS": probe(theirs, clips)}
    print_table(columns)


if __name__ == "__main__":
    main()
