"""Just enough of Kaldi's file formats."""

import re
import struct

import numpy as np


def write_matrices(path, matrices):
    with path.open("wb") as file:
        for i, matrix in enumerate(matrices):
            shape = struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1])
            file.write(f"u{i:06d} \0BFM ".encode() + shape + matrix.astype("<f4").tobytes())


def write_vectors(path, vectors):
    size = struct.pack("<bi", 4, vectors.shape[1])
    rows = (f"u{i:06d} \0BFV ".encode() + size + row.tobytes() for i, row in enumerate(vectors))
    path.write_bytes(b"".join(rows))


def read_matrices(path):
    content, start, matrices = path.read_bytes(), 0, []
    while (start := content.find(b" \0BFM ", start)) >= 0:
        _, rows, _, columns = struct.unpack_from("<bibi", content, start + 6)
        matrices.append(np.frombuffer(content, "<f4", rows * columns, start + 16).reshape(rows, -1))
        start += 16 + 4 * rows * columns
    return matrices


def write_gmm(path, model):
    def text(matrix):
        return "[\n" + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(matrix)) + " ]"

    path.write_text(
        f"<DiagGMM> <WEIGHTS> {re.sub(chr(10), ' ', text(model.weights))}\n"
        f"<MEANS_INVVARS> {text(model.means / model.variances)}\n"
        f"<INV_VARS> {text(1 / model.variances)}\n</DiagGMM>\n"
    )
