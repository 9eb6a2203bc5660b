import fuzzing
import pytest


@pytest.mark.parametrize("fuzzer", [fuzzing.lists, fuzzing.manifests, fuzzing.headers])
def test_spoilt_files_end_in_a_result_or_a_clear_error(fuzzer):
    results = sum(fuzzing.run(fuzzer, seed) for seed in range(600))
    assert 60 < results < 540  # or the cases would test only one of the two
