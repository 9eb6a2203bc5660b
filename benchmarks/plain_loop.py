"""The peer of benchmarks.networks: the loop over files that the library's docs lead one to write.

python plain_loop.py FOLDER MODEL LAYERS PAD, on the audio that daskspk exported into FOLDER.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from transformers import AutoFeatureExtractor, AutoModel


def main(folder, name, layers, pad):
    torch.set_num_threads(2)
    extractor, model = AutoFeatureExtractor.from_pretrained(name), AutoModel.from_pretrained(name)
    model, table = model.encoder, model.encoder.embed_positions.weight

    def embed(path):
        waveform, rate = soundfile.read(path, dtype="float32")
        frames, options = -(-len(waveform) // 320), {}
        if pad == "False":
            model.config.max_source_positions, options = frames, {"max_length": 320 * frames}
            model.embed_positions = torch.nn.Embedding.from_pretrained(table[:frames])
        inputs = extractor(waveform, sampling_rate=rate, return_tensors="pt", **options)
        states = model(**inputs, output_hidden_states=True).hidden_states
        chosen = torch.cat([states[int(layer)][:, :frames] for layer in layers.split(",")])
        return torch.cat([chosen.mean(1), chosen.std(1, correction=0)], 1).mean(0).numpy()

    vectors = {}
    with torch.inference_mode():
        for listing in sorted(Path(folder).glob("*/wav.scp")):
            if listing.parent.name != "background":
                for line in listing.read_text().splitlines():
                    utterance, path = line.split(maxsplit=1)
                    vectors[f"{listing.parent.name} {utterance}"] = embed(path)
    np.savez(Path(folder, "vectors.npz"), names=list(vectors), vectors=list(vectors.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
