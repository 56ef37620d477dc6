"""A wav2vec2-base classifier in the transformers pipeline. Its head is untrained: it is here for its speed.

python wav2vec2.py save MODEL
python wav2vec2.py predict MODEL FILE...
python wav2vec2.py warm MODEL FILE
"""

import statistics
import sys
import timeit

import soundfile
import transformers

command, model, *files = sys.argv[1:]
if command == "save":
    transformers.pipeline("audio-classification", "facebook/wav2vec2-base-960h", device="cpu").save_pretrained(model)
    sys.exit()

classifier = transformers.pipeline("audio-classification", model, device="cpu")


def label(file: str) -> str:
    samples, rate = soundfile.read(file, dtype="float32")
    return classifier({"raw": samples, "sampling_rate": rate})[0]["label"]


if command == "warm":
    print(statistics.median(timeit.repeat(lambda: label(files[0]), number=1, repeat=20)))
else:
    for file in files:
        print(f"{file},{label(file)}")
