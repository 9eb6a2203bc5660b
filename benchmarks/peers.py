"""The Python peers. This runs in their environment, which has no daskspk."""

import sys
import time
import warnings

import numpy as np


def fastest(function, repeats=3):
    """The shortest of a few runs, and the result. Ours and the peers' are timed alike."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def lasso(frames, atoms, penalty):
    import spams

    gram = np.asfortranarray(atoms @ atoms.T)
    options = {"Q": gram, "lambda1": float(penalty), "mode": 2, "numThreads": 1}
    seconds, codes = fastest(lambda: spams.lasso(frames.T, q=(frames @ atoms.T).T, **options))
    return seconds, codes.T.toarray()


def _omp(frames, atoms):
    import spams

    # Without both zeros, it sometimes returns empty codes.
    return spams.omp(frames.T, atoms.T, L=5, eps=0.0, lambda1=0.0, numThreads=1).T


def omp(frames, atoms):
    seconds, codes = fastest(lambda: _omp(frames, atoms))
    return seconds, codes.toarray()


def ksvd(frames, atoms, iterations):
    def learn():
        learnt = atoms.copy()
        for _ in range(iterations):
            codes = _omp(frames, learnt).tocsc()
            residuals = frames - codes @ learnt
            for k in np.flatnonzero(np.diff(codes.indptr)):
                span = slice(*codes.indptr[k : k + 2])
                users, weights = codes.indices[span], codes.data[span]
                part = residuals[users] + np.outer(weights, learnt[k])
                learnt[k] = (pull := weights @ part) / np.linalg.norm(pull)
                residuals[users] = part - np.outer(part @ learnt[k], learnt[k])
        return learnt

    return fastest(learn)


def rpca(spectrograms, penalty):
    from pyrpca import rpca_pcp_ialm

    return fastest(
        lambda: [rpca_pcp_ialm(s, float(penalty), verbose=False)[0] for s in spectrograms], 2
    )


def _mixture(weights, means, variances):
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(len(weights), covariance_type="diag", reg_covar=0)
    model.weights_, model.means_, model.precisions_cholesky_ = weights, means, variances**-0.5
    return model


def gmm_em(frames, **start):
    def step():
        model = _mixture(**start)
        model._m_step(frames, model._e_step(frames)[1])  # fit() would add a second E-step
        return model.means_

    return fastest(step, 2)


def figures(scores, labels):
    from llreval.quick_eval import scoreslabels_2_eer_cllr_mincllr

    return fastest(lambda: scoreslabels_2_eer_cllr_mincllr(scores, labels.astype(int)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seconds, result = globals()[sys.argv[1]](**np.load(f"{sys.argv[2]}/in.npz"))
    np.savez(f"{sys.argv[2]}/out.npz", seconds=seconds, result=result)
