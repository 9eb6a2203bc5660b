"""python tests/saved/write_example.py NAME: add a file, with every kind of part, to `examples`.

Run it when the saved form of a system changes. The files that are there are never written again.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import daskspk
from daskspk.corpus.synthetic import write_voices
from daskspk.saved.probe import sound

EXAMPLES = Path(__file__).absolute().with_name("examples")
MEMBERS = {
    "frames": {"base": "gmm-ubm", "norm": {"kind": "s", "cohort": 3}},
    "vectors": {"base": "multi-condition", "norm": {"kind": "as", "cohort": 4, "top": 3}},
    "plug-in": {"embedder": {"call": "bands:embed", "args": {"bands": 8}}},
    "enhanced": {"base": "pitch", "enhancer": "bands:tilt"},
    **{
        f"after-{name}": {"base": "gmm-ubm", "enhancer": name}
        for name in ("lrr", "mmse", "nmf", "nne", "pwf", "rpca", "ss", "wiener")
    },
}
SMALL = {
    "ubm.components": 4,
    "mfcc.cepstra": 6,
    "mfcc.deltas": 0,
    "ivector.rank": 4,
    "svm.impostors": 8,
    "vts.bands": 8,
    "exemplar": {"size": 4, "bands": 8, "cohort": 3},
    "patch": {"bands": 12, "context": 1},
    "background_dictionary.atoms": 8,
    "dictionary.speaker_atoms": 4,
    "fusion.copies": 0,
}


def main(name):
    file, members = EXAMPLES / f"{name}.daskspk", [*MEMBERS, "gmm-svm", "sparse-b", "robust"]
    config = {
        "task": "identification",
        "systems": ["all"],
        "params": SMALL,
        "system": MEMBERS | {"all": {"members": members}},
    }
    with tempfile.TemporaryDirectory() as folder:
        write_voices(voices := Path(folder, "voices"), 6, 8, 1.0)
        out, store = Path(folder, "out"), Path(folder, "store")
        daskspk.evaluate(config, corpus=voices, out=out, store=store, workers=1)
        daskspk.save(out, "all", file, workers=1)
        recogniser = daskspk.load(file, ["bands:embed", "bands:tilt"])
        recogniser.enrol("ann", sorted(voices.glob("voice000/*")))
    verdicts = {s: vars(recogniser.verify("ann", sound(s, 8000), 8000)) for s in ("low", "high")}
    file.with_suffix(".json").write_text(json.dumps(verdicts, indent=1) + "\n")


if __name__ == "__main__":
    os.chdir(EXAMPLES)
    main(*sys.argv[1:])
